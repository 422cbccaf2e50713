"""A search's candidates, and the Work that they add up to."""

import math
import statistics
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

from sklearn.model_selection import GridSearchCV, ParameterGrid, ParameterSampler

from fptc_tui.analysis import priors
from fptc_tui.analysis.tuning import winner_of
from fptc_tui.data.rows import scattered
from fptc_tui.data.shape import Shape
from fptc_tui.errors import InputError
from fptc_tui.instrument.events import label_of
from fptc_tui.predict.composites.folds import Folds, read_folds
from fptc_tui.predict.composites.structure import check_model
from fptc_tui.predict.core.estimators import unfitted, variant, workers
from fptc_tui.predict.core.machine import Machine
from fptc_tui.predict.core.pricing import seconds_of
from fptc_tui.predict.core.work import Part, Steps, Tasks, Tree, Work, predict_seconds, scaled_to

MAX_CANDIDATES = 10_000
_MOST_READ = 1000  # the rest are taken to be like these
_MOST_INVALID = 50  # in a row from the start, before the search is taken to have no other
_FOLD_SECONDS = 3e-3  # cloning, splitting and the metric


@dataclass(frozen=True)
class Candidate:
    params: dict[str, Any]
    model: Any  # None if the search will find it invalid, give it no score, and go on

    @property
    def label(self) -> str:
        return label_of(self.params)


@dataclass(frozen=True)
class Search:
    search: Any
    shape: Shape
    folds: Folds
    candidates: list[Candidate]
    unread: int

    @property
    def fold_rows(self) -> int:
        return max(2, round(self.shape.rows * self.folds.train_share))

    def _task(self, fit: Tree | None) -> Tree:
        """Return the Work of one candidate on one fold, scoring included."""
        if fit is None:
            return Work(_FOLD_SECONDS, growth=0)
        folds = self.folds
        scored = self.shape.rows * (folds.test_share + folds.train_share * self.search.return_train_score)
        scoring = Work(_FOLD_SECONDS + predict_seconds(fit, scored))
        return Steps((Part("fit", fit), Part("scoring", scoring, kind="prediction")))

    def work(self, fits: Sequence[Tree | None], machine: Machine, evidence: str) -> Steps:
        """Add up the search. `fits` are the candidates' own, on one fold's training rows."""
        tasks, count, spread = [self._task(fit) for fit in fits], self.folds.count, 0.0
        parts = [
            Part(each.label, task, count, kind="task")
            for each, task in zip(self.candidates, tasks, strict=True)
        ]
        if self.unread:
            costs = [seconds_of(task, machine) for task in tasks]
            mean = statistics.fmean(costs)
            typical, deviation = scaled_to(tasks, costs, mean), statistics.pstdev(costs) / mean
            parts.append(Part(f"{self.unread:,} more candidates", typical, count * self.unread, kind="task"))
            spread = (
                priors.Z90 * max(deviation, priors.CANDIDATES_DEVIATION / len(tasks)) / math.sqrt(len(tasks))
            )
        # Each worker copies its fold's rows.
        steps = [Part("", Tasks(tuple(parts), self.shape.bytes, workers(self.search)))]
        if self.search.refit:
            valid = [fit for fit in fits if fit]
            costs = [seconds_of(fit, machine) for fit in valid]
            winner = scaled_to(valid, costs, winner_of(costs).likely).grown(self.shape.rows / self.fold_rows)
            steps.append(Part("", Tasks((Part("refit", winner, kind="refit"),))))
        return Steps(tuple(steps), evidence=evidence, spread=spread)


def _allowed(count: int) -> int:
    if not 0 < count <= MAX_CANDIDATES:
        raise InputError(f"it has {count:,} candidates, and the limit is from 1 to {MAX_CANDIDATES:,}.")
    return count


def _settings(search: Any) -> tuple[int, Iterator[tuple[int, dict[str, Any]]]]:
    """Count the candidates, and give each with its place, in an order whose start stands for the whole."""
    if isinstance(search, GridSearchCV):
        grid = ParameterGrid(search.param_grid)
        count = _allowed(grid.__len__())  # `len` overflows
        return count, ((place, grid[place]) for place in scattered(count, count).tolist())
    # Its own draw if it has a seed; never the generator that the real search will use.
    seed = search.random_state if isinstance(search.random_state, int) else 0
    count = _allowed(len(ParameterSampler(search.param_distributions, search.n_iter)))
    return count, enumerate(ParameterSampler(search.param_distributions, count, random_state=seed))


def _candidates(search: Any, until: float) -> tuple[list[Candidate], int]:
    count, settings = _settings(search)
    base, read, refusals = unfitted(search.estimator), {}, []
    for place, params in islice(settings, _MOST_READ):
        model = variant(base, **params)
        try:
            check_model(model)
        except InputError as error:
            refusals.append(error)
            model = None
        read[place] = Candidate(params, model)
        if time.monotonic() > until and (len(refusals) < len(read) or len(read) >= _MOST_INVALID):
            break
    if len(refusals) == len(read) or (refusals and search.error_score == "raise"):
        raise refusals[0]
    return [read[place] for place in sorted(read)], count - len(read)


def read_search(search: Any, shape: Shape, groups: Any = None, until: float = math.inf) -> Search:
    """Read a search's folds, and its candidates until that time on `time.monotonic`."""
    try:
        return Search(
            search, shape, read_folds(search.cv, shape.rows, groups, until), *_candidates(search, until)
        )
    except (TypeError, ValueError, IndexError, OverflowError) as error:
        raise InputError(f"This search cannot be priced: {error}") from error
