"""A framework's training: its first steps, a validation and a checkpoint run, and the rest are counted."""

import math
import sys
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from fptc_tui.analysis import priors
from fptc_tui.instrument.counting import Count
from fptc_tui.instrument.events import BatchFetch, FrameworkFit, FrameworkPhase, Schedule, SeveralDevices
from fptc_tui.instrument.hiding import hidden
from fptc_tui.log import swallowing
from fptc_tui.predict.rehearsal.context import OutOfTime, TraceContext
from fptc_tui.predict.rehearsal.sampling import allowance
from fptc_tui.predict.rehearsal.sampling.sample import Spell, TurnSample
from fptc_tui.predict.rehearsal.sampling.tally import Tally, ThreadMeter, summed
from fptc_tui.predict.rehearsal.trace import Block, timed_seconds

SEVERAL_DEVICES = "it trains on several GPUs or nodes, which is not priced. Ask about one process on one GPU"
_FEWEST_SPELLS = 3
_FEWEST_BATCHES = 4  # of a validation
_STEPS_SHARE = 0.8  # of the allowance; the rest is for validation
_SHORTEST_SAMPLED = 0.3
_WARMING_SECONDS = 0.1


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
        if rest < allowance.SHORTEST_SKIPPED or warm[-1] - warm[0] < max(
            allowance.SHORTEST_SKIPPED, allowance.share_of(rest) * rest
        ):
            return False
        if target := context.scope.target:
            target.own += rest
        context.traced_seconds += rest
        context.cuts += 1
        return True


