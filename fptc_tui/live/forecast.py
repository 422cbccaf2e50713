"""The time left of a step: from its counter, from its parts, or else from its prediction."""

import heapq
from dataclasses import replace

from fptc_store.outlines import Outline
from fptc_tui.live.left import Belief, Left, blended, countdown, total, winding_up
from fptc_tui.live.outlining import EARLIER_RUN
from fptc_tui.live.parts import Part, parts_of
from fptc_tui.live.repricing import MOST_SCHEDULED, Repricing
from fptc_tui.live.steps import Step
from fptc_tui.predict.options import WORKER_START_SECONDS

_OWN_CODE = 0.3  # the deviation of the time between parts
_SLIGHT_SHARE = 0.05  # of the time spent: a part that nothing foretold is let pass up to this
_SLIGHT_SECONDS = 0.3
_TAIL_SHARE = 0.05


def _side_by_side(running: list[Left], queue: list[float], lanes: int) -> Left:
    """The running tasks, with the time that workers will stand idle at the end."""
    together = total(running).times(1 / lanes)
    if len(queue) > MOST_SCHEDULED or not together.seconds:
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
    return Left(seconds, max(believed.low, least.low), max(believed.high, least.high + _TAIL_SHARE * spent))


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
    pricing, believed = Repricing(parts, belief is not None), countdown(belief, spent)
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
        left = left.after(min(spent, WORKER_START_SECONDS, left.low))
    if strayed:  # and it may do so again
        return replace(left, high=left.high + 2 * surplus) if waiting[0].seconds > surplus else None
    return left


def left_of(step: Step, outline: Outline | None, belief: Belief | None, now: float) -> Left | None:
    """None where nothing is known."""
    spent = max(now - step.began, 0)
    believed = countdown(belief, spent)
    if heard := step.heard:
        fresh = heard.left if heard.left and now - heard.at < heard.left.high + _SLIGHT_SECONDS else None
        return blended(fresh.after(now - heard.at), believed) if fresh else believed
    if step.sealed:
        return step.rounds.left(belief, spent, now)
    left = _by_parts(step, outline, belief, now)
    if step.time_limit is not None:  # the trial that is running then is let finish
        trial = step.ended.seconds * step.lanes / (step.ended.count or 1) or spent
        until = max(step.time_limit - spent, 0)
        limit = Left(until + trial / 2, until, until + 2 * trial, True)
        return limit if not (left and step.expected) or limit.seconds < left.seconds else left
    return left
