"""Work on a machine: its seconds, its interval, its memory and its cores."""

import heapq
import math
from dataclasses import dataclass, field, replace

from fptc_tui.analysis import priors
from fptc_tui.analysis.constants import FITTED
from fptc_tui.analysis.correction import Interval
from fptc_tui.predict.core.branches import branches_of
from fptc_tui.predict.core.estimate import Estimate
from fptc_tui.predict.core.machine import Machine
from fptc_tui.predict.core.sharing import busy, claimed, speed
from fptc_tui.predict.core.work import Steps, Tasks, Tree, Work, nodes
from fptc_tui.predict.options import WORKER_START_SECONDS
from fptc_tui.text import counted, duration
from fptc_tui.tree import Node
from fptc_tui.warning import CodedWarning

_WORKER_BYTES = 150e6  # a Python process with scikit-learn loaded
_MOST_SCHEDULED = 20  # repeats of one task; more are scheduled in bundles
_EXTRAPOLATED = CodedWarning(
    "extrapolated-cores", "This is extrapolated from {} to {:,}, so the interval is wider."
)
_BUSY = CodedWarning(
    "machine-busy",
    "Other work on this machine made the trials {:.1f} times slower. It takes about {} at this load, "
    "and about {} on an idle machine. This answer is for {}.",
)
_WIDTHS = FITTED.width | {"sampled": priors.SAMPLED_WIDTH}
_METHODS = {"guess": "model", "model": "model", "columns": "model", "fptc": "fptc", "history": "history"}


@dataclass(frozen=True)
class _Price:
    seconds: float
    worst: float
    spread: float
    peak_bytes: float
    most_bytes: float
    cores: int
    parts: "list[_Price]" = field(default_factory=list)


def _of_fit(work: Work, cores: int) -> _Price:
    workers = busy(work, cores)
    seconds = work.setup + (work.seconds - work.setup) / speed(work, workers)
    worst = seconds * max(work.worst / work.seconds, 1)
    peak = (work.peak_bytes or 0) + (workers - 1) * work.worker_bytes
    return _Price(seconds, worst, work.spread, peak, peak * work.most_memory, workers)


def _sums(group: Steps | Tasks, prices: list[_Price]) -> tuple[list[float], float, float]:
    """Return each part's seconds; the worst case over their sum; and the spread, which dear parts set."""
    each = [part.repeats * figures.seconds for part, figures in zip(group.parts, prices, strict=True)]
    total = sum(each)
    weighed = [(seconds / total, figures) for seconds, figures in zip(each, prices, strict=True)]
    risk = sum(share * figures.worst / figures.seconds for share, figures in weighed)
    # The bounds add up, so a part that looks cheap and may not be widens the whole.
    spread = math.log(sum(share * math.exp(figures.spread) for share, figures in weighed))
    return each, risk, math.hypot(group.spread, spread if any(figures.spread for figures in prices) else 0)


def _memory(group: Steps | Tasks, prices: list[_Price]) -> tuple[float, float]:
    """Return its likely peak, and the most that it may take."""
    margin = priors.MEASURED_MEMORY_MARGIN if group.evidence == "measured" else priors.HELD_MEMORY_MARGIN
    return (
        group.held_bytes + max(figures.peak_bytes for figures in prices),
        margin * group.held_bytes + max(figures.most_bytes for figures in prices),
    )


def _of_steps(steps: Steps, cores: int, slowness: float) -> _Price:
    prices = [_price(part.work, cores, slowness) for part in steps.parts]
    each, risk, spread = _sums(steps, prices)
    seconds, (peak, most) = sum(each), _memory(steps, prices)
    if steps.most_seconds:
        room = max(steps.most_seconds / seconds, 1)
        risk, spread = min(risk, room), min(spread, math.log(room))
    return _Price(
        seconds, risk * seconds, spread, peak, most, max(figures.cores for figures in prices), prices
    )


