"""A pipeline or a search with no time to be rehearsed: its formula, corrected by one probe of its heart."""

import time
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from msgspec import structs

from fptc_tui.analysis.constants import FITTED
from fptc_tui.predict.composites.outline import outline
from fptc_tui.predict.composites.structure import active_steps, is_pipeline, is_search
from fptc_tui.predict.core.estimators import variant
from fptc_tui.predict.core.pricing import seconds_of
from fptc_tui.predict.core.spec import FitSpec, measure
from fptc_tui.predict.core.work import Tree, predict_seconds
from fptc_tui.predict.probing.sampler import Sample
from fptc_tui.predict.probing.trials import Trials
from fptc_tui.predict.rehearsal.estimator_probe import probe_estimator

_FIRST_ROWS = 100
_TRANSFORMING_SHARE = 0.2  # of the time left
_READING_SHARE = 0.1
_SCORED_SHARE = 0.25  # of the rows that are fitted, as in five folds
_SEARCH_SHARE = 0.3  # of one fit


def can_sketch(model: Any) -> bool:
    return is_search(model) or is_pipeline(model)


def _transformed(trials: Trials, steps: list[tuple[str, Any]], sample: Sample) -> tuple[FitSpec, float]:
    """Return the last step on what the others make of a sample, and their seconds on all rows."""
    X, start = sample.X, time.perf_counter()
    for _, step in steps[:-1]:
        with trials.guarded(step := variant(step), replace(sample, X=X)):
            X = step.fit_transform(X, sample.y)
    seconds = (time.perf_counter() - start) * trials.rows / sample.rows
    return measure(steps[-1][1], X, sample.y), seconds


def _heart(trials: Trials, model: Any) -> tuple[Trials, float]:
    """Return trials of the final estimator, and the seconds of the steps before it."""
    share = _SEARCH_SHARE if is_search(trials.model) else 0
    steps = active_steps(model) if is_pipeline(model) else [("", model)]
    part, before = trials.smallest_that_works(_FIRST_ROWS, lambda sample: _transformed(trials, steps, sample))
    rows = trials.rows * min(_TRANSFORMING_SHARE * trials.budget.time_left(), 1) / max(before, 1e-9)
    if len(steps) == 1 or rows > 2 * part.shape.rows:
        part, before = _transformed(trials, steps, trials.sample(trials.rows if len(steps) == 1 else rows))
    return trials.of_part(part, share, trials.budget.floor, scored=bool(share)), before


def sketch(trials: Trials) -> Iterator[Tree]:
    model, machine = trials.model, trials.machine
    keywords = trials.sampler.beside_rows().fit_params if is_search(model) else {}
    until = time.monotonic() + min(_READING_SHARE * trials.budget.time_left(), 1)
    whole = outline(FitSpec(model, trials.shape, fit_params=keywords), machine, until)
    one = model.estimator if is_search(model) else model
    by_formula = seconds_of(outline(FitSpec(one, trials.shape), machine, until), machine)
    inner, before = _heart(trials, one)
    for work in probe_estimator(inner):
        work = work.grown(trials.rows / inner.rows)
        seconds = before + seconds_of(work, machine) + predict_seconds(work, _SCORED_SHARE * trials.rows)
        found = structs.replace(whole.times(seconds / by_formula), evidence="workflow")
        yield found.widened(work.spread).widened(max(FITTED.width[work.evidence], FITTED.width["ladder"]))
