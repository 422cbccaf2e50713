"""The time left of a step: from its counter, from its parts, or else from its prediction."""

import heapq
from dataclasses import replace

from fptc_tui.analysis import priors
from fptc_tui.live.eta import Eta, Prior, blended, countdown, total, winding_up
from fptc_tui.live.forecast.parts import PlannedPart, parts_of
from fptc_tui.live.forecast.repricing import MOST_SCHEDULED, Repricing
from fptc_tui.live.forecast.turn_pace import dearest_loop
from fptc_tui.live.steps import Step
from fptc_tui.predict.options import WORKER_START_SECONDS
from fptc_tui.tree import Node

_SLIGHT_SHARE = 0.05  # of the time spent: a part that nothing foretold is let pass up to this
_SLIGHT_SECONDS = 0.3
_TAIL_SHARE = 0.05


def _side_by_side(running: list[Eta], queue: list[float], workers: int) -> Eta:
    """Price the running tasks, with the time that workers will stand idle at the end."""
    together = total(running).times(1 / workers)
    if len(queue) > MOST_SCHEDULED or not together.seconds:
        return together
    busy = sorted([left.seconds for left in running] + [0.0] * (workers - len(running)))
    for seconds in queue:
        heapq.heapreplace(busy, busy[0] + seconds)
    if not queue:
        return max(running, key=lambda left: left.seconds)
    idle = max(busy) - sum(busy) / len(busy)
    return total([together, Eta(idle, idle / 2, idle * 1.5, together.measured)])


def _own_code(step: Step, parts: list[PlannedPart], prior: Prior | None, now: float) -> Eta:
    """Price what runs between and after its parts."""
    in_parts = step.ended.seconds + sum(
        (now - inner.began) / part.workers for part in parts for inner in part.open
    )
    spent, waiting = now - step.began, sum(part.waiting for part in parts)
    if step.expected and step.first_part_at and step.ended.count:
        gap = max((step.last_part_at or now) - step.first_part_at - in_parts, 0) / step.ended.count
        planned, left = 0.0, (gap * waiting if step.workers == 1 else 0)
    else:
        planned = prior.seconds - sum(p.predicted(0, p.count) / p.workers for p in parts) if prior else 0
        left = planned - (spent - in_parts)
    if left > 0 or step.open or (waiting and step.expected):
        return Eta.about(max(left, 0), priors.OWN_CODE_DEVIATION)
    waited = now - (step.last_part_at or step.began)
    allowed = priors.OWN_CODE_DEVIATION * max(planned, 0) + _TAIL_SHARE * spent
    return winding_up(min(waited, -left) if planned > 0 else waited, allowed)


def _at_least(least: Eta | None, by_prior: Eta | None, spent: float) -> Eta | None:
    """Keep the prior's time left from falling below that of what is running."""
    if not (by_prior and least) or by_prior.overdue:
        return by_prior
    seconds = max(by_prior.seconds, least.seconds)
    return Eta(seconds, max(by_prior.low, least.low), max(by_prior.high, least.high + _TAIL_SHARE * spent))


def _surplus(parts: list[PlannedPart], now: float) -> float:
    """Return the seconds of the runs that nothing foretold."""
    ended = sum(part.seen.seconds * max(1 - part.count / (part.done or 1), 0) for part in parts)
    extra = (inner for part in parts if part.done + len(part.open) > part.count for inner in part.open)
    return ended + sum(now - inner.began for inner in extra)


def _as_its_one_call(step: Step, part: PlannedPart, left: Eta | None, by_prior: Eta | None) -> Eta | None:
    """Price a tracked block or a library's task, which is the call that it makes and little more."""
    if part.done:  # it repeats that call, and who knows how often
        return None if step.kind == "block" else by_prior
    if step.kind == "block" or not by_prior:
        return left
    return blended(left, by_prior) if left and left.measured else by_prior


def _by_parts(step: Step, outline: Node | None, prior: Prior | None, now: float) -> Eta | None:
    parts, spent = parts_of(step, outline, prior), now - step.began
    if step.kind == "block" and not step.first_part_at:  # its fit may be one that we cannot see
        return countdown(prior, spent)
    pricing, by_prior = Repricing(parts, prior is not None), countdown(prior, spent)
    # An earlier run has shown the winner.
    if step.expects_refit and not (prior and prior.deviation <= priors.EARLIER_RUN_DEVIATION):
        pricing.price_refit(parts)
    running: list[tuple[PlannedPart, float, Eta | None]] = []
    for part in parts:
        for run, inner in enumerate(part.open, part.done):
            known = part.seen if part.seen.parts and not part.runs else part.outline
            running.append((part, now - inner.began, left_of(inner, known, pricing.prior(part, run), now)))
    for part, _, left in running:
        if step.is_one_call and part.done >= part.count:
            return _as_its_one_call(step, part, left, by_prior)
    surplus = _surplus(parts, now)
    strayed = surplus > _SLIGHT_SHARE * spent + _SLIGHT_SECONDS
    if not any(part.count for part in parts) or (strayed and step.kind != "script"):
        if step.kind == "block" and step.ended.count:
            return _own_code(step, [], None, now) if step.ended.count == 1 else None
        longest = max((left for *_, left in running if left), key=lambda left: left.seconds, default=None)
        return _at_least(longest, by_prior, spent)
    for part, seconds, left in running:
        if left:
            pricing.hear(part, seconds, left)
    if step.expects_refit and not prior:
        pricing.price_refit(parts)
    lefts = [
        left or countdown(pricing.prior(part, part.done), seconds)
        for part, seconds, left in running
        if left or part.count
    ]
    if not ((waiting := pricing.waiting(parts)) and all(lefts)):
        return by_prior
    under_way = list(filter(None, lefts))
    shared = any(part.workers > 1 for part, _, _ in running)
    together = _side_by_side(under_way, waiting[1], step.workers) if shared else total(under_way)
    left = total([together, waiting[0], _own_code(step, parts, prior, now)])
    if step.workers > 1 and not step.first_part_at:  # the prediction holds its workers' start
        left = left.after(min(spent, WORKER_START_SECONDS, left.low))
    if strayed:  # and it may do so again
        return replace(left, high=left.high + 2 * surplus) if waiting[0].seconds > surplus else None
    return left


def left_of(step: Step, outline: Node | None, prior: Prior | None, now: float) -> Eta | None:
    """Return a step's time left, or None where nothing is known."""
    spent = max(now - step.began, 0)
    by_prior = countdown(prior, spent)
    if status := step.status:
        fresh = status.left if status.left and now - status.at < status.left.high + _SLIGHT_SECONDS else None
        return blended(fresh.after(now - status.at), by_prior) if fresh else by_prior
    if step.sealed:
        return step.rounds.left(prior, spent, now, outline)
    if step.kind == "turn" and step.parent and step.parent.loops:
        # The fits of an earlier run say more than a pace, where the turns are unlike.
        if (
            outline
            and outline.parts
            and not dearest_loop(outline)
            and all(each.runs for each in outline.parts)
        ):
            by_prior = _by_parts(step, outline, prior, now)
        return step.parent.loops.left(by_prior, outline, now)
    left = _by_parts(step, outline, prior, now)
    if step.time_limit is not None:  # the trial that is running then is let finish
        trial = step.ended.seconds * step.workers / (step.ended.count or 1) or spent
        until = max(step.time_limit - spent, 0)
        limit = Eta(until + trial / 2, until, until + 2 * trial, True)
        return limit if not (left and step.expected) or limit.seconds < left.seconds else left
    return left