class _Training:
    def __init__(self, context: TraceContext, call: FrameworkFit) -> None:
        self._context, self.call, self.is_finishing = context, call, False
        self._sample, self._meter = TurnSample(), ThreadMeter()
        self._once, self._between = Block(), Block()  # its start and its end; and the ends of its epochs
        self._runs: dict[str, list[Block]] = defaultdict(list)
        self._spell: Spell | None = None
        self._first: Count | None = None
        self._schedule, self._steps, self._epochs_ended, self._spent = Schedule(), 0, 0, 0.0
        self._step = Block()  # what has run since the last mark
        self.workers: int | None = None
        self.loader_start = 0.0

    @property
    def _length(self) -> tuple[float, float]:
        """The steps that it is going to make, and those in an epoch."""
        first = self._first
        if not (first and first.inner and first.inner.total):
            return math.inf, math.inf
        each = first.inner.total
        return max((first.total or math.inf) * each - first.done * each - first.inner.done, 1), each

    def _steps_in_time(self, pace: float) -> float:
        return min(self._length[0], (self._schedule.time_limit or math.inf) / pace)

    def _has_enough(self) -> bool:
        typical = self._sample.typical[0]
        if len(typical) < _FEWEST_SPELLS:
            return False
        pace = sorted(each.pace for each in typical)[len(typical) // 2]
        whole = self._steps_in_time(pace) * pace
        runs = math.prod(each or 2 for each in self._context.loop_lengths) * (
            4 if len(self._context.scopes) > 3 else 1
        )
        if (
            whole == math.inf
            or whole - self._spent < allowance.SHORTEST_SKIPPED
            or runs * whole < allowance.SHORTEST_SAMPLED
        ):
            return False
        share = allowance.share_of(max(self._context.traced_seconds, runs * whole), pace)
        return sum(each.seconds for each in typical) > max(
            _STEPS_SHARE * share * whole, _SHORTEST_SAMPLED / runs
        )

    def _take(self) -> Block:
        """Return what has run since the last mark."""
        taken, self._step = self._step, Block()
        self._context.redirect(self._step)
        return taken

    def start(self) -> None:
        self._context.redirect(self._step)

    def end_step(self, call: FrameworkPhase) -> None:
        context, now = self._context, time.perf_counter()
        self._steps += 1
        if self._steps == 1:
            context.wait_for_device()
            summed([(self._take(), 1)], self._once)
            with swallowing("reading a framework's schedule"):
                self._schedule, self._first = (
                    self.call.schedule(sys._getframe()),
                    self.call.count(sys._getframe()),
                )
            self._began = self._spell_began = now
            self._meter.start()
            context.redirect(None)
            context.redirect(self._step)
            return
        spell = self._spell = self._spell or Spell(0, is_typical=self._spent > _WARMING_SECONDS)
        spell.turns += 1
        length = allowance.spell_seconds(context.device is not None)
        is_over = now > self._spell_began + length and spell.turns >= 2 * (self.workers or 0)
        if is_over:
            context.wait_for_device()
        summed([(self._take(), 1)], spell.block)
        if is_over:
            self._end_spell()
            if not self.is_finishing and self._has_enough():
                self.is_finishing = self.call.finish(call)
                context.look_at_children() if self.workers else None
            context.redirect(None)
            self._step.own = 0.0
            context.redirect(self._step)

    def _end_spell(self) -> None:
        if spell := self._spell:
            spell.seconds, self._spell, self._spell_began = (
                timed_seconds(spell.block),
                None,
                time.perf_counter(),
            )
            self._spent += spell.seconds
            self._sample.add(spell)
            self._meter.stop()
            self._meter.start()

    def end_epoch(self) -> None:
        self._epochs_ended += 1
        summed([(self._take(), 1)], self._between)

    @contextmanager
    def apart(self, name: str) -> Iterator[None]:
        """Time a validation or a checkpoint. One before the first step is part of the start."""
        context, block = self._context, Block() if self._steps else self._once
        self._runs[name] += [block] if self._steps else []
        context.wait_for_device()
        outer = context.redirect(block)
        try:
            yield
        finally:
            context.wait_for_device()
            context.redirect(outer)

    def _one_epoch(self, tally: Tally, steps: float, epochs: float) -> Block:
        ends = self._epochs_ended or 1
        whole = summed([(self._between, math.ceil(epochs) / ends)])
        whole.waiting += self.loader_start * max(math.ceil(epochs) - ends, 0)
        assert self._first and self._first.inner
        step = tally.each(summed(self._sample.weights()), steps, self._first.inner.unit)
        whole.items[replace(step, spread=self._sample.spread())] = steps
        for name, each in (
            ("validation", self._schedule.validations),
            ("checkpoint", self._schedule.checkpoints),
        ):
            if runs := self._runs[name]:
                count = max(each * epochs, len(runs)) if self.is_finishing else len(runs)
                one = replace(tally, workers=None).each(summed((run, 1) for run in runs), len(runs), name)
                whole.items[
                    replace(one, kind="code", spread=priors.Z90 * priors.SPELL_DEVIATION * self.is_finishing)
                ] = count
        return replace(tally, workers=None).each(whole, epochs, "epoch", "its own code")

    def close(self, into: Block) -> None:
        context, sample = self._context, self._sample
        summed([(self._take(), 1), (self._once, 1)], into)
        context.redirect(None)
        self._end_spell()
        if not (self._first and self._first.inner and sample.spells):
            runs = (each for runs in self._runs.values() for each in runs)
            summed([*sample.weights(), (self._between, 1), *((each, 1) for each in runs)], into)
            return
        steps, each = self._length
        if not self.is_finishing:
            steps, each = self._steps, min(each, self._steps)
        elif steps == math.inf:
            steps = self._steps_in_time(sample.nearest(0).pace)
        sample.share_out(steps - self._steps)
        tally, epochs = Tally(context, context.place(), self._meter.threads, self.workers), steps / each
        epoch = self._one_epoch(tally, steps, epochs)
        if self.is_finishing:
            limit, patience = self._schedule.time_limit or math.inf, self._schedule.patience
            epochs = (
                min(epochs, limit / timed_seconds(epoch))
                if self._length[0] < math.inf
                else limit / timed_seconds(epoch)
            )
            epoch = tally.ending_early(epoch, patience / epochs) if patience and patience < epochs else epoch
            epoch.set_seconds = (
                timed_seconds(epoch) if epochs * timed_seconds(epoch) > 0.999 * limit else None
            )
            context.cuts += 1
            context.traced_seconds += max(epochs * timed_seconds(epoch) - self._spent, 0)
            context.sampled_loops += filter(None, [tally.place])
            with swallowing("lengthening a framework's history"):
                self.call.pad_history(math.ceil(epochs) - self._epochs_ended)
        into.items[epoch] = epochs


_trainings: list[_Training] = []
_validations: list[_Validation] = []


@hidden
def fit(context: TraceContext, call: FrameworkFit) -> Any:
    if call.uses_several_devices():
        raise OutOfTime(SEVERAL_DEVICES)
    training, outer_validations, _validations[:] = _Training(context, call), _validations[:], ()
    with context.inside(Block(call.title, context.place(), "fit")) as block:
        _trainings.append(training)
        training.start()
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
