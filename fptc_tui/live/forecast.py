"""The time left of a step: from its counter, from its parts, or else from its prediction."""

import heapq
import math
from collections import defaultdict
from dataclasses import replace
from statistics import fmean, pvariance

from fptc_store.outlines import Outline
from fptc_tui.live.left import NOISE, Belief, Left, blended, countdown, total, winding_up
from fptc_tui.live.outlining import EARLIER_RUN
from fptc_tui.live.pace import Pace
from fptc_tui.live.parts import Part, parts_of
from fptc_tui.live.steps import Step

_OWN_CODE = 0.3  # the deviation of the time between parts
_MOST_TEACHERS = 200  # of a large search's ended candidates
_MOST_SCHEDULED = 200
_SLIGHT_SHARE = 0.05  # of the time spent: a part that nothing foretold is let pass up to this
_SLIGHT_SECONDS = 0.3
_TAIL_SHARE = 0.05
_UNFORETOLD = 0.6  # the deviation of a run from the earlier ones of a part that nothing foretold
_REFIT_GROWTH, _REFIT_DEVIATION = 1.2, 0.2
_WORKER_START_SECONDS = 2.5


class _Pricing:
    """The parts of one step, as those that have ended re-price them."""

    def __init__(self, parts: list[Part], informed: bool) -> None:
        self._pace, self._informed = Pace(), informed
        self._evidence = {part: part.evidence() for part in parts if part.done and part.each}
        for part, (shift, variance) in list(self._evidence.items())[-_MOST_TEACHERS:]:
            self._learn(part, shift, variance)

    def _learn(self, part: Part, shift: float, variance: float) -> None:
        self._pace.learn(part.traits, shift, variance + part.deviation**2)
        self._informed |= bool(part.traits)

    def hear(self, part: Part, spent: float, left: Left) -> None:
        """A first run need not end to be evidence, if its own counter speaks."""
        if left.measured and part.each and part not in self._evidence:
            whole = spent + left.seconds
            shift, deviation = math.log(whole / part.predicted(0, 1)), left.deviation * left.seconds / whole
            self._evidence[part] = shift, deviation**2 + 2 * part.scatter() ** 2
            self._learn(part, *self._evidence[part])

    def price_refit(self, parts: list[Part]) -> None:
        """The winner is one of the candidates, and the larger models win a little more often."""
        *rivals, refit = (part for part in parts if part.count)
        if self._informed:
            each = [self._factor(part)[0] * (part.each or 0) for part in rivals]
            folds, typical = max(min(part.count for part in rivals), 2), math.sqrt(fmean(n * n for n in each))
            refit.each, refit.runs = typical * (folds / (folds - 1)) ** _REFIT_GROWTH, []
            doubt = self._pace.variance(rivals[-1].traits) + _REFIT_DEVIATION**2
            refit.traits, refit.deviation = {}, math.sqrt(doubt + pvariance(list(map(math.log, each))) / 2)

    def _factor(self, part: Part) -> tuple[float, float, float]:
        """On its prediction; the share of that which rests on its traits; and the variance of the rest."""
        shift = self._pace.shift(part.traits)
        if part not in self._evidence:
            return math.exp(shift), 1.0, part.deviation**2
        own, variance = self._evidence[part]
        prior = part.deviation**2 + self._pace.variance(part.traits)
        trust = prior / (prior + variance)
        return math.exp(shift + trust * (own - shift)), 0.0, trust * variance

    def belief(self, part: Part, run: int) -> Belief | None:
        if not (part.each and self._informed):
            return Belief(part.seen.seconds / part.done + 1e-6, _UNFORETOLD) if part.done else None
        factor, shared, variance = self._factor(part)
        variance += shared * self._pace.variance(part.traits) + part.scatter() ** 2 * (part.count > 1)
        return Belief(factor * part.predicted(run, 1), math.sqrt(variance + NOISE**2))

    def waiting(self, parts: list[Part]) -> tuple[Left, list[float]] | None:
        """The runs yet to begin; and, if they are few, the seconds of those that workers share."""
        seconds, variance, known, queue = 0.0, 0.0, 0.0, list[float]()
        traits: dict[str, float] = defaultdict(float)
        for part in filter(lambda part: part.waiting, parts):
            if not (part.each and self._informed):
                return None
            factor, shared, own_variance = self._factor(part)
            own = factor * part.predicted(part.count - part.waiting, part.waiting) / part.lanes
            seconds += own
            known += own * bool(self._evidence)
            variance += own**2 * (own_variance + (part.count > 1) * part.scatter() ** 2 / part.waiting)
            for name, value in part.traits.items():
                traits[name] += shared * own * value
            if part.lanes > 1 and len(queue) <= _MOST_SCHEDULED:
                queue += [own * part.lanes / part.waiting] * min(part.waiting, _MOST_SCHEDULED + 1)
        deviation = math.sqrt(variance + self._pace.variance(traits)) / seconds if seconds else 0
        return Left.about(seconds, math.hypot(deviation, NOISE), known > 0), queue


def _side_by_side(running: list[Left], queue: list[float], lanes: int) -> Left:
    """The running tasks, with the time that workers will stand idle at the end."""
    together = total(running).times(1 / lanes)
    if len(queue) > _MOST_SCHEDULED or not together.seconds:
        return together
    busy = sorted([left.seconds for left in running] + [0.0] * (lanes - len(running)))
    for seconds in queue:
        heapq.heapreplace(busy, busy[0] + seconds)
    if not queue:
        return max(running, key=lambda left: left.seconds)
    idle = max(busy) - sum(busy) / len(busy)
    return total([together, Left(idle, idle / 2, idle * 1.5, together.measured)])


