"""Spreads the spells over a loop: a few that it must have, and as many more as the allowance pays for."""

import math

from fptc_tui.predict.rehearsal.context import TraceContext
from fptc_tui.predict.rehearsal.sampling import allowance
from fptc_tui.predict.rehearsal.sampling.sources import SHORT_LIST, ItemSource
from fptc_tui.predict.rehearsal.sampling.spells import SpellTimer

_FEWEST_AGREEING = 3  # spells of unlike turns; if they differ, there are as many as in a short list
_AGREEING = 0.15  # a scatter
_MOST_FOR_NOISE = 2  # times the allowance


class Spacing:
    def __init__(
        self, context: TraceContext, timer: SpellTimer, source: ItemSource, unit: str, start: float
    ) -> None:
        """`start` is the virtual time at which the loop began."""
        self._context, self._timer, self._source, self._start = context, timer, source, start
        self._is_alike = source.has_alike_turns(unit)
        self._latest: float = 0  # the turn at which the next spell has to begin
        self._share = 0.0

    def _fewest(self, has_inner_sample: bool) -> int:
        if self._is_alike:
            return 1 if has_inner_sample else 2
        sample = self._timer.sample
        agree = sample.count >= _FEWEST_AGREEING and sample.scatter() < _AGREEING
        return sample.count if agree and not self._source.is_short_list else SHORT_LIST

    def _allowed_share(self) -> float:
        context, timer = self._context, self._timer
        ahead = context.outer_turns() * (self._source.total or 0) * timer.pace
        share = allowance.share_of(
            max(context.traced_seconds, ahead), context.effort_factor, context.step_seconds
        )
        return share * (
            1 if self._is_alike else min(max(timer.sample.scatter() / _AGREEING, 1), _MOST_FOR_NOISE)
        )

    def plan(self, index: int, has_inner_sample: bool) -> None:
        """Look ahead from the end of a spell. The last turns always run."""
        lacking = self._fewest(has_inner_sample) - self._timer.sample.count
        if total := self._source.total:
            self._latest = index + (total - self._timer.turns - index) // max(lacking, 1)
        else:
            self._latest = index if lacking > 0 else math.inf
        self._share = self._allowed_share()

    def is_due(self, index: int) -> bool:
        if index >= self._latest:
            return True
        timer, elapsed = self._timer, self._context.traced_seconds - self._start
        cost = timer.spent + timer.cost * timer.turns
        if cost < self._share * elapsed and not self._source.total:  # it is longer than was known
            self._share = self._allowed_share()
        return cost < self._share * elapsed
