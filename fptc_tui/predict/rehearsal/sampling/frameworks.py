"""What becomes of a framework's calls: its training and its validations run only a sample."""

from typing import Any

from fptc_tui.instrument.events import BatchFetch, FrameworkFit, FrameworkPhase, SeveralDevices
from fptc_tui.instrument.hiding import hidden
from fptc_tui.predict.rehearsal.context import OutOfTime, TraceContext
from fptc_tui.predict.rehearsal.sampling import allowance
from fptc_tui.predict.rehearsal.sampling.framework_run import FrameworkRun
from fptc_tui.predict.rehearsal.trace import Block

SEVERAL_DEVICES = "it trains on several GPUs or nodes, which is not priced. Ask about one process on one GPU"
_FEWEST_BATCHES = 4  # of a validation


class _Validation:
    """Ends each data loader of a validation once enough of its batches have run."""

    def __init__(self, context: TraceContext, call: FrameworkPhase) -> None:
        self._context, self._call = context, call
        self._asked: list[float] = []  # when each batch was
        self._loader: int | None = None

    def is_over(self, fetch: BatchFetch) -> bool:
        context, batches, asked = self._context, fetch.batches, self._asked
        if self._loader != id(fetch.arguments[0]) or not batches.done():
            self._loader, asked[:] = id(fetch.arguments[0]), ()
        context.wait_for_device()
        context.lap()
        asked.append(context.traced_seconds)
        warm = asked[2:]  # a wrapper may ask for the first two at once
        if len(asked) <= _FEWEST_BATCHES + 2 * batches.workers or not (total := batches.total):
            return False
        pace = (warm[-1] - warm[0]) / (len(warm) - 1)
        rest = pace * (min(total, self._call.most_batches) - len(asked) + 1)
        wanted = max(allowance.SHORTEST_SKIPPED, allowance.share_of(rest, context.effort_factor) * rest)
        if rest < allowance.SHORTEST_SKIPPED or warm[-1] - warm[0] < wanted:
            return False
        if target := context.scope.target:
            target.own += rest
        context.traced_seconds += rest
        context.cuts += 1
        return True


_trainings: list[FrameworkRun] = []
_validations: list[_Validation] = []


@hidden
def fit(context: TraceContext, call: FrameworkFit) -> Any:
    if call.uses_several_devices():
        raise OutOfTime(SEVERAL_DEVICES)
    outer_validations, _validations[:] = _validations[:], ()
    with context.inside(Block(call.title, context.place(), "fit")) as block:
        _trainings.append(training := FrameworkRun(context, call))
        try:
            return call.run()
        finally:
            _trainings.pop()
            _validations[:] = outer_validations
            training.close(block)


@hidden
def phase(context: TraceContext, call: FrameworkPhase) -> Any:
    training = _trainings[-1] if _trainings else None
    if call.phase == "validation" and not _validations:
        _validations.append(_Validation(context, call))
        try:
            with (
                training.apart("validation")
                if training
                else context.inside(Block("validation", context.place()))
            ):
                return call.run()
        finally:
            _validations.pop()
    if call.phase == "checkpoint" and training:
        with training.apart("checkpoint"):
            return call.run()
    result = call.run()
    if training and call.phase == "step":
        training.end_step(call)
    elif training and call.phase == "epoch":
        training.end_epoch()
        training.call.after_epoch()
    return result


@hidden
def fetch(context: TraceContext, call: BatchFetch) -> Any:
    """Time the wait for a batch, or end a loader of which enough has run."""
    training = _trainings[-1] if _trainings else None
    if _validations:
        if _validations[-1].is_over(call):
            raise StopIteration
        return call.run()
    if training and training.is_finishing and training.call.ends_by_its_loader:
        raise StopIteration
    if not (target := context.scope.target) or not (training or context.loop_lengths):
        return call.run()
    context.lap()
    before = target.own
    try:
        return call.run()
    finally:
        context.lap()
        waited, target.own = target.own - before, before
        target.waiting += waited
        if training and training.workers is None:
            training.workers, training.loader_start = call.batches.workers, waited


@hidden
def refuse_several_devices(_: TraceContext, call: SeveralDevices) -> Any:
    if call.is_several:
        raise OutOfTime(SEVERAL_DEVICES)
    return call.run()
