"""A rehearsal's handler of each call that an adapter intercepts. With no rehearsal running, the call runs."""

from collections.abc import Callable
from types import ModuleType
from typing import Any

from fptc_tui.instrument import events, hooks
from fptc_tui.instrument.hiding import hidden
from fptc_tui.predict.rehearsal import trackers
from fptc_tui.predict.rehearsal.calls import late, studies
from fptc_tui.predict.rehearsal.context import TraceContext
from fptc_tui.predict.rehearsal.loading import training_begins
from fptc_tui.predict.rehearsal.sampling import frameworks
from fptc_tui.predict.rehearsal.trace import Block

_TRAINING = events.FIT_METHODS | {"partial_fit"}
_USES = events.PREDICTIONS | {"transform", "apply", "kneighbors", "staged_predict", "staged_predict_proba"}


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


def _late(module: Callable[[], ModuleType], name: str) -> Callable[[TraceContext, Any], Any]:
    return hidden(lambda context, call: getattr(module(), name)(context, call))


def _run_real_fit(context: TraceContext, call: events.TrainingCall) -> Any:
    """Run a fit that has no stand-in, and time it under its name, with the fits that it makes itself."""
    if context.scope.is_real_fit:
        return call.run()
    with context.inside(Block(call.title, context.place(), "fit"), is_real_fit=True):
        return call.run()


@hidden
def _on_estimator(call: events.EstimatorCall) -> Any:
    if call.name in _TRAINING and hasattr(type(call.model), "predict"):
        _note_training()
    elif context := TraceContext.here():
        context.trainings += call.name == "partial_fit"
        context.predictions += call.name in events.PREDICTIONS
    if call.name in events.FIT_METHODS | _USES and (context := TraceContext.here()):
        return late.estimators().intercept(context, call)
    if call.name == "partial_fit" and (context := TraceContext.here()):
        return late.estimators().run_partial_fit(context, call)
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
        events.TrainingCall: _traced(_run_real_fit, trains=True),
        events.BoostingCall: _traced(_late(late.boosters, "train"), trains=True),
        events.BoosterPrediction: _traced(_late(late.boosters, "predict")),
        events.LoopCall: _traced(_late(late.loops, "run")),
        events.ExplanationCall: _traced(_late(late.explanations, "run")),
        events.MethodLookup: hooks.hook_inside_wrapper,
        events.TrackerAddress: trackers.redirect,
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
    hooks.install(hooks.Listener(handlers, TraceContext.adapter_faults.append, _USES | _TRAINING))
