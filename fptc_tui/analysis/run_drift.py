"""Whether a job's whole runs have left their usual time, and which step is the cause."""

import math
import shlex
import statistics
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from fptc_store.outlines import Outline
from fptc_store.trends import JobRun
from fptc_tui.text import duration

RUNS_HEEDED = 100  # before those that are asked about, so a change that lasts longer is no longer told
_FEWEST_NORMAL, _MOST_NORMAL = 2, 40
_USUAL_DEVIATION, _ITS_WEIGHT = 0.08, 2  # of the logarithm of a run's time, until the job's own is known
_TAME_SHARE = 0.9  # of the normal runs; the misses of the others are cut down to theirs
_LEAST_SECONDS = 0.3  # less is Python's start and the scheduler's doing
# For one, two and three runs in a row: the ratio and the deviations that their mean must pass.
_ALARMS = (1.8, 5), (1.35, 2.6), (1.25, 1.7)
_NOTICED = 1.15, 0.5
_LONGEST_UNDECIDED = 5  # runs
_MAIN_SHARE = 0.5  # of a change, that a step must have to be named


@dataclass(frozen=True)
class RunVerdict:
    run: JobRun
    usual: float | None = None
    normal: Sequence[JobRun] = ()  # the runs that `usual` is from
    in_a_row: int = 0  # runs that were unusual in the same direction, if that is worth an alarm

    @property
    def is_slower(self) -> bool:
        return bool(self.in_a_row and self.usual and self.run.seconds > self.usual)

    @property
    def has_drifted(self) -> bool:
        return self.in_a_row > 1


def data_sizes(runs: Sequence[JobRun]) -> list[int] | None:
    """Give each run's data in one unit, if all of them know it."""
    by_unit = [run.facts.rows for run in runs], [run.facts.input_bytes for run in runs]
    known = [sizes for sizes in by_unit if all(sizes)]
    return max(known, key=lambda sizes: sizes[-1] / sizes[0], default=None)


def _usual(normal: Sequence[JobRun], run: JobRun, since: int) -> tuple[float, float]:
    """Return the usual seconds, and the deviation of their logarithm. `since` runs lie between."""
    choices = [logs := [math.log(each.seconds) for each in normal]]
    if sizes := data_sizes([*normal, run]):
        # Data that grows as it always has is no news. A sudden rise is.
        steady = max(statistics.median(math.log(b / a) for a, b in pairwise(sizes[:-1])), 0)
        grown = (
            min(math.log(sizes[-1] / size), steady * (len(normal) + since - place))
            for place, size in enumerate(sizes[:-1])
        )
        choices.append([log + max(growth, 0) for log, growth in zip(logs, grown, strict=True)])
    logs = min(choices, key=lambda each: abs(statistics.median(each) - math.log(run.seconds)))
    level = statistics.median(logs)
    # A shared machine has a quick and a slow pace, and the median miss would hide one of them.
    misses = sorted(abs(log - level) for log in logs)
    largest = misses[int(_TAME_SHARE * (len(misses) - 1))]
    own = math.sqrt(statistics.fmean(min(miss, largest) ** 2 for miss in misses))
    variance = (len(logs) * own**2 + _ITS_WEIGHT * _USUAL_DEVIATION**2) / (len(logs) + _ITS_WEIGHT)
    return math.exp(level), math.sqrt(variance)


def _passes(misses: Sequence[float], bound: tuple[float, float], deviation: float) -> bool:
    return abs(statistics.fmean(misses)) > max(math.log(bound[0]), bound[1] * deviation)


def _is_drift(misses: Sequence[float], deviation: float) -> bool:
    fewest = 2 if misses[-1] > 0 else len(_ALARMS)  # a quick run harms nobody
    counts = range(fewest, min(len(misses), len(_ALARMS)) + 1)
    return any(_passes(misses[-count:], _ALARMS[count - 1], deviation) for count in counts)


def _was_noise(misses: Sequence[float]) -> bool:
    """Say whether a drift that has ended was so short and mild that the job may well do that again."""
    return len(misses) <= _LONGEST_UNDECIDED and max(map(abs, misses)) < math.log(_ALARMS[0][0])


