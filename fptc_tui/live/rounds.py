"""The time left of a fit whose rounds can be counted."""

import math
from dataclasses import replace

from fptc_tui.analysis import priors
from fptc_tui.instrument.counting import Count
from fptc_tui.live.eta import Eta, Prior, blended, countdown, winding_up
from fptc_tui.live.forecast.turn_pace import TurnPace, dearest_loop
from fptc_tui.tree import Node

_WINDOW = 0.75  # the latest share of the time, since rounds change their pace as the model learns
_RECENT, _FEWEST_RECENT = 0.35, 3  # the latest share of that, and the marks that it needs
_CLEARLY_CHEAPER = 0.88
_MOST_FURTHER = 0.25  # of its time today, that a round may come to take
_USUAL_PART = 0.15  # of that fall, as a power, that most fits see
_STEADY = "tree", "member", "start", "task", "fold"  # these learn nothing from each other
_MOST_MARKS = 400
_TAIL_SHARE = 0.05  # of a fit, that may come after its last round
_ROUGH = 0.9  # such a prior is a formula's, which knows of no early stop
_LIKELY_REACH = 3  # a limit within this many times the time spent is taken to be reached
Mark = tuple[float, int]  # when a count was first seen, and the count


def _latest(marks: list[Mark], share: float) -> list[Mark]:
    """Return the marks that span this last share of their time."""
    start = marks[-1][0] - share * (marks[-1][0] - marks[0][0])
    return marks[max(i for i, (when, _) in enumerate(marks[:-1]) if when <= start or not i) :]


def _pace(marks: list[Mark]) -> float:
    return (marks[-1][0] - marks[0][0]) / (marks[-1][1] - marks[0][1])


def _later_pace(window: list[Mark], limit: float) -> tuple[float, float, float]:
    """Return the likely, least and most time of a booster's round to come, over that of one in the window.

    Rounds that have clearly become cheaper go on that way. Early in the fit, they may yet begin to.
    """
    recent, done = _latest(window, _RECENT), window[-1][1]
    change, least = _pace(recent) / _pace(window), 1 - (1 - _MOST_FURTHER) * (1 - done / limit) ** 3
    if len(recent) < _FEWEST_RECENT or change > _CLEARLY_CHEAPER:
        return least**_USUAL_PART, least, 1
    then, now = ((marks[0][1] + marks[-1][1]) / 2 for marks in (window, recent))
    ahead = max((math.sqrt(done * limit) / now) ** (math.log(change) / math.log(now / then)), _MOST_FURTHER)
    return change * math.sqrt(ahead), change * min(ahead, least), change


def _unless_it_stops(limit: Eta, by_prior: Eta | None, spent: float) -> Eta:
    soon = min(limit.low, spent / 10)
    if not by_prior or by_prior.overdue:
        seconds = min(limit.seconds, math.sqrt(_LIKELY_REACH * spent * limit.seconds))
        return Eta(seconds, soon, limit.high, seconds == limit.seconds)
    if limit.low <= math.sqrt(by_prior.seconds * by_prior.high):
        return replace(limit, low=min(limit.low, by_prior.low))
    return Eta(by_prior.seconds, min(by_prior.low, soon), math.sqrt(by_prior.high * limit.high))


class Rounds:
    def __init__(self) -> None:
        self.count: Count | None = None
        self._marks: list[Mark] = []
        self._repeated = False
        self._epochs = TurnPace()  # of a count that has another inside it

    def see(self, count: Count, now: float) -> None:
        before, self.count = self.count, count
        if count.inner:
            self._epochs.see(count, now)
        elif before and count.done < before.done:
            self._repeated = True  # so this loop is only a part of the fit
        elif before and count.done > before.done:
            kept = self._marks if len(self._marks) < _MOST_MARKS else self._marks[::2]
            self._marks = [*kept, (now, count.done)]

    def _to_limit(self, count: Count, limit: float, now: float, spent: float) -> Eta:
        marks = self._marks
        last, done = marks[-1]
        if done >= limit:
            return winding_up(now - last, _TAIL_SHARE * spent)
        window = marks if count.unit in _STEADY else _latest(marks, _WINDOW)
        first, before = window[0]
        usual, waited = (last - first) / (done - before), now - last
        if waited > 1 + _TAIL_SHARE * spent + 5 * (last - first) / (len(window) - 1) and waited > (
            (limit - done) * usual
        ):
            return Eta.past_due(waited)
        pace = max(usual, (now - first) / (done + 1 - before))  # a round that drags slows it
        likely, least, most = _later_pace(window, limit) if count.cheapens else (1, 1, 1)
        seconds = likely * ((limit - done) * pace - min(waited, 0.9 * pace))
        drift = math.hypot(priors.MACHINE_DEVIATION, priors.PACE_DRIFT * math.log1p(seconds / (last - first)))
        left = Eta.about(
            seconds, math.hypot(drift, priors.ROUND_DEVIATION / math.sqrt(len(window) - 1)), True
        )
        high = left.high * most / likely + _TAIL_SHARE * spent / 5
        return replace(left, low=left.low * least / likely, high=high)

    def left(self, prior: Prior | None, spent: float, now: float, outline: Node | None = None) -> Eta | None:
        by_prior, count = countdown(prior, spent), self.count
        if count and count.inner:
            return self._epochs.with_prior(by_prior, dearest_loop(outline), now)
        if not (count and count.total and len(self._marks) > 1) or self._repeated:
            return by_prior
        limit = self._to_limit(count, count.total, now, spent)
        if count.may_stop and not limit.overdue:
            return _unless_it_stops(limit, by_prior if prior and prior.deviation < _ROUGH else None, spent)
        return blended(limit, by_prior)
