"""Work on a machine: its seconds, its interval, its memory and its cores."""

import heapq
import math
from dataclasses import dataclass, field

from fptc_tui.analysis.constants import FITTED
from fptc_tui.predict.core.branches import branches_of
from fptc_tui.predict.core.estimate import Branch, Estimate
from fptc_tui.predict.core.machine import Machine
from fptc_tui.predict.core.sharing import busy, claimed, speed
from fptc_tui.predict.core.work import Steps, Tasks, Tree, Work, nodes
from fptc_tui.predict.options import WORKER_START_SECONDS
from fptc_tui.text import counted

_UNFITTED_WIDTH = 0.7
_WORKER_BYTES = 150e6  # a Python process with scikit-learn loaded
_PARALLEL_LOSS = 1.08
_MOST_PACE_SPREAD = 0.5  # more than this is doubt about the number of rounds
_MOST_SCHEDULED = 20  # repeats of one task; more are scheduled in bundles
_SPREAD_PER_CORES = 0.25  # for each factor of e between the cores that were timed and those asked about
_EXTRAPOLATED = "This is extrapolated from {} to {:,}, so the interval is wider."
_METHODS = {"guess": "model", "model": "model", "columns": "model", "fptc": "fptc", "history": "history"}


@dataclass(frozen=True)
class _Bill:
    seconds: float
    worst: float
    spread: float
    peak_bytes: float
    cores: int
    parts: "list[_Bill]" = field(default_factory=list)


def _of_fit(work: Work, cores: int) -> _Bill:
    workers = busy(work, cores)
    seconds = work.setup + (work.seconds - work.setup) / speed(work, workers)
    worst = seconds * max(work.worst / work.seconds, 1)
    peak = (work.peak_bytes or 0) + (workers - 1) * work.worker_bytes
    return _Bill(seconds, worst, work.spread, peak, workers)


def _sums(group: Steps | Tasks, bills: list[_Bill]) -> tuple[list[float], float, float]:
    """Each part's seconds; the worst case over their sum; and the spread, which dear parts set."""
    each = [part.repeats * bill.seconds for part, bill in zip(group.parts, bills, strict=True)]
    total = sum(each)
    weighed = [(seconds / total, bill) for seconds, bill in zip(each, bills, strict=True)]
    risk = sum(share * bill.worst / bill.seconds for share, bill in weighed)
    # The bounds add up, so a part that looks cheap and may not be widens the whole.
    spread = math.log(sum(share * math.exp(bill.spread) for share, bill in weighed))
    return each, risk, math.hypot(group.spread, spread if any(bill.spread for bill in bills) else 0)


def _of_steps(steps: Steps, cores: int, slowness: float) -> _Bill:
    bills = [_bill(part.work, cores, slowness) for part in steps.parts]
    each, risk, spread = _sums(steps, bills)
    peak = steps.held_bytes + max(bill.peak_bytes for bill in bills)
    return _Bill(sum(each), risk * sum(each), spread, peak, max(bill.cores for bill in bills), bills)


def _of_tasks(tasks: Tasks, cores: int, slowness: float) -> _Bill:
    workers = claimed(tasks.workers, cores)
    bills = [_bill(part.work, cores // workers, slowness) for part in tasks.parts]
    each, risk, spread = _sums(tasks, bills)
    seconds, peak = sum(each), tasks.held_bytes + max(bill.peak_bytes for bill in bills)
    at_once = min(workers, sum(math.ceil(part.repeats) for part in tasks.parts))
    if workers > 1:
        loads = [0.0] * at_once
        for part, own in zip(tasks.parts, each, strict=True):
            bundles = min(math.ceil(part.repeats), _MOST_SCHEDULED * workers)
            for _ in range(bundles):
                heapq.heapreplace(loads, loads[0] + own / bundles)
        starting = WORKER_START_SECONDS * slowness * (tasks.processes and not tasks.started)
        seconds = max(loads) * _PARALLEL_LOSS + starting
        peak = at_once * peak + workers * _WORKER_BYTES * tasks.processes
    # A worker's threads are its share of the cores, even while other workers have no task.
    threads = max(bill.cores for bill in bills)
    return _Bill(seconds, risk * seconds, spread, peak, workers * threads if threads > 1 else at_once, bills)


def _bill(tree: Tree, cores: int, slowness: float) -> _Bill:
    if isinstance(tree, Work):
        return _of_fit(tree, cores)
    return _of_steps(tree, cores, slowness) if isinstance(tree, Steps) else _of_tasks(tree, cores, slowness)


def _branches(tree: Tree, bill: _Bill, count: float) -> list[Branch]:
    if isinstance(tree, Work):
        return []
    priced = zip(tree.parts, bill.parts, strict=True)
    found = [
        (part, count * part.repeats, own.seconds, _branches(part.work, own, count * part.repeats))
        for part, own in priced
    ]
    return branches_of(found, count * bill.seconds)


def seconds_of(tree: Tree, machine: Machine) -> float:
    return _bill(tree, machine.cores, machine.rates.slowness).seconds


def _factor(evidence: str, spread: float) -> float:
    return math.exp(math.hypot(FITTED.width.get(evidence, _UNFITTED_WIDTH), spread))


def price(tree: Tree, machine: Machine) -> Estimate:
    bill, every = _bill(tree, machine.cores, machine.rates.slowness), list(nodes(tree))
    branches = _branches(tree, bill, 1)
    timed = _bill(tree, machine.timed_cores, 1).cores if machine.timed_cores else bill.cores
    untimed = _SPREAD_PER_CORES * abs(math.log(bill.cores / timed))
    warnings = [warning for node in every for warning in node.warnings]
    warnings += [_EXTRAPOLATED.format(counted(timed, "core"), bill.cores)] * (bill.cores > timed)
    factor = upward = _factor(tree.evidence, math.hypot(bill.spread, untimed))
    if isinstance(tree, Work) and tree.ceiling:  # at its limit, only the pace is in doubt
        pace = "ladder" if tree.evidence == "converging" else "rounds"  # the first is timed on samples
        upward = min(
            factor, tree.ceiling * _factor(pace, math.hypot(min(bill.spread, _MOST_PACE_SPREAD), untimed))
        )
    return Estimate(
        seconds=float(bill.seconds),
        low=float(bill.seconds / factor),
        high=float(max(bill.seconds * upward, bill.worst * math.exp(untimed))),
        method=_METHODS.get(tree.evidence, "probe"),
        cost_seconds=0.0,
        peak_bytes=int(bill.peak_bytes),
        warnings=list(dict.fromkeys(warnings)),
        breakdown=[(branch.name, branch.seconds) for branch in branches],
        tree=branches,
        complete=all(node.complete for node in every),
        measured=tree.evidence == "measured" and not (bill.spread or untimed),
        cores=bill.cores,
    )
