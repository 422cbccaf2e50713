"""When a job that keeps growing will pass its deadline."""

import math
import statistics
import time
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations, pairwise

from fptc_store.trends import JobRun
from fptc_tui.analysis.run_drift import data_sizes
from fptc_tui.text import counted, duration

_FEWEST_RUNS, _MOST_RUNS = 5, 60
_SURE_DEVIATIONS = 2.3  # of Kendall's statistic, which five rising runs just pass
_FURTHEST_RUNS = 1000
_TELLING_SPAN = 0.25  # of the logarithm of the data's size, from which a job's own power counts half
_LEAST_POWER, _MOST_POWER = 0.05, 3


@dataclass(frozen=True)
class _Rise:
    """A straight line through values, by Theil and Sen's medians."""

    level: float  # at the last
    slopes: tuple[float, float, float]  # the quartiles


def _misses(values: Sequence[float]) -> float:
    middle = statistics.median(values)
    return sum(abs(value - middle) for value in values)


def _rise(values: Sequence[float]) -> _Rise | None:
    """Fit a line to values that surely rise, and not by one jump."""
    count = len(values)
    slopes = [(b - a) / (j - i) for (i, a), (j, b) in combinations(enumerate(values), 2)]
    rises = sum((slope > 0) - (slope < 0) for slope in slopes)
    low, slope, high = statistics.quantiles(slopes, n=4)
    if slope <= 0 or rises < _SURE_DEVIATIONS * math.sqrt(count * (count - 1) * (2 * count + 5) / 18):
        return None
    levels = [value + slope * (count - 1 - place) for place, value in enumerate(values)]
    if min(_misses(values[:cut]) + _misses(values[cut:]) for cut in range(1, count)) < _misses(levels):
        return None
    return _Rise(statistics.median(levels[-_FEWEST_RUNS:]), (max(low, slope / 3), slope, high))


def _power(sizes: Sequence[int], seconds: Sequence[float]) -> float:
    """Find how the time goes with the data. It is in proportion, until the sizes differ enough to tell."""
    points = [(math.log(size), math.log(each)) for size, each in zip(sizes, seconds, strict=True)]
    seen = statistics.median((b - a) / (y - x) for (x, a), (y, b) in combinations(points, 2) if x != y)
    span = math.log(max(sizes) / min(sizes)) ** 2
    trust = span / (span + _TELLING_SPAN**2)
    return min(max(1 - trust + trust * seen, _LEAST_POWER), _MOST_POWER)


def runs_left(runs: Sequence[JobRun], deadline: float) -> tuple[list[float], str] | None:
    """Return the fewest, the likely and the most runs before the deadline is passed, and what grows."""
    seconds = [run.seconds for run in runs]
    if (sizes := data_sizes(runs)) and (rise := _rise(sizes)):
        power, last = _power(sizes, seconds), list(zip(sizes, seconds, strict=True))[-_FEWEST_RUNS:]
        level = statistics.median(each * (rise.level / size) ** power for size, each in last)
        room, grows = rise.level * (min(deadline / level, 1e6) ** (1 / power) - 1), "data"
    elif rise := _rise(seconds):
        room, grows = deadline - rise.level, "time"
    else:
        return None
    left = [max(room / slope, 1) for slope in reversed(rise.slopes)]
    return left, f"Its {grows} grows by {rise.slopes[1] / rise.level:.1%} a run."


def outlook_text(runs: Sequence[JobRun]) -> str | None:
    """Say when one job's finished runs will pass their deadline, if they are on the way there."""
    runs, last = runs[-_MOST_RUNS:], runs[-1]
    if len(runs) < _FEWEST_RUNS or not last.deadline or last.late:
        return None
    if not (found := runs_left(runs, last.deadline)) or found[0][1] > _FURTHEST_RUNS:
        return None
    (fewest, likely, most), growth = map(math.ceil, found[0]), found[1]
    gap = statistics.median(b.started - a.started for a, b in pairwise(runs))
    day = time.strftime("%Y-%m-%d", time.localtime(last.started + likely * gap))
    doubt = f" ({fewest:,} to {most:,})" if fewest < most else ""
    return (
        f"At this rate {last.name!r} will outgrow its deadline of {duration(last.deadline)} in about "
        f"{counted(likely, 'run')}{doubt}, around {day}. {growth}"
    )
