"""A rehearsal's handler of each call that an adapter intercepts. With no rehearsal running, the call runs."""

from collections.abc import Callable
from typing import Any

from fptc_tui.instrument import events, hooks
from fptc_tui.instrument.hiding import hidden
from fptc_tui.predict.rehearsal.calls import boosters, estimators, loops, studies
from fptc_tui.predict.rehearsal.calls.traced_call import TracedCall
from fptc_tui.predict.rehearsal.context import TraceContext
from fptc_tui.predict.rehearsal.loading import training_begins
from fptc_tui.predict.rehearsal.sampling import frameworks

_TRAINING = events.FIT_METHODS | {"partial_fit"}


def _note_training() -> None:
    training_begins()
    if context := TraceContext.here():
        context.note_training()


def _traced(handler: Callable[[TraceContext, Any], Any], trains: bool = False) -> Callable[[Any], Any]:
    @hidden
    def handle(call: events.Call) -> Any:
        if trains:
            _note_training()
        return handler(context, call) if (context := TraceContext.here()) else call.run()

    return handle


@hidden
def _on_estimator(call: events.EstimatorCall) -> Any:
    if call.name in _TRAINING and hasattr(type(call.model), "predict"):
        _note_training()
    elif context := TraceContext.here():
        context.trainings += call.name == "partial_fit"
        context.predictions += call.name in estimators.PREDICTIONS
    if call.name in estimators.METHODS and (context := TraceContext.here()):
        return estimators.intercept(context, TracedCall.of(call))
    if call.name == "partial_fit" and (context := TraceContext.here()):
        return estimators.run_partial_fit(context, TracedCall.of(call))
    if call.name == "fit":
        TraceContext.note_real_fit()
    return call.run()


@hidden
def _on_training_step(call: events.TrainingStep) -> Any:
    _note_training()
    if context := TraceContext.here():
        context.steps += 1
    return call.run()


@hidden
def _on_gpu_query(call: events.GpuQuery) -> Any:
    if not (found := call.run()) and TraceContext.running:
        TraceContext.running.on_no_gpu(call)
    return found


def install() -> None:
    """Hook the libraries, before any of the user's objects are made. This is only for the worker."""
    handlers: dict[type[events.Call], Callable[[Any], Any]] = {
        events.EstimatorCall: _on_estimator,
        events.TrainingCall: _traced(estimators.run_real_fit, trains=True),
        events.BoostingCall: _traced(boosters.train, trains=True),
        events.BoosterPrediction: _traced(boosters.predict),
        events.LoopCall: _traced(loops.run),
        events.PoolCall: _traced(lambda _, call: call.if_skipped),
        events.StudyCall: _traced(studies.run, trains=True),
        events.PruningQuery: studies.never_prune,
        events.GpuQuery: _on_gpu_query,
        events.TrainingStep: _on_training_step,
        events.FrameworkFit: _traced(frameworks.fit, trains=True),
        events.FrameworkPhase: _traced(frameworks.phase),
        events.BatchFetch: _traced(frameworks.fetch),
        events.SeveralDevices: _traced(frameworks.refuse_several_devices),
    }
    hooks.install(
        hooks.Listener(handlers, TraceContext.adapter_faults.append, estimators.METHODS | _TRAINING)
    )
