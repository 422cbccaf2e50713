"""The two methods that need no data: `model`, and the paper's `fptc`."""

import math
import time
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
from msgspec import structs

from fptc_store import Host, Store
from fptc_tui.analysis.cost_model import Rates, evidence, fit_rates, tree_seconds
from fptc_tui.analysis.formulas import FPTC_EPOCHS, fptc
from fptc_tui.analysis.slopes import slope_groups
from fptc_tui.data.shape import Shape
from fptc_tui.errors import InputError
from fptc_tui.predict.families import family_of, scikit_learn_class
from fptc_tui.predict.family import NANOSECOND
from fptc_tui.predict.finding import Finding
from fptc_tui.predict.workflows import active_steps, is_pipeline, is_search, read_search

_TRANSFORM_NANOSECONDS = 20


def calibrated_rates(store: Store, host: Host) -> Rates | None:
    runs = store.calibrations(host.fingerprint)
    latest = {run.model: run for run in reversed(runs)}.values()
    for chosen in (latest, runs):  # the latest may have only just begun
        if rates := fit_rates((run, store.timings(host.fingerprint, run.id)) for run in chosen):
            return rates
    return None


@cache
def spot_rates() -> Rates:
    """A stand-in for a calibration: one small tree, timed now."""
    from sklearn.tree import DecisionTreeClassifier

    random, shape = np.random.default_rng(0), Shape(1000, 8)
    X, y = random.normal(size=(int(0.63 * shape.rows), shape.features)), random.integers(2, size=630)
    times = []
    for _ in range(2):
        start = time.perf_counter()
        DecisionTreeClassifier(random_state=0).fit(X, y)
        times.append(time.perf_counter() - start)
    usual = Rates()
    pace = min(times) / tree_seconds(usual, shape, shape.features)
    return Rates(usual.tree_unit * pace, usual.tree_fixed * pace, usual.sag_unit * pace)


def by_shape(model: Any, shape: Shape, rates: Rates) -> Finding:
    if is_search(model):
        search = read_search(model, shape.rows)
        fold = replace(shape, rows=max(2, round(shape.rows * search.train_share)))
        fits = [by_shape(search.model(i), fold, rates) for i in range(len(search.candidates))]
        return search.with_copies(search.total(fits, shape.rows, rates.slowness, "model"), shape.bytes)
    if is_pipeline(model) and (steps := active_steps(model)):
        final = by_shape(steps[-1][1], shape, rates)
        transform = shape.stored * _TRANSFORM_NANOSECONDS * NANOSECOND * rates.slowness
        parts = (*((name, transform) for name, _ in steps[:-1]), (steps[-1][0], final.seconds))
        seconds = sum(seconds for _, seconds in parts)
        peak = (final.peak_bytes or 0) + shape.bytes * (len(steps) > 1)
        return structs.replace(
            final, seconds=seconds, kind="model", rounds=None, peak_bytes=peak, parts=parts
        )
    family = family_of(model)
    return Finding(
        family.seconds(model, shape, rates),
        evidence(family.name, shape),
        family.growth,
        rounds=getattr(model, "n_estimators", None),
        peak_bytes=family.memory(model, shape),
    )


def by_fptc(model: Any, shape: Shape, store: Store, host: Host) -> Finding:
    """ω · F, with the slope of the calibrated group that is nearest in width."""
    name = {"RandomForestClassifier": "forest", "LogisticRegression": "logreg"}.get(scikit_learn_class(model))
    if name is None:
        raise InputError("The paper's formula covers only logreg and forest. Use --method auto.")
    runs = (run for run in store.calibrations(host.fingerprint) if run.model == name)
    found = (slope_groups(run, store.timings(host.fingerprint, run.id)) for run in runs)
    groups = next(filter(None, ([group for group in each if group.median > 0] for each in found)), None)
    if groups is None:
        raise InputError(f"The fptc method needs a slope for {name}. Run `fptc-tui calibrate` first.")
    group = min(groups, key=lambda group: abs(math.log(group.features / shape.features)))
    count = model.n_estimators if name == "forest" else min(FPTC_EPOCHS, max(model.max_iter, 1))
    seconds = group.median * fptc(name, max(shape.rows, 2), shape.features, max(shape.classes, 2), count)
    guessed = (
        f"FPTC needs the iterations Q, which only the fit can tell; {count} was assumed. Use --method probe."
    )
    return Finding(
        seconds,
        "fptc",
        rounds=count,
        peak_bytes=family_of(model).memory(model, shape),
        warnings=(guessed,) if name == "logreg" else (),
    )
