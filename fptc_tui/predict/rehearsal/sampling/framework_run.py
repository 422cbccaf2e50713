"""One training by a framework: it is timed between its marks, and stopped once enough of it has run."""

import math
import statistics
import sys
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from fptc_tui.analysis import priors
from fptc_tui.instrument.counting import Count
from fptc_tui.instrument.events import FrameworkFit, FrameworkPhase, Schedule
from fptc_tui.log import swallowing
from fptc_tui.predict.rehearsal.context import TraceContext
from fptc_tui.predict.rehearsal.sampling import allowance
from fptc_tui.predict.rehearsal.sampling.sample import Spell, TurnSample
from fptc_tui.predict.rehearsal.sampling.tally import Tally, ThreadMeter, summed
from fptc_tui.predict.rehearsal.trace import Block, timed_seconds

_FEWEST_SPELLS = 3
_STEPS_SHARE = 0.8  # of the allowance; the rest is for validation
_SHORTEST_SAMPLE = 0.3  # seconds, over all the runs of this training
_WARMING_SECONDS = 0.1
_USUAL_TASKS = 4  # of a search or a study, which does not tell their number here


class FrameworkRun:
    def __init__(self, context: TraceContext, call: FrameworkFit) -> None:
        self._context, self.call, self.is_finishing = context, call, False
        self._sample, self._meter = TurnSample(), ThreadMeter()
        self._once, self._between = Block(), Block()  # its start and its end; and the ends of its epochs
        self._apart: dict[str, list[Block]] = defaultdict(list)  # its validations and checkpoints
        self._unmarked = Block()  # what has run since the last mark
        self._spell: Spell | None = None
        self._spell_began = self._spent = 0.0
        self._first: Count | None = None  # where its first step was, which a resumed run needs
        self._schedule, self._steps, self._epochs_ended = Schedule(), 0, 0
        self.workers: int | None = None  # of its data loader
        self.loader_start = 0.0
        context.redirect(self._unmarked)

    @property
    def _steps_in_epoch(self) -> float:
        return (self._first and self._first.inner and self._first.inner.total) or math.inf

    def _all_steps(self, pace: float) -> float:
        """Count the steps that it is going to make."""
        first, in_time = self._first, (self._schedule.time_limit or math.inf) / pace
        if not (first and first.inner and first.inner.total):
            return math.inf
        left = ((first.total or math.inf) - first.done) * first.inner.total - first.inner.done
        return max(min(left, in_time), self._steps)

    def _has_enough(self) -> bool:
        context, typical = self._context, self._sample.typical[0]
        if len(typical) < _FEWEST_SPELLS:
            return False
        pace = statistics.median(each.pace for each in typical)
        whole = self._all_steps(pace) * pace
        runs = math.prod(each or 2 for each in context.loop_lengths)
        runs *= _USUAL_TASKS if any(scope.block.workers for scope in context.scopes) else 1
        if whole == math.inf or whole - self._spent < allowance.SHORTEST_SKIPPED:
            return False
        if runs * whole < context.whole_seconds and context.may_run(whole - self._spent):
            return False
        share = _STEPS_SHARE * allowance.share_of(
            max(context.traced_seconds, runs * whole), context.effort_factor, pace
        )
        return sum(each.seconds for each in typical) > max(share * whole, _SHORTEST_SAMPLE / runs)

    def _mark(self, into: Block) -> None:
        """Add what has run since the last mark to a block. The clock stands until `_go_on`."""
        self._context.redirect(None)
        summed([(self._unmarked, 1)], into)

    def _go_on(self) -> None:
        self._unmarked = Block()
        self._context.redirect(self._unmarked)

    def _end_spell(self) -> None:
        if spell := self._spell:
            self._spell, spell.seconds = None, timed_seconds(spell.block)
            self._spent += spell.seconds
            self._sample.add(spell)
            self._meter.stop()
        self._meter.start()
        self._spell_began = time.perf_counter()

    def _end_first_step(self) -> None:
        self._context.wait_for_device()
        self._mark(self._once)
        with swallowing("reading a framework's schedule"):
            self._schedule = self.call.schedule(sys._getframe())
            self._first = self.call.count(sys._getframe())
        self._end_spell()

    def _end_later_step(self, call: FrameworkPhase) -> None:
        context = self._context
        spell = self._spell = self._spell or Spell(0, is_typical=self._spent > _WARMING_SECONDS)
        spell.turns += 1
        is_long = time.perf_counter() > self._spell_began + allowance.spell_seconds(
            context.device is not None
        )
        if is_over := is_long and spell.turns >= 2 * (self.workers or 0):
            context.wait_for_device()
        self._mark(spell.block)
        if is_over:
            self._end_spell()
            if not self.is_finishing and self._has_enough():
                self.is_finishing = self.call.finish(call)
                context.children.look()  # before a loader's workers end

    def end_step(self, call: FrameworkPhase) -> None:
        self._steps += 1
        self._end_later_step(call) if self._steps > 1 else self._end_first_step()
        self._go_on()

    def end_epoch(self) -> None:
        self._epochs_ended += 1
        self._mark(self._between)
        self._go_on()

    @contextmanager
    def apart(self, name: str) -> Iterator[None]:
        """Time a validation or a checkpoint. One before the first step is part of the start."""
        context, block = self._context, Block() if self._steps else self._once
        self._apart[name] += [block] if self._steps else []
        context.wait_for_device()
        outer = context.redirect(block)
        try:
            yield
        finally:
            context.wait_for_device()
            context.redirect(outer)

    def _one_epoch(self, unit: str, steps: float, epochs: float) -> Block:
        tally = Tally(self._context, self._context.place(), self._meter.threads)
        ends, schedule = self._epochs_ended or 1, self._schedule
        whole = summed([(self._between, math.ceil(epochs) / ends)])
        whole.waiting += self.loader_start * max(math.ceil(epochs) - ends, 0)
        step = replace(tally, workers=self.workers).each(summed(self._sample.weights()), steps, unit)
        whole.items[replace(step, spread=self._sample.spread())] = steps
        spread = priors.Z90 * priors.SPELL_DEVIATION * self.is_finishing
        for name, often in (("validation", schedule.validations), ("checkpoint", schedule.checkpoints)):
            if runs := self._apart[name]:
                one = tally.each(summed((run, 1) for run in runs), len(runs), name)
                count = max(often * epochs * self.is_finishing, len(runs))
                whole.items[replace(one, kind="code", spread=spread)] = count
        epoch = tally.each(whole, epochs, "epoch", "its own code")
        may_stop = self.is_finishing and schedule.patience and schedule.patience < epochs
        return tally.ending_early(epoch, (schedule.patience or 0) / epochs) if may_stop else epoch

    def close(self, into: Block) -> None:
        context, sample = self._context, self._sample
        self._mark(self._once)
        self._end_spell()
        summed([(self._once, 1)], into)
        if not (self._first and self._first.inner and sample.spells):
            apart = ((each, 1) for runs in self._apart.values() for each in runs)
            summed([*sample.weights(), (self._between, 1), *apart], into)
            return
        steps = self._all_steps(sample.nearest(0).pace) if self.is_finishing else self._steps
        sample.share_out(steps - self._steps)
        epochs = steps / self._steps_in_epoch or max(self._epochs_ended, 1)
        epoch = self._one_epoch(self._first.inner.unit, steps, epochs)
        if self.is_finishing:
            seconds, limit = timed_seconds(epoch), self._schedule.time_limit or math.inf
            if steps < self._all_steps(1e-12) or epochs * seconds > limit:
                epochs, epoch.set_seconds = limit / seconds, seconds
            context.cuts += 1
            context.abridge()
            context.traced_seconds += max(epochs * seconds - self._spent, 0)
            context.sampled_loops += filter(None, [context.place()])
            with swallowing("lengthening a framework's history"):
                self.call.pad_history(math.ceil(epochs) - self._epochs_ended)
        epoch.is_fixed = self._schedule.has_step_limit
        into.items[epoch] = epochs
