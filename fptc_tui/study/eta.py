"""The time that a list of jobs still needs."""

from collections import Counter, defaultdict
from collections.abc import Iterable

from fptc_tui.study.jobs import FitJob

Cell = tuple[str, int, int]


def _cell(job: FitJob) -> Cell:
    return job.run_id, job.features, job.rows


class RunEta:
    """A job costs what its twins took; without twins, its weight at the pace of its run so far."""

    def __init__(self, jobs: Iterable[FitJob]) -> None:
        self._left: Counter[Cell] = Counter()
        self._weights: dict[Cell, float] = {}
        self._measured: dict[Cell, list[float]] = defaultdict(list)
        for job in jobs:
            self._left[_cell(job)] += 1
            self._weights[_cell(job)] = job.weight

    def finish(self, job: FitJob, seconds: float | None) -> None:
        self._left[_cell(job)] -= 1
        if seconds is not None:
            self._measured[_cell(job)].append(seconds)

    def seconds(self) -> float:
        means = {cell: sum(times) / len(times) for cell, times in self._measured.items()}
        # One second on both sides keeps a few tiny fits from setting the pace.
        took: dict[str, float] = defaultdict(lambda: 1.0)
        weighed: dict[str, float] = defaultdict(lambda: 1.0)
        for cell, mean in means.items():
            took[cell[0]] += mean
            weighed[cell[0]] += self._weights[cell]
        return sum(
            left * means.get(cell, self._weights[cell] * took[cell[0]] / weighed[cell[0]])
            for cell, left in self._left.items()
        )
