"""Times the turns of a loop that really run."""

import math
import time

from fptc_tui.predict.rehearsal.context import TraceContext
from fptc_tui.predict.rehearsal.sampling import allowance
from fptc_tui.predict.rehearsal.sampling.sample import Spell, TurnSample
from fptc_tui.predict.rehearsal.sampling.tally import ThreadMeter
from fptc_tui.predict.rehearsal.trace import Block


class SpellTimer:
    def __init__(self, context: TraceContext, fetching: Block) -> None:
        """`fetching` takes the making of the items, which is no part of a turn's pace."""
        self._context, self._fetching = context, fetching
        self.sample, self.meter = TurnSample(), ThreadMeter()
        self.open: Spell | None = None
        self.spent = 0.0  # real seconds, in all
        self.cost = self.pace = 0.0  # of a turn of the latest spell: in real seconds, and in virtual ones
        self.turns = 1  # of the latest spell

    def _clock(self) -> float:
        apart = self._context.branch_seconds + self._fetching.own + self._fetching.waiting
        return self._context.traced_seconds - apart

    def begin(self, spell: Spell, workers: int) -> None:
        context = self._context
        context.wait_for_device()
        context.redirect(spell.block)
        self.meter.start()
        self.open, self._began, self._clock_then = spell, time.perf_counter(), self._clock()
        self._ends = self._began + allowance.spell_seconds(context.device is not None)
        self._fewest_turns = 2 * workers  # a data loader's workers deliver in bursts

    def is_over(self) -> bool:
        spell = self.open
        return spell is not None and time.perf_counter() > self._ends and spell.turns >= self._fewest_turns

    def end(self) -> None:
        if not (spell := self.open):
            return
        self._context.wait_for_device()
        self._context.redirect(None)
        self.meter.stop()
        self.open, spell.seconds = None, self._clock() - self._clock_then
        self.spent += (cost := time.perf_counter() - self._began)
        self.sample.add(spell)
        if spell.turns:
            self.cost, self.pace, self.turns = cost / spell.turns, spell.pace, math.ceil(spell.turns)