def _of_tasks(tasks: Tasks, cores: int, slowness: float) -> _Price:
    workers = claimed(tasks.workers, cores)
    prices = [_price(part.work, cores // workers, slowness) for part in tasks.parts]
    each, risk, spread = _sums(tasks, prices)
    seconds, (peak, most) = sum(each), _memory(tasks, prices)
    at_once = min(workers, sum(math.ceil(part.repeats) for part in tasks.parts))
    if workers > 1:
        loads = [0.0] * at_once
        for part, own in zip(tasks.parts, each, strict=True):
            bundles = min(math.ceil(part.repeats), _MOST_SCHEDULED * workers)
            for _ in range(bundles):
                heapq.heapreplace(loads, loads[0] + own / bundles)
        starting = WORKER_START_SECONDS * slowness if tasks.processes and not tasks.started else 0
        seconds = max(loads) * priors.PARALLEL_LOSS + starting
        pythons = workers * _WORKER_BYTES * tasks.processes
        peak, most = at_once * peak + pythons, at_once * most + priors.HELD_MEMORY_MARGIN * pythons
    # A worker's threads are its share of the cores, even while other workers have no task.
    threads = max(figures.cores for figures in prices)
    return _Price(
        seconds, risk * seconds, spread, peak, most, workers * threads if threads > 1 else at_once, prices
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
        return tree.least
    each = [
        (part.repeats * own.seconds, _least(part.work, own))
        for part, own in zip(tree.parts, figures.parts, strict=True)
    ]
    return tree.least * sum(seconds * share for seconds, share in each) / sum(seconds for seconds, _ in each)


def _as_timed(tree: Tree, machine: Machine) -> Estimate:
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
    other = _as_timed(tree.otherwise, machine) if isinstance(tree, Steps) and tree.otherwise else None
    peak = int(max(figures.peak_bytes, other.peak_bytes if other else 0))
    most = int(max(figures.most_bytes, (other and other.peak_high_bytes) or peak))
    complete = all(node.complete for node in every)
    fits = (node for node in every if isinstance(node, Work))
    is_known = complete and all(fit.memory_known and fit.evidence != "guess" for fit in fits)
    return Estimate(
        seconds=float(figures.seconds),
        low=float(figures.seconds * _least(tree, figures) / factor),
        high=float(
            max(figures.seconds * upward, figures.worst * math.exp(untimed), other.high if other else 0)
        ),
        method=_METHODS.get(tree.evidence, "probe"),
        cost_seconds=0.0,
        peak_bytes=peak,
        peak_low_bytes=peak**2 // max(most, 1),
        peak_high_bytes=most if is_known else None,
        warnings=list(dict.fromkeys(warnings)),
        breakdown=[(branch.name, branch.seconds) for branch in branches],
        tree=branches,
        complete=complete,
        measured=tree.evidence == "measured" and not (figures.spread or untimed or figures.cores != timed),
        cores=figures.cores,
        device=device[0] if device else None,
        device_peak_bytes=device[1] if device else None,
    )


def _under_load(found: Estimate, load: float, is_allocated: bool) -> Estimate:
    """Widen an answer whose trials shared their cores. It is for that load, unless the work will not."""
    idle = found.seconds if is_allocated else found.seconds / load
    doubt = load**priors.LOAD_DOUBT
    times = duration(idle * load), duration(idle), "an idle machine" if is_allocated else "this load"
    return replace(
        found,
        low=found.low * idle / found.seconds / doubt,
        high=found.high * doubt,
        idle_seconds=idle,
        measured=False,
        warnings=[_BUSY.format(load, *times), *found.warnings],
    )


def price(tree: Tree, machine: Machine) -> Estimate:
    """Price it, for the load that it will meet and with what the host's own outcomes have taught."""
    load, correction = max(node.load for node in nodes(tree)), machine.correction
    if correction and tree.evidence == "measured":  # a whole run has no bias
        correction = correction._replace(bias=1.0)
    bias = correction.bias if correction else 1.0
    factor = bias / (load if machine.is_allocated else 1)
    found = _as_timed(tree if factor == 1 else tree.times(factor), machine)
    found = _under_load(found, load, machine.is_allocated) if load > 1 else found
    if not correction:
        return found
    before = Interval(found.low / bias, found.seconds / bias, found.high / bias)
    low, _, high = correction.applied_to(before)
    return replace(found, low=low, high=high, uncorrected=before)
