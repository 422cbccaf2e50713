"""The time left of a fit whose rounds can be counted."""

import math
from dataclasses import dataclass, replace

from fptc_tui.live.left import NOISE, Belief, Left, blended, countdown, winding_up

_WINDOW = 0.75  # the latest share of the time, since rounds change their pace as the model learns
_STEADY = "tree", "member", "start", "task", "fold"  # these learn nothing from each other
_MOST_MARKS = 400
_DRIFT = 0.07  # of the pace, for each factor of e by which the future is longer than the window
_UNEVEN = 0.25  # of the time between two marks
_TAIL_SHARE = 0.05  # of a fit, that may come after its last round
_ROUGH = 0.9  # such a belief is a formula's, which knows of no early stop
_LIKELY_REACH = 3  # a limit within this many times the time spent is taken to be reached


@dataclass(frozen=True)
class Count:
    unit: str
    done: int
    total: int | None
    may_stop: bool = False  # before the total

    def __str__(self) -> str:
        if self.total is None:
            return f"{self.unit} {self.done + 1:,}"
        return f"{self.unit} {min(self.done + 1, self.total):,} of {'at most ' * self.may_stop}{self.total:,}"


def _unless_it_stops(limit: Left, believed: Left | None, spent: float) -> Left:
    soon = min(limit.low, spent / 10)
    if not believed or believed.overdue:
        seconds = min(limit.seconds, math.sqrt(_LIKELY_REACH * spent * limit.seconds))
        return Left(seconds, soon, limit.high, seconds == limit.seconds)
    if limit.low <= math.sqrt(believed.seconds * believed.high):
        return replace(limit, low=min(limit.low, believed.low))
    return Left(believed.seconds, min(believed.low, soon), math.sqrt(believed.high * limit.high))


class Rounds:
    def __init__(self) -> None:
        self.count: Count | None = None
        self._marks: list[tuple[float, int]] = []  # when each count was first seen
        self._repeated = False

    def see(self, count: Count, now: float) -> None:
        before, self.count = self.count, count
        if before and count.done < before.done:
            self._repeated = True  # so this loop is only a part of the fit
        elif before and count.done > before.done:
            kept = self._marks if len(self._marks) < _MOST_MARKS else self._marks[::2]
            self._marks = [*kept, (now, count.done)]

    def _to_limit(self, limit: int, steady: bool, now: float, spent: float) -> Left:
        marks = self._marks
        last, done = marks[-1]
        if done >= limit:
            return winding_up(now - last, _TAIL_SHARE * spent)
        start = marks[0][0] + (not steady) * (1 - _WINDOW) * (last - marks[0][0])
        window = marks[max(i for i, (when, _) in enumerate(marks[:-1]) if when <= start) :]
        first, before = window[0]
        usual, waited = (last - first) / (done - before), now - last
        if waited > 1 + _TAIL_SHARE * spent + 5 * (last - first) / (len(window) - 1) and waited > (
            (limit - done) * usual
        ):
            return Left.past_due(waited)
        pace = max(usual, (now - first) / (done + 1 - before))  # a round that drags slows it
        seconds = (limit - done) * pace - min(waited, 0.9 * pace)
        drift = math.hypot(NOISE, _DRIFT * math.log1p(seconds / (last - first)))
        left = Left.about(seconds, math.hypot(drift, _UNEVEN / math.sqrt(len(window) - 1)), True)
        return replace(left, high=left.high + _TAIL_SHARE * spent / 5)

    def left(self, belief: Belief | None, spent: float, now: float) -> Left | None:
        believed, count = countdown(belief, spent), self.count
        if not (count and count.total and len(self._marks) > 1) or self._repeated:
            return believed
        limit = self._to_limit(count.total, count.unit in _STEADY, now, spent)
        if count.may_stop and not limit.overdue:
            return _unless_it_stops(limit, believed if belief and belief.deviation < _ROUGH else None, spent)
        return blended(limit, believed)