def verdicts(runs: Iterable[JobRun]) -> Iterator[RunVerdict]:
    """Hold each of a job's finished runs against the normal ones before it. A drift never becomes normal."""
    normal, unusual, misses, has_drifted = list[JobRun](), list[JobRun](), list[float](), False
    for run in runs:
        if run.accepted:
            normal, unusual, misses, has_drifted = unusual, [], [], False
        if run.accepted or len(normal) < _FEWEST_NORMAL:
            normal.append(run)
            yield RunVerdict(run)
            continue
        usual, deviation = _usual(before := normal[-_MOST_NORMAL:], run, len(unusual))
        miss = math.log(run.seconds / usual)
        is_noticed = _passes([miss], _NOTICED, deviation) and abs(run.seconds - usual) > _LEAST_SECONDS
        if misses and not (is_noticed and miss * misses[-1] > 0):
            normal += unusual if not has_drifted or _was_noise(misses) else []
            unusual, misses, has_drifted = [], [], False
        (unusual if is_noticed else normal).append(run)
        misses += [miss] if is_noticed else []
        has_drifted = has_drifted or (is_noticed and _is_drift(misses, deviation))
        is_outlier = is_noticed and miss > 0 and _passes([miss], _ALARMS[0], deviation)
        yield RunVerdict(run, usual, before, len(misses) if has_drifted else int(is_outlier))
        if len(misses) > _LONGEST_UNDECIDED and not has_drifted:
            normal.append(unusual.pop(0))
            del misses[0]


def comparable(runs: Iterable[JobRun]) -> list[list[JobRun]]:
    """Group the finished runs of whole jobs by what makes them alike. Each group is oldest first."""
    groups: dict[object, list[JobRun]] = {}
    for run in runs:
        if run.state == "done" and run.seconds > 0 and not run.facts.is_one_fit:
            groups.setdefault((run.name, run.facts.source, run.facts.hardware), []).append(run)
    return list(groups.values())


def _changed_step(now: Outline, before: Sequence[Outline | None], change: float) -> str | None:
    """Describe the innermost step that has most of a change."""
    best: tuple[float, Outline, list[Outline | None], float] | None = None
    earlier_only = {key: part for tree in before if tree for key, part in tree.parts.items()}
    gone = {key: Outline(part.name, place=part.place) for key, part in earlier_only.items()}
    for key, part in (gone | now.parts).items():
        earlier = [tree.parts.get(key) if tree else None for tree in before]
        usual = statistics.median(each.seconds if each else 0 for each in earlier)
        if (share := (part.seconds - usual) / change) > (best[0] if best else _MAIN_SHARE):
            best = share, part, earlier, usual
    if not best:
        return None
    _, part, earlier, usual = best
    where = f", line {part.place[1]} of {part.place[0].rpartition('/')[2]}," if part.place else ""
    times = (duration(seconds) if seconds else "no time" for seconds in (usual, part.seconds))
    own = "{}{} went from {} to {}".format(part.name, where, *times)
    return _changed_step(part, earlier, change) or own


def _cause(verdict: RunVerdict) -> str:
    run, said = verdict.run, ""
    trees = [tree for each in verdict.normal if (tree := each.tree)]
    if (tree := run.tree) and trees and (change := run.seconds - statistics.median(t.seconds for t in trees)):
        step = _changed_step(tree, trees, change)
        said = (
            f" Most of the change is in one step: {step}." if step else " No one step has most of the change."
        )
    if sizes := data_sizes([*verdict.normal, run]):
        growth = sizes[-1] / statistics.median(sizes[:-1])
        said += f" Its data is {growth:.2f} times the usual." if abs(math.log(growth)) > math.log(1.2) else ""
    return said


def verdict_text(verdict: RunVerdict) -> str:
    """Say how the latest run differs, with the figures of its row in the table."""
    run, usual = verdict.run, verdict.usual or math.nan
    way = f"{'slower' if verdict.is_slower else 'faster'} than usual"
    took = f"took {duration(run.seconds)}, {run.seconds / usual:.2f} times the usual {duration(usual)}."
    if not verdict.has_drifted:
        return f"The latest run of {run.name!r} was {way}. It {took}{_cause(verdict)}"
    return (
        f"The last {verdict.in_a_row} runs of {run.name!r} were {way}. The latest {took}{_cause(verdict)} "
        f"If that is to last, run `fptc-tui history --accept {shlex.quote(f'--name={run.name}')}`."
    )
