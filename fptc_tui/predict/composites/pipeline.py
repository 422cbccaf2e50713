"""A pipeline: time its transformers on growing samples, then probe the last step on what they make."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from msgspec import structs

from fptc_tui.predict.composites.outline import outline
from fptc_tui.predict.composites.structure import active_steps, innermost
from fptc_tui.predict.core.estimators import variant
from fptc_tui.predict.core.pricing import seconds_of
from fptc_tui.predict.core.spec import FitSpec, measure
from fptc_tui.predict.core.work import Part, Steps, Tree, Work
from fptc_tui.predict.families.registry import family_of, has_formula
from fptc_tui.predict.probing.ladder import power
from fptc_tui.predict.probing.sampler import Sample
from fptc_tui.predict.probing.trials import Trials

_SHARE = 0.04
_FIRST_ROWS = 50
_UNPROBED_SPREAD = 1.5  # of a last step that is known only by its shape so far


@dataclass(frozen=True)
class _Pass:
    """One run of the transformers on a sample."""

    made: FitSpec  # the last step, on what they made
    seconds: list[float]

    @property
    def rows(self) -> int:
        return self.made.shape.rows


def _keywords(sample: Sample, step: str) -> dict[str, Any]:
    prefix = f"{step}__"
    return {
        key.removeprefix(prefix): value for key, value in sample.fit_params.items() if key.startswith(prefix)
    }


def _run(trials: Trials, sample: Sample) -> _Pass:
    *transformers, (last, final) = active_steps(trials.model)
    X, y, seconds = sample.X, sample.y, []
    for name, step in transformers:
        step, keywords = variant(step), _keywords(sample, name)
        with trials.guarded(step, replace(sample, X=X)):
            start = time.perf_counter()
            if hasattr(step, "fit_transform"):
                X = step.fit_transform(X, y, **keywords)
            else:
                X = step.fit(X, y, **keywords).transform(X)
            seconds.append(time.perf_counter() - start)
    return _Pass(measure(final, X, y, _keywords(sample, last)), seconds)


def _transform(trials: Trials, rows: float) -> _Pass:
    return trials.smallest_that_works(rows, lambda sample: _run(trials, sample))


def _at_size(passes: list[_Pass], rows: float) -> list[float]:
    """Each step's seconds: a straight line through the last two passes, steeper if the step curves up."""
    last, found = passes[-1], []
    earlier = passes[-2] if len(passes) > 1 else None
    for i, seconds in enumerate(last.seconds):
        rise = (
            (seconds - earlier.seconds[i]) / max(last.rows - earlier.rows, 1)
            if earlier
            else seconds / last.rows
        )
        line = seconds + max(rise, 0.1 * seconds / last.rows) * (rows - last.rows)
        exponent = power([(one.rows, one.seconds[i]) for one in passes], 1.0, trust=0.8)
        found.append(seconds * (rows / last.rows) ** exponent if exponent > 1.2 and seconds > 0.01 else line)
    return found


def _whole(trials: Trials, passes: list[_Pass], fit: Tree) -> Steps:
    """`fit` is the last step's, on the rows of the last pass."""
    *names, final = (name for name, _ in active_steps(trials.model))
    ratio = trials.rows / passes[-1].rows
    made = passes[-1].made.shape.bytes * ratio * bool(names)
    transforms = (
        Work(seconds, peak_bytes=made / 2, predicting=(first / 2, 0.8 * seconds / trials.rows))
        for seconds, first in zip(_at_size(passes, trials.rows), passes[0].seconds, strict=True)
    )
    parts = (*map(Part, names, transforms), Part(final, fit.grown(ratio)))
    return Steps(parts, made, evidence="workflow" if names else fit.evidence)


def probe_pipeline(trials: Trials, probe: Callable[[Trials], Iterator[Tree]]) -> Iterator[Tree]:
    budget, machine = trials.budget, trials.machine
    share, budget.share = budget.share, budget.share or _SHARE
    passes = [_transform(trials, _transform(trials, _FIRST_ROWS).rows)]
    while True:
        last = passes[-1]
        unprobed = outline(last.made, machine, until=0).widened(_UNPROBED_SPREAD)
        guess = _whole(
            trials, passes, structs.replace(unprobed, complete=has_formula(innermost(trials.model)))
        )
        if len(passes) > 1:
            yield guess
        spare = 0.7 * budget.spare(seconds_of(guess, machine))
        # All rows are worth stretching for, since the last step is then probed on the real thing.
        cheap = len(passes) > 1 and sum(_at_size(passes, trials.rows)) < min(
            1.5 * spare, budget.time_left() / 2
        )
        rows = trials.rows if cheap else last.rows * min(6, spare / max(sum(last.seconds), 1e-9))
        if last.rows >= trials.rows or (rows < 1.5 * last.rows and len(passes) > 1):
            break
        passes.append(_transform(trials, max(rows, 3 * last.rows) if len(passes) == 1 else rows))
    # On a sample, the last step may take as much as it would have on all rows.
    family = family_of(last.made.model)
    inner_share = min(1.0, (share or min(_SHARE, family.share)) * (trials.rows / last.rows) ** family.growth)
    for fit in probe(trials.of_part(last.made, inner_share, budget.floor / 2, trials.scored)):
        yield _whole(trials, passes, fit)
