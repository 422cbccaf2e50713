"""The probe of one estimator, by its family."""

import time
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, TypeVar

from msgspec.structs import replace

from fptc_tui import log
from fptc_tui.data.rows import library_of, row_count
from fptc_tui.predict.composites.outline import outline
from fptc_tui.predict.core.pricing import seconds_of
from fptc_tui.predict.core.sharing import busy, speed
from fptc_tui.predict.core.spec import FitSpec
from fptc_tui.predict.core.work import Tree, Work
from fptc_tui.predict.families.fallback import GENERAL
from fptc_tui.predict.families.family import Family
from fptc_tui.predict.families.registry import family_of
from fptc_tui.predict.probing.trials import Trials
from fptc_tui.predict.rehearsal.leaves import stand_ins
from fptc_tui.warning import DOUBTS, code_of

_SCORED_ROWS = 300, 3000, 30_000
_CLEAR_SECONDS = 0.003
_STALL_SECONDS = 0.04
_SMALL_TREE = 0.3  # of a real tree's time to predict, that one grown on a few rows takes
Found = TypeVar("Found", bound=Tree)


def certain(tree: Any) -> Any:
    warnings = tuple(warning for warning in tree.warnings if code_of(warning) not in DOUBTS)
    tree = replace(tree, evidence="measured", spread=0.0, complete=True, warnings=warnings)
    if isinstance(tree, Work):
        return replace(tree, worst=0.0, ceiling=0.0, least=1.0)
    return replace(tree, parts=tuple(replace(part, work=certain(part.work)) for part in tree.parts))


def run_whole(trials: Trials, before: Found) -> Found:
    """Run the real fit, and share out its time as `before` has it."""
    trials.last_scale = 1
    return certain(before.times(trials.fit(trials.rows).seconds / seconds_of(before, trials.machine)))


def _predict_seconds(model: Any, X: Any) -> float:
    """Time the best of a few calls, where they are short enough for one stall to swamp them."""
    predict, times = getattr(model, "predict", None) or model.score_samples, [0.0]
    while len(times) < 4 and sum(times) < _STALL_SECONDS:
        start = time.perf_counter()
        predict(X)
        times.append(time.perf_counter() - start)
    return min(times[1:])


def predicting(trials: Trials, work: Work) -> tuple[float, float]:
    """Time the last trial's predictions, scaled to the final model and one thread, if it can predict."""
    if not trials.last:
        return 0.0, 0.0
    model, scale, least = trials.last.model, trials.last_scale, None
    if hasattr(model, "estimators_") and getattr(model, "n_jobs", None):
        model.n_jobs = 1  # joblib's wait for its threads would swamp a few trees
    with suppress(AttributeError, ValueError):
        # Checking and converting X does not grow with the trees, so a model with hardly any shows its cost.
        if work.rounds and 1 < scale < work.rounds:
            changes = stand_ins.cheapened(trials.model, rounds=1)
            least = trials.fit(stand_ins.ROWS, **changes).model
            scale = (work.rounds - _SMALL_TREE) / (work.rounds / scale - _SMALL_TREE)

        def seconds(rows: int) -> tuple[int, float, float]:
            X = trials.sampler.sample(rows).X
            # A model may predict far more rows than it was fitted on, but a Pool cannot repeat its own.
            if row_count(X) < rows and library_of(X) != "catboost":
                X = stand_ins.stretched(X, rows)
            taken = _predict_seconds(model, X)
            base = min(_predict_seconds(least, X), taken) if least else 0
            return row_count(X), taken - base, base + (taken - base) * scale

        few = seconds(2)
        for rows in _SCORED_ROWS:
            if (many := seconds(rows))[1] - few[1] > _CLEAR_SECONDS:
                break
        # A call's own cost grows with the trees of an ensemble, and with nothing else.
        per_row = max(many[2] - few[2], 0) / max(many[0] - few[0], 1)
        threads = 1 if work.in_waves else busy(work, trials.machine.cores)
        return few[2 if work.rounds else 1], per_row * speed(work, threads)
    return 0.0, 0.0


def _probe_family(trials: Trials, family: Family) -> Iterator[Work]:
    model, shape, budget = trials.model, trials.shape, trials.budget
    if not budget.share:
        budget.share, budget.alone = family.share, True
    trials.prior = seconds_of(outline(FitSpec(model, shape), trials.machine), trials.machine)
    work: Any = None
    for found in family.probe(trials):
        yield (work := family.on_one_worker(family.completed(found, model, shape), model, trials))
    seconds = seconds_of(work, trials.machine)
    if work.evidence != "measured" and work.complete and seconds < budget.spare(seconds):
        yield (work := run_whole(trials, work))
    if trials.scored:
        yield replace(work, predicting=predicting(trials, work))


def probe_estimator(trials: Trials) -> Iterator[Work]:
    family = family_of(trials.model)
    try:
        yield from _probe_family(trials, family)
    except (OSError, MemoryError):
        raise
    except Exception as error:
        if family is GENERAL or trials.guard:
            raise
        log.fault("a family's probe", error)
        # A family changes parameters and hooks into the fit. The general method does neither.
        yield from _probe_family(trials.afresh(), GENERAL)
