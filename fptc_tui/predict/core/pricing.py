"""Work on a machine: its seconds, its interval, its memory and its cores."""

import heapq
import math
from dataclasses import dataclass, field

from fptc_tui.analysis import priors
from fptc_tui.analysis.constants import FITTED
from fptc_tui.predict.core.branches import branches_of
from fptc_tui.predict.core.estimate import Estimate
from fptc_tui.predict.core.machine import Machine
from fptc_tui.predict.core.sharing import busy, claimed, speed
from fptc_tui.predict.core.work import Steps, Tasks, Tree, Work, nodes
from fptc_tui.predict.options import WORKER_START_SECONDS
from fptc_tui.text import counted
from fptc_tui.tree import Node
from fptc_tui.warning import CodedWarning

_WORKER_BYTES = 150e6  # a Python process with scikit-learn loaded
_MOST_SCHEDULED = 20  # repeats of one task; more are scheduled in bundles
_EXTRAPOLATED = CodedWarning(
    "extrapolated-cores", "This is extrapolated from {} to {:,}, so the interval is wider."
)
_WIDTHS = FITTED.width | {"sampled": priors.SAMPLED_WIDTH}
_METHODS = {"guess": "model", "model": "model", "columns": "model", "fptc": "fptc", "history": "history"}


@dataclass(frozen=True)
class _Price:
    seconds: float
    worst: float
    spread: float
    peak_bytes: float
    cores: int
    parts: "list[_Price]" = field(default_factory=list)


def _of_fit(work: Work, cores: int) -> _Price:
    workers = busy(work, cores)
    seconds = work.setup + (work.seconds - work.setup) / speed(work, workers)
    worst = seconds * max(work.worst / work.seconds, 1)
    peak = (work.peak_bytes or 0) + (workers - 1) * work.worker_bytes
    return _Price(seconds, worst, work.spread, peak, workers)


def _sums(group: Steps | Tasks, prices: list[_Price]) -> tuple[list[float], float, float]:
    """Return each part's seconds; the worst case over their sum; and the spread, which dear parts set."""
    each = [part.repeats * figures.seconds for part, figures in zip(group.parts, prices, strict=True)]
    total = sum(each)
    weighed = [(seconds / total, figures) for seconds, figures in zip(each, prices, strict=True)]
    risk = sum(share * figures.worst / figures.seconds for share, figures in weighed)
    # The bounds add up, so a part that looks cheap and may not be widens the whole.
    spread = math.log(sum(share * math.exp(figures.spread) for share, figures in weighed))
    return each, risk, math.hypot(group.spread, spread if any(figures.spread for figures in prices) else 0)


def _of_steps(steps: Steps, cores: int, slowness: float) -> _Price:
    prices = [_price(part.work, cores, slowness) for part in steps.parts]
    each, risk, spread = _sums(steps, prices)
    peak = steps.held_bytes + max(figures.peak_bytes for figures in prices)
    seconds = sum(each)
    if steps.most_seconds:
        room = max(steps.most_seconds / seconds, 1)
        risk, spread = min(risk, room), min(spread, math.log(room))
    return _Price(seconds, risk * seconds, spread, peak, max(figures.cores for figures in prices), prices)


