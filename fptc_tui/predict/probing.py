"""The probe of one estimator, and the bench for a part of a larger one."""

import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

from msgspec import structs

from fptc_tui.predict.estimators import measure_shape
from fptc_tui.predict.families import family_of
from fptc_tui.predict.finding import Finding
from fptc_tui.predict.lab import Lab, row_count
from fptc_tui.predict.shape_model import by_shape

_SCORED_ROWS = 300


def measured(lab: Lab, before: Finding) -> Finding:
    """Run the whole fit."""
    seconds = lab.fit(lab.rows).seconds
    return structs.replace(
        before.times(seconds / before.seconds), kind="measured", doubt=0, worst=0, trial_scale=1
    )


def _predict_seconds(model: Any, X: Any) -> float:
    """The best of a few calls, where they are short enough for one stall to swamp them."""
    times: list[float] = []
    while len(times) < 3 and sum(times) < 0.02:
        start = time.perf_counter()
        model.predict(X)
        times.append(time.perf_counter() - start)
    return min(times)


def _scoring(lab: Lab, finding: Finding) -> tuple[float, float]:
    """Of the last trial's model, scaled to the final one. Some estimators cannot predict."""
    with suppress(AttributeError, ValueError):
        assert lab.last
        samples = [replace(lab, y=None).sample(rows)[0] for rows in (2, _SCORED_ROWS)]
        times = [finding.trial_scale * _predict_seconds(lab.last.model, X) for X in samples]
        # A call's own cost grows with the trees of an ensemble, and with nothing else.
        call = min(times) / (1 if finding.rounds else finding.trial_scale)
        return call, max(times[1] - times[0], 0) / row_count(samples[1])
    return 0.0, 0.0


def probe_estimator(lab: Lab) -> Iterator[Finding]:
    family = family_of(lab.model)
    lab.share = lab.share or family.share
    for finding in family.probe(lab):
        if finding.peak_bytes is None:
            finding = structs.replace(finding, peak_bytes=family.memory(lab.model, lab.shape))
        yield finding
    if finding.kind != "measured" and finding.seconds < lab.spare(finding.seconds):
        finding = measured(lab, finding)
    yield structs.replace(finding, scoring=_scoring(lab, finding)) if lab.scored else finding


def part_of(lab: Lab, model: Any, X: Any, y: Any, **changes: Any) -> Lab:
    """A bench with its own allowance, under the same hard limit."""
    shape = measure_shape(model, X, y)
    prior = by_shape(model, shape, lab.rates).seconds
    fresh: dict[str, Any] = {"start": 0.0, "warming": 0.0, "last": None, "share": 0.0, **changes}
    return replace(lab, model=model, X=X, y=y, shape=shape, prior=prior, **fresh)
