"""Fits that repeat a round (a tree, an epoch, an iteration): time a few, and count the rest."""

import io
import statistics
import time
from collections.abc import Callable, Iterator
from contextlib import redirect_stdout, suppress
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from fptc_tui.predict.finding import Finding, max_iter_warnings
from fptc_tui.predict.lab import Lab, Trial, row_count
from fptc_tui.predict.ladder import Ladder, power

_FEWEST_ROWS = 200


@dataclass(frozen=True)
class Pace:
    """At the data's full size."""

    setup: float
    per_round: float

    def seconds(self, rounds: float) -> float:
        return self.setup + self.per_round * rounds


def affordable_rows(lab: Lab, rounds: float, wanted: int) -> int:
    """The most rows on which `wanted` rounds, of a fit that has `rounds`, stay within the allowance."""
    cost = lab.prior * wanted / rounds
    fraction = min(1, max(lab.share * lab.prior, lab.floor) / cost, lab.time_left() / (2 * cost))
    return lab.rows if fraction > 0.6 else min(lab.rows, max(_FEWEST_ROWS, int(lab.rows * fraction)))


class Enough(Exception):
    """Raised through a trial fit to end it early."""


class Stopwatch(io.TextIOBase):
    """Notes when each round of one fit ends, and stops the fit once `enough` says so."""

    def __init__(self, lab: Lab, rows: int, growth: float, enough: Callable[["Stopwatch"], bool]) -> None:
        self._lab, self._enough = lab, enough
        self._data = lab.sample(rows)
        self._scale = (lab.rows / row_count(self._data[0])) ** growth
        self._ticks: list[float] = []
        self.model: Any = None
        self.finished = False

    @property
    def rounds(self) -> int:
        return len(self._ticks)

    def tick(self, *_: object) -> None:
        self._ticks.append(time.perf_counter())
        if self.rounds > 1 and self._enough(self):
            raise Enough

    def write(self, text: str) -> int:
        """A verbose estimator prints once a round, which is the one hook that they all have."""
        if getattr(self.model, "n_iter_", 0) > self.rounds:
            self.tick()
        return len(text)

    def run(self, model: Any, **fit_arguments: Any) -> "Stopwatch":
        self.model, self._start = model, time.perf_counter()
        with redirect_stdout(self), suppress(Enough):
            model.fit(*self._data, **fit_arguments)
            self.finished = True
        self._ticks = self._ticks or [time.perf_counter()]
        self._lab.last = Trial(row_count(self._data[0]), time.perf_counter() - self._start, model)
        return self

    def pace(self) -> Pace:
        first = self._ticks[0] - self._start
        gaps = [later - earlier for earlier, later in pairwise(self._ticks)] or [first]
        # One stall among a few rounds would be multiplied by all the rest.
        per_round = statistics.median(gaps)
        return Pace(max(first - per_round, 0) * self._scale, per_round * self._scale)


def two_point_pace(lab: Lab, parameter: str, rounds: float, growth: float = 1.0, **params: Any) -> Pace:
    """From a fit of one round and a fit of several, for estimators with no hook between rounds."""
    data = lab.sample(affordable_rows(lab, rounds, wanted=5))
    scale = (lab.rows / row_count(data[0])) ** growth
    one = lab.time(lab.variant(**params, **{parameter: 1}), *data).seconds
    pace, count = Pace(0, one * scale), 1
    while count < rounds:
        # Until a second point is known, the setup is counted with every round.
        room = (lab.spare(pace.seconds(rounds)) * scale - pace.setup) / pace.per_round
        # Rounds that are lost in the setup's noise tell nothing, so the allowance yields to that.
        clear = pace.per_round * count > pace.setup / 2 or lab.time_left() * scale < 2 * pace.seconds(
            8 * count
        )
        if count > 1 and room < 2 * count and clear:
            break
        room = room if clear else max(room, 4 * count)
        count = int(min(max(3, min(room, 8 * count)), max(rounds, 2)))
        several = lab.time(lab.variant(**params, **{parameter: count}), *data)
        ran = several.iterations if parameter == "max_iter" else count
        per_round = max((several.seconds - one) / max(ran - 1, 1), 0.05 * several.seconds / ran)
        pace = Pace(max(one - per_round, 0) * scale, per_round * scale)
        if ran < count:
            break
    return pace


def converging(lab: Lab, iteration_growth: float, restarts: int = 1, **params: Any) -> Iterator[Finding]:
    """Samples show how many iterations a solver needs; a few on more rows show what one costs."""
    limit = lab.model.max_iter
    ladder = Ladder(
        lab, 1 + iteration_growth, fewest=max(32, 2 * getattr(lab.model, "n_clusters", 0)), **params
    )
    for finding in ladder.climb(restarts, portion=0.5):
        yield finding.times(restarts)
    top = ladder.trials[-1]
    growth = power([(trial.rows, trial.iterations) for trial in ladder.trials[1:]], iteration_growth, 0.3)
    rounds = min(limit, top.iterations * (lab.rows / top.rows) ** max(growth, 0))
    if top.rows >= lab.rows:
        pace = Pace(0, top.seconds / rounds)
    else:
        lab.prior = restarts * ladder.seconds(lab.rows)
        pace = two_point_pace(lab, "max_iter", restarts * rounds, **params)
    capped = rounds >= limit
    finding = Finding(
        pace.seconds(rounds), "rounds" if capped else "converging", 1 + growth, pace.setup, rounds
    )
    yield finding.times(restarts).warned(*max_iter_warnings(limit, capped))
