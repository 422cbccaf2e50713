"""The time left of a loop, from when its turns began and from the loop inside the turn in hand."""

import math
from bisect import bisect
from dataclasses import replace

from fptc_tui.analysis import priors
from fptc_tui.instrument.counting import Count
from fptc_tui.instrument.loops.syntax import ALIKE_UNITS
from fptc_tui.live.eta import Eta, blended
from fptc_tui.tree import Node

_MOST_MARKS = 400
_WARMING_SHARE, _WARMING_SECONDS = 0.25, 20
_FEWEST_SECONDS = 0.3  # in which a pace is believed


def dearest_loop(outline: Node | None) -> Node | None:
    loops = (each for each in outline.parts if each.kind == "turn") if outline else ()
    return max(loops, key=lambda each: each.seconds, default=None)


def _resumed_share(inner: Count | None) -> float:
    """Return how much of the first turn that is seen had been done before, as in a resumed run."""
    return inner.done / inner.total if inner and inner.total and inner.done > max(2, 0.1 * inner.total) else 0


def _goes_on(before: Count | None, count: Count) -> bool:
    return not before or (
        (before.unit, before.total) == (count.unit, count.total) and before.done <= count.done
    )


class TurnPace:
    def __init__(self) -> None:
        self.count: Count | None = None
        self._marks: list[tuple[float, float]] = []  # when each count was first seen
        self._inner: TurnPace | None = None
        self._earlier_inner = 0.0  # the seconds of the loops that have ended in the first turn

    def see(self, count: Count, now: float) -> None:
        before, self.count = self.count, count
        if not before or count.done < before.done:
            self._marks, self._inner = [(now, count.done + _resumed_share(count.inner))], None
        elif count.done > before.done:
            kept = self._marks if len(self._marks) < _MOST_MARKS else self._marks[::2]
            self._marks, self._inner = [*kept, (now, count.done)], None
        if not count.inner:
            return
        if self._inner and not _goes_on(self._inner.count, count.inner):
            self._earlier_inner += self._inner.whole(None, now) or 0
            self._inner = None
        self._inner = self._inner or TurnPace()
        self._inner.see(count.inner, now)

    @property
    def _is_alike(self) -> bool:
        return self.count is not None and self.count.unit in (*ALIKE_UNITS, "fold")

    def _window(self) -> list[tuple[float, float]]:
        """Leave out the first turns, which warm up, once the others say more."""
        marks = self._marks
        if len(marks) < 3 or marks[-1][0] - marks[1][0] < 0.6 * (marks[1][0] - marks[0][0]):
            return marks
        warm = marks[0][0] + min(_WARMING_SHARE * (marks[-1][0] - marks[0][0]), _WARMING_SECONDS)
        return marks[min(max(bisect(marks, (warm, 0)) - 1, 1), len(marks) - 2) :]

    def _unseen_share(self, outline: Node | None) -> float:
        """Return how much a turn takes beyond its first inner loop."""
        if outline and (inner := dearest_loop(outline)):
            return max(outline.seconds / inner.seconds - 1, 0)
        is_innermost = self.count and self.count.inner and not self.count.inner.inner
        return priors.UNSEEN_TURN_SHARE if is_innermost else 0

    def _pace(self, outline: Node | None, now: float) -> float | None:
        (first, before), (last, done) = self._window()[0], self._marks[-1]
        if done > before:
            return (last - first) / (done - before) if now - self._marks[0][0] > _FEWEST_SECONDS else None
        inner = self._inner.whole(dearest_loop(outline), now) if self._inner else None
        if self._earlier_inner:
            return self._earlier_inner + (inner or 0)
        return inner and inner * (1 + self._unseen_share(outline))

    def whole(self, outline: Node | None, now: float) -> float | None:
        """Return the seconds of all its turns at the present pace."""
        total = self.count.total if self.count else None
        return pace * total if total and (pace := self._pace(outline, now)) else None

    def _deviation(self, ahead: float) -> float:
        assert self.count
        window = self._window()
        turns, is_alike = window[-1][1] - window[0][1], self._is_alike
        scatter = priors.TURN_DEVIATION if is_alike else priors.UNLIKE_TURN_DEVIATION
        scatter = priors.ROUND_DEVIATION if is_alike and self.count.unit in ("step", "batch") else scatter
        drift = self._inner._deviation(0) - priors.LIVE_PACE_DEVIATION if self._inner and not turns else 0.0
        if len(window) > 4:
            middle = window[len(window) // 2]
            early, late = (
                (b[0] - a[0]) / (b[1] - a[1]) for a, b in ((window[0], middle), (middle, window[-1]))
            )
            drift = abs(math.log(late / early)) * (0.5 if is_alike else math.log(2 + ahead / turns))
        # Unlike turns may come sorted by their cost.
        order = 0 if is_alike else priors.UNLIKE_TURN_DEVIATION / 3 * ahead / (ahead + turns)
        return math.hypot(priors.LIVE_PACE_DEVIATION, scatter / math.sqrt(max(turns, 1)), drift, order)

    def left(self, outline: Node | None, now: float) -> Eta | None:
        count = self.count
        if not (count and count.total and (pace := self._pace(outline, now))):
            return None
        last, done = self._marks[-1]
        inner = self._inner.left(dearest_loop(outline), now) if self._inner else None
        ahead, waited = max(count.total - done, 0), now - last
        in_hand = min(ahead, count.done + 1 - done)
        if len(self._marks) == 1 and inner and not self._earlier_inner:
            this_turn = inner.seconds + pace * (1 - 1 / (1 + self._unseen_share(outline)))
            this_turn = max(this_turn - pace * (count.done + 1 - done - in_hand), 0)
        else:
            this_turn = max(
                in_hand * pace - waited, inner.seconds if inner and in_hand == 1 else 0, 0.05 * waited
            )
        if len(self._marks) > 1:  # a turn that drags slows the pace
            first, before = self._window()[0]
            pace = max(pace, (now - first) / (done - before + 1))
        left = Eta.about(max(this_turn + (ahead - in_hand) * pace, 1e-3), self._deviation(ahead), True)
        if count.may_stop or (inner and count.inner and count.inner.may_stop):
            return replace(left, low=min(left.low, this_turn / 2))
        return left

    def with_prior(self, by_prior: Eta | None, outline: Node | None, now: float) -> Eta | None:
        """Blend what has been seen with a prediction."""
        if not (seen := self.left(outline, now)) or not self.count:
            return by_prior
        if self._is_alike or not by_prior or by_prior.overdue or not by_prior.seconds:
            return blended(seen, by_prior)
        # The first of unlike turns say little against a prediction that has seen the last ones too.
        share = seen.deviation**2 / (seen.deviation**2 + by_prior.deviation**2)
        middle = seen.seconds ** (1 - share) * by_prior.seconds**share
        low, high = (
            seen_end ** (1 - share) * end**share
            for seen_end, end in ((seen.low, by_prior.low), (seen.high, by_prior.high))
        )
        return Eta(middle, low, high, True)