def _of_tasks(tasks: Tasks, cores: int, slowness: float) -> _Price:
    workers = claimed(tasks.workers, cores)
    prices = [_price(part.work, cores // workers, slowness) for part in tasks.parts]
    each, risk, spread = _sums(tasks, prices)
    seconds, peak = sum(each), tasks.held_bytes + max(figures.peak_bytes for figures in prices)
    at_once = min(workers, sum(math.ceil(part.repeats) for part in tasks.parts))
    if workers > 1:
        loads = [0.0] * at_once
        for part, own in zip(tasks.parts, each, strict=True):
            bundles = min(math.ceil(part.repeats), _MOST_SCHEDULED * workers)
            for _ in range(bundles):
                heapq.heapreplace(loads, loads[0] + own / bundles)
        starting = WORKER_START_SECONDS * slowness if tasks.processes and not tasks.started else 0
        seconds = max(loads) * priors.PARALLEL_LOSS + starting
        peak = at_once * peak + workers * _WORKER_BYTES * tasks.processes
    # A worker's threads are its share of the cores, even while other workers have no task.
    threads = max(figures.cores for figures in prices)
    return _Price(
        seconds, risk * seconds, spread, peak, workers * threads if threads > 1 else at_once, prices
    )


def _price(tree: Tree, cores: int, slowness: float) -> _Price:
    if isinstance(tree, Work):
        return _of_fit(tree, cores)
    return _of_steps(tree, cores, slowness) if isinstance(tree, Steps) else _of_tasks(tree, cores, slowness)


def _branches(tree: Tree, figures: _Price, count: float) -> list[Node]:
    if isinstance(tree, Work):
        return []
    priced = zip(tree.parts, figures.parts, strict=True)
    found = [
        (part, count * part.repeats, own.seconds, _branches(part.work, own, count * part.repeats))
        for part, own in priced
    ]
    return branches_of(found, count * figures.seconds)


def seconds_of(tree: Tree, machine: Machine) -> float:
    return _price(tree, machine.cores, machine.rates.slowness).seconds


def _factor(evidence: str, spread: float) -> float:
    return math.exp(math.hypot(_WIDTHS.get(evidence, priors.UNFITTED_WIDTH), spread))


def _least(tree: Tree, figures: _Price) -> float:
    """Return the share of it that runs if every loop stops as early as it can."""
    if isinstance(tree, Work):
        return 1.0
    each = [
        (part.repeats * own.seconds, _least(part.work, own))
        for part, own in zip(tree.parts, figures.parts, strict=True)
    ]
    return (
        (tree.least if isinstance(tree, Steps) else 1)
        * sum(seconds * share for seconds, share in each)
        / sum(seconds for seconds, _ in each)
    )


def price(tree: Tree, machine: Machine) -> Estimate:
    figures, every = _price(tree, machine.cores, machine.rates.slowness), list(nodes(tree))
    branches = _branches(tree, figures, 1)
    timed = _price(tree, machine.timed_cores, 1).cores if machine.timed_cores else figures.cores
    untimed = priors.SPREAD_PER_CORES * abs(math.log(figures.cores / timed))
    warnings = [warning for node in every for warning in node.warnings]
    warnings += [_EXTRAPOLATED.format(counted(timed, "core"), figures.cores)] if figures.cores > timed else []
    factor = upward = _factor(tree.evidence, math.hypot(figures.spread, untimed))
    if isinstance(tree, Work) and tree.ceiling:  # at its limit, only the pace is in doubt
        pace = "ladder" if tree.evidence == "converging" else "rounds"  # the first is timed on samples
        upward = min(
            factor,
            tree.ceiling * _factor(pace, math.hypot(min(figures.spread, priors.MOST_PACE_SPREAD), untimed)),
        )
    device = tree.device if isinstance(tree, Steps) else None
    other = price(tree.otherwise, machine) if isinstance(tree, Steps) and tree.otherwise else None
    return Estimate(
        seconds=float(figures.seconds),
        low=float(figures.seconds * _least(tree, figures) / factor),
        high=float(
            max(figures.seconds * upward, figures.worst * math.exp(untimed), other.high if other else 0)
        ),
        method=_METHODS.get(tree.evidence, "probe"),
        cost_seconds=0.0,
        peak_bytes=int(max(figures.peak_bytes, other.peak_bytes if other else 0)),
        warnings=list(dict.fromkeys(warnings)),
        breakdown=[(branch.name, branch.seconds) for branch in branches],
        tree=branches,
        complete=all(node.complete for node in every),
        measured=tree.evidence == "measured" and not (figures.spread or untimed or figures.cores != timed),
        cores=figures.cores,
        device=device[0] if device else None,
        device_peak_bytes=device[1] if device else None,
    )
