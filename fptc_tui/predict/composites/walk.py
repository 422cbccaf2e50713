"""The probe of any model: down through its pipelines and searches, to each estimator's family."""

import time
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from msgspec.structs import replace

from fptc_tui.predict.composites.outline import outline
from fptc_tui.predict.composites.pipeline import probe_pipeline
from fptc_tui.predict.composites.search import probe_search
from fptc_tui.predict.composites.structure import is_pipeline, is_search
from fptc_tui.predict.core.pricing import price, seconds_of
from fptc_tui.predict.core.spec import FitSpec
from fptc_tui.predict.core.work import Tree, Work
from fptc_tui.predict.families.fallback import GENERAL
from fptc_tui.predict.families.family import Family
from fptc_tui.predict.families.registry import family_of
from fptc_tui.predict.probing.trials import Trials

_SCORED_ROWS = 300
_SHORT_FIT_SECONDS = 0.4


def _certain(tree: Tree) -> Tree:
    tree = replace(tree, evidence="measured", spread=0.0, complete=True)
    if isinstance(tree, Work):
        return replace(tree, worst=0.0)
    return replace(tree, parts=tuple(replace(part, work=_certain(part.work)) for part in tree.parts))


def run_whole(trials: Trials, before: Tree) -> Tree:
    """The real fit's time, shared out as `before` has it."""
    trials.last_scale = 1
    return _certain(before.times(trials.fit(trials.rows).seconds / seconds_of(before, trials.machine)))


def _predict_seconds(model: Any, X: Any) -> float:
    """The best of a few calls, where they are short enough for one stall to swamp them."""
    times: list[float] = []
    while len(times) < 3 and sum(times) < 0.02:
        start = time.perf_counter()
        model.predict(X)
        times.append(time.perf_counter() - start)
    return min(times)


def _predicting(trials: Trials, work: Work) -> tuple[float, float]:
    """Of the last trial's model, scaled to the final one. Some estimators cannot predict."""
    with suppress(AttributeError, ValueError):
        if trials.last:
            samples = [trials.sampler.sample(rows) for rows in (2, _SCORED_ROWS)]
            times = [trials.last_scale * _predict_seconds(trials.last.model, each.X) for each in samples]
            # A call's own cost grows with the trees of an ensemble, and with nothing else.
            call = min(times) / (1 if work.rounds else trials.last_scale)
            return call, max(times[1] - times[0], 0) / samples[1].rows
    return 0.0, 0.0


def _probe_family(trials: Trials, family: Family) -> Iterator[Tree]:
    model, shape, budget = trials.model, trials.shape, trials.budget
    budget.share = budget.share or family.share
    trials.prior = seconds_of(outline(FitSpec(model, shape), trials.machine), trials.machine)
    work: Any = None
    for found in family.probe(trials):
        yield (work := family.completed(found, model, shape))
    seconds = seconds_of(work, trials.machine)
    if work.evidence != "measured" and seconds < budget.spare(seconds):
        yield (work := run_whole(trials, work))
    if trials.scored:
        yield replace(work, predicting=_predicting(trials, work))


def _probe_estimator(trials: Trials) -> Iterator[Tree]:
    family = family_of(trials.model)
    try:
        yield from _probe_family(trials, family)
    except (OSError, MemoryError):
        raise
    except Exception:
        if family is GENERAL or trials.guard:
            raise
        # A family changes parameters and hooks into the fit. The general method does neither.
        yield from _probe_family(trials.afresh(), GENERAL)


def _probe(trials: Trials) -> Iterator[Tree]:
    if is_search(trials.model):
        return probe_search(trials, _probe)
    # With metadata routing, only the pipeline knows which step a keyword is for.
    if is_pipeline(trials.model) and all("__" in key for key in trials.sampler.sample(1).fit_params):
        return probe_pipeline(trials, _probe)
    return _probe_estimator(trials)


def probe_or_run(trials: Trials) -> Iterator[Tree]:
    """Ever better Work. A fit that is surely short is simply run."""
    for work in _probe(trials):
        yield work
    guess = price(work, trials.machine)
    short = guess.seconds < min(_SHORT_FIT_SECONDS, trials.budget.time_left())
    # An unknown estimator's curve may still turn steep.
    if short and guess.high < 3 * _SHORT_FIT_SECONDS and work.evidence not in ("measured", "general"):
        yield run_whole(trials, work)