def _own_code(step: Step, parts: list[Part], belief: Belief | None, now: float) -> Left:
    """What runs between and after its parts."""
    in_parts = step.ended.seconds + sum(
        (now - inner.began) / part.lanes for part in parts for inner in part.open
    )
    spent, waiting = now - step.began, sum(part.waiting for part in parts)
    if step.expected and step.first_part_at and step.ended.count:
        gap = max((step.last_part_at or now) - step.first_part_at - in_parts, 0) / step.ended.count
        planned, left = 0.0, gap * waiting * (step.lanes == 1)
    else:
        planned = belief.seconds - sum(p.predicted(0, p.count) / p.lanes for p in parts) if belief else 0
        left = planned - (spent - in_parts)
    if left > 0 or step.open or (waiting and step.expected):
        return Left.about(max(left, 0), _OWN_CODE)
    waited = now - (step.last_part_at or step.began)
    allowed = _OWN_CODE * max(planned, 0) + _TAIL_SHARE * spent
    return winding_up(min(waited, -left) if planned > 0 else waited, allowed)


def _at_least(least: Left | None, believed: Left | None, spent: float) -> Left | None:
    """What is running is known, and what comes after it is not."""
    if not (believed and least) or believed.overdue:
        return believed
    seconds = max(believed.seconds, least.seconds)
    return Left(seconds, max(believed.low, least.low), max(believed.high, least.high + 0.2 * spent))


def _surplus(parts: list[Part], now: float) -> float:
    """The seconds of the runs that nothing foretold."""
    ended = sum(part.seen.seconds * max(1 - part.count / (part.done or 1), 0) for part in parts)
    extra = (inner for part in parts if part.done + len(part.open) > part.count for inner in part.open)
    return ended + sum(now - inner.began for inner in extra)


def _as_its_one_call(step: Step, part: Part, left: Left | None, believed: Left | None) -> Left | None:
    """A tracked block, or a library's task, is the call that it makes and little more."""
    if part.done:  # it repeats that call, and who knows how often
        return None if step.kind == "block" else believed
    if step.kind == "block" or not believed:
        return left
    return blended(left, believed) if left and left.measured else believed


def _by_parts(step: Step, outline: Outline | None, belief: Belief | None, now: float) -> Left | None:
    parts, spent = parts_of(step, outline, belief), now - step.began
    if step.kind == "block" and not step.first_part_at:  # its fit may be one that we cannot see
        return countdown(belief, spent)
    pricing, believed = _Pricing(parts, belief is not None), countdown(belief, spent)
    # An earlier run has shown the winner.
    if "refit" in step.expected and not (belief and belief.deviation <= EARLIER_RUN):
        pricing.price_refit(parts)
    running: list[tuple[Part, float, Left | None]] = []
    for part in parts:
        for run, inner in enumerate(part.open, part.done):
            known = part.seen if part.seen.parts and not part.runs else part.outline
            running.append((part, now - inner.began, left_of(inner, known, pricing.belief(part, run), now)))
    for part, _, left in running:
        if step.kind in ("task", "block") and part.done >= part.count:
            return _as_its_one_call(step, part, left, believed)
    surplus = _surplus(parts, now)
    strayed = surplus > _SLIGHT_SHARE * spent + _SLIGHT_SECONDS
    if not any(part.count for part in parts) or (strayed and step.kind != "script"):
        if step.kind == "block" and step.ended.count:
            return _own_code(step, [], None, now) if step.ended.count == 1 else None
        longest = max((left for *_, left in running if left), key=lambda left: left.seconds, default=None)
        return _at_least(longest, believed, spent)
    for part, seconds, left in running:
        if left:
            pricing.hear(part, seconds, left)
    if "refit" in step.expected and not belief:
        pricing.price_refit(parts)
    lefts = [
        left or countdown(pricing.belief(part, part.done), seconds)
        for part, seconds, left in running
        if left or part.count
    ]
    if not ((waiting := pricing.waiting(parts)) and all(lefts)):
        return believed
    under_way = list(filter(None, lefts))
    shared = any(part.lanes > 1 for part, _, _ in running)
    together = _side_by_side(under_way, waiting[1], step.lanes) if shared else total(under_way)
    left = total([together, waiting[0], _own_code(step, parts, belief, now)])
    if step.lanes > 1 and not step.first_part_at:  # the prediction holds its workers' start
        left = left.after(min(spent, _WORKER_START_SECONDS, left.low))
    if strayed:  # and it may do so again
        return replace(left, high=left.high + 2 * surplus) if waiting[0].seconds > surplus else None
    return left


def left_of(step: Step, outline: Outline | None, belief: Belief | None, now: float) -> Left | None:
    """None where nothing is known."""
    spent = max(now - step.began, 0)
    believed = countdown(belief, spent)
    if heard := step.heard:
        return blended(heard.left.after(now - heard.at), believed) if heard.left else believed
    if step.sealed:
        return step.rounds.left(belief, spent, now)
    left = _by_parts(step, outline, belief, now)
    if step.time_limit is not None:  # the trial that is running then is let finish
        trial = step.ended.seconds * step.lanes / (step.ended.count or 1) or spent
        until = max(step.time_limit - spent, 0)
        limit = Left(until + trial / 2, until, until + 2 * trial, True)
        return limit if not (left and step.expected) or limit.seconds < left.seconds else left
    return left
