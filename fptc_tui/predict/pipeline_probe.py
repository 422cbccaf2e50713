"""A pipeline: time its transformers on growing samples, then probe the last step on what they make."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from msgspec.structs import replace
from sklearn.base import clone

from fptc_tui.data.shape import shape_of
from fptc_tui.errors import InputError
from fptc_tui.measure.process import cause_of
from fptc_tui.predict.estimators import measure_shape
from fptc_tui.predict.families import family_of
from fptc_tui.predict.finding import Finding
from fptc_tui.predict.lab import Lab, row_count
from fptc_tui.predict.ladder import power
from fptc_tui.predict.probing import part_of
from fptc_tui.predict.shape_model import by_shape
from fptc_tui.predict.workflows import active_steps

_SHARE = 0.04
_FIRST_ROWS = 50


@dataclass(frozen=True)
class _Pass:
    """One run of the transformers on a sample."""

    X: Any
    y: Any
    seconds: list[float]

    @property
    def rows(self) -> int:
        return row_count(self.X)


def _transform(lab: Lab, steps: list[Any], rows: float) -> _Pass:
    """A sample too small for a step (for min_df, say) is tried again larger."""
    X, y = lab.sample(rows)
    seconds = []
    for step in map(clone, steps):
        start = time.perf_counter()
        try:
            X = step.fit_transform(X, y) if hasattr(step, "fit_transform") else step.fit(X, y).transform(X)
        except (ValueError, TypeError) as error:
            if rows >= lab.rows:
                raise InputError(f"This fit would fail: {cause_of(error)}") from error
            return _transform(lab, steps, 4 * rows)
        seconds.append(time.perf_counter() - start)
    return _Pass(X, y, seconds)


def _at_size(passes: list[_Pass], rows: float) -> list[float]:
    """Each step's seconds: a straight line through the last two passes, steeper if the step curves up."""
    last, found = passes[-1], []
    for i, seconds in enumerate(last.seconds):
        earlier = passes[-2] if len(passes) > 1 else None
        rise = (
            (seconds - earlier.seconds[i]) / max(last.rows - earlier.rows, 1)
            if earlier
            else seconds / last.rows
        )
        line = seconds + max(rise, 0.1 * seconds / last.rows) * (rows - last.rows)
        exponent = power([(one.rows, one.seconds[i]) for one in passes], 1.0, trust=0.8)
        found.append(seconds * (rows / last.rows) ** exponent if exponent > 1.2 and seconds > 0.01 else line)
    return found


def probe_pipeline(lab: Lab, probe: Callable[[Lab], Iterator[Finding]]) -> Iterator[Finding]:
    names, steps = zip(*active_steps(lab.model), strict=True)
    *transformers, final = steps
    share, lab.share = lab.share, lab.share or _SHARE
    passes = [_transform(lab, transformers, _transform(lab, transformers, _FIRST_ROWS).rows)]

    def whole(fit: Finding) -> Finding:
        last, before = passes[-1], _at_size(passes, lab.rows)
        fit, transforming = fit.grown(lab.rows / last.rows), sum(before)
        seconds = fit.seconds + transforming
        inner = [(f"{names[-1]}: {name}", part) for name, part in fit.parts] or [(names[-1], fit.seconds)]
        made = shape_of(last.X, 0).bytes * lab.rows / last.rows if transformers else 0
        return replace(
            fit,
            seconds=seconds,
            kind="workflow" if transformers else fit.kind,
            growth=(fit.growth * fit.seconds + transforming) / seconds,
            setup=fit.setup + transforming,
            doubt=fit.doubt * fit.seconds / seconds,
            peak_bytes=made + max(fit.peak_bytes or 0, made / 2),
            scoring=(
                fit.scoring[0] + sum(passes[0].seconds) / 2,
                fit.scoring[1] + 0.8 * transforming / lab.rows,
            ),
            parts=(*zip(names[:-1], before, strict=True), *inner),
        )

    while True:
        last = passes[-1]
        guess = whole(by_shape(final, measure_shape(final, last.X, last.y), lab.rates))
        if len(passes) > 1:
            yield replace(guess, kind="model")
        spare = 0.7 * lab.spare(guess.seconds)
        # All rows are worth stretching for, since the last step is then probed on the real thing.
        cheap = len(passes) > 1 and sum(_at_size(passes, lab.rows)) < min(1.5 * spare, lab.time_left() / 2)
        rows = lab.rows if cheap else last.rows * min(6, spare / max(sum(last.seconds), 1e-9))
        if last.rows >= lab.rows or (rows < 1.5 * last.rows and len(passes) > 1):
            break
        passes.append(_transform(lab, transformers, max(rows, 3 * last.rows) if len(passes) == 1 else rows))
    # On a sample, the last step may take as much as it would have on all rows.
    boost = (lab.rows / last.rows) ** family_of(final).growth
    inner_share = min(1.0, (share or min(_SHARE, family_of(final).share)) * boost)
    for fit in probe(part_of(lab, final, last.X, last.y, share=inner_share, floor=lab.floor / 2)):
        yield whole(fit)
