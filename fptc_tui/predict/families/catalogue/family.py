"""A family for each kind of cost."""

import math
from collections.abc import Iterator
from typing import Any

from msgspec.structs import replace

from fptc_tui.analysis import priors
from fptc_tui.analysis.cost_model import Rates
from fptc_tui.analysis.formulas import weight_vectors
from fptc_tui.data.shape import Shape
from fptc_tui.predict.core.work import Work
from fptc_tui.predict.families.catalogue.laws import KINDS, PASSES, PATH, Law, kind_of, law_of, pinned
from fptc_tui.predict.families.catalogue.shorter import (
    by_one_fold,
    folds_of,
    in_proportion,
    many_parts,
    narrowed,
)
from fptc_tui.predict.families.family import NANOSECOND, Family
from fptc_tui.predict.probing.converging import converging
from fptc_tui.predict.probing.ladder import Ladder
from fptc_tui.predict.probing.sampler import Sample
from fptc_tui.predict.probing.trials import FEWEST_ROWS, Trial, Trials

EAGER_SECONDS = 1.5
_WIDE_COLUMNS = 100
_ROWS_PER_COLUMN = 20  # with more, the rows' share of the work is the greater
_BATCHED_ROWS = 200  # on fewer, the stopping rule goes by epochs
_TRIAL_MEMORY = 0.25  # of what is free
_LONG_PASSES = {"passes": 1, "iterations": 10, "penalty path": 10}


def pair_bytes(model: Any, shape: Shape) -> float:
    """Find the size of its tables of all pairs of rows."""
    return law_of(model, shape).tables * 8 * shape.rows**2 if kind_of(model) else 0


def _is_wide(law: Law, shape: Shape) -> bool:
    return bool(law.wide) and shape.features > max(_WIDE_COLUMNS, shape.rows / _ROWS_PER_COLUMN)


def _cost(model: Any, shape: Shape, rates: Rates) -> float:
    law = law_of(model, shape)
    passes = _LONG_PASSES.get(law.kind, 2) * weight_vectors(shape.classes)
    by_rows = (40 * passes * shape.stored + 2000 * shape.rows) * max(shape.rows / 100, 1) ** max(
        law.growth - 1, 0
    )
    by_columns = bool(law.wide) * 0.1 * shape.rows * shape.features * min(shape.rows, shape.features)
    return (2e6 + by_rows + by_columns) * NANOSECOND * rates.slowness


def _memory(model: Any, shape: Shape) -> float:
    squares = bool(law_of(model, shape).wide) * 16 * min(shape.rows, shape.features) ** 2
    return shape.bytes + 100 * shape.rows + squares + pair_bytes(model, shape)


def _most_rows(trials: Trials, law: Law) -> float:
    return math.sqrt(_TRIAL_MEMORY * trials.machine.free_bytes / (8 * law.tables)) if law.tables else math.inf


def _by_ladder(trials: Trials, law: Law) -> Iterator[Work]:
    shape, params = trials.shape, pinned(trials.model, trials.shape)
    wide, folds = _is_wide(law, shape), folds_of(trials) if law.kind == PATH else 1

    parts = many_parts(trials.model, shape)
    counts = parts | ({"batch_size": trials.model.batch_size} if law.by_batches else {})

    def run(sample: Sample) -> Trial:
        sample = narrowed(sample, shape) if wide else sample
        if folds > 1:
            return by_one_fold(trials, sample, folds)
        return trials.time(trials.variant(**params, **in_proportion(counts, sample, shape)), sample)

    # With few rows for each column, the path's small penalties are a far harder problem than the whole.
    fewest = min(5 * shape.features, shape.rows / 4) if law.kind == PATH and not wide else 0
    fewest = min(_BATCHED_ROWS, shape.rows / 4) if law.by_batches else fewest
    if wide:
        power, doubt = law.wide, priors.WIDE_GROWTH_DOUBT
    else:
        power, doubt = priors.COMPONENTS_GROWTH if parts else (law.growth, law.doubt)
    ladder = Ladder(trials, power, doubt, max(fewest, FEWEST_ROWS), _most_rows(trials, law), run)
    for work in ladder.climb():
        trials.last_scale = (shape.rows / ladder.rungs[-1].rows) ** law.using
        evidence = work.evidence if work.evidence == "measured" and folds == 1 else law.kind
        work = replace(
            work, evidence=evidence, peak_bytes=ladder.peak_bytes(2 if wide or parts or law.tables else 1)
        )
        # More rows alone would not make more columns or components.
        work = replace(work, growth=law.growth, fixed=0.0) if wide or counts else work
        yield replace(work, memory_known=not law.by_radius)
    if law.by_radius:
        yield ladder.with_measured_memory(work)


def _probe(trials: Trials) -> Iterator[Work]:
    model, law = trials.model, law_of(trials.model, trials.shape)
    trials.budget.eager = EAGER_SECONDS
    if not (law.iterations and model.max_iter):
        yield from _by_ladder(trials, law)
        return
    params = {"n_init": 1} if isinstance(getattr(model, "n_init", None), int) else {}
    restarts = model.n_init if params else 1
    for work in converging(trials, law.iterations, restarts, _most_rows(trials, law), **params):
        trials.last_scale = (trials.rows / trials.last.rows) ** law.using if trials.last else 1
        yield work


class _Kind(Family):
    def by_shape(self, model: Any, shape: Shape, rates: Rates) -> Work:
        """Price it by the one formula that stands for many estimators."""
        return replace(
            super().by_shape(model, shape, rates), evidence="guess", growth=law_of(model, shape).growth
        )


def _family(kind: str) -> Family:
    def covers(model: Any) -> bool:
        return kind_of(model) == kind

    return _Kind(
        kind, covers, _cost, _memory, _probe, share=0.1, threaded=True, seldom_threaded=kind == PASSES
    )


CATALOGUE = tuple(map(_family, KINDS))
