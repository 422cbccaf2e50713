"""The `fptc` method: the paper's formula, unchanged."""

import math
from typing import Any

from fptc_store import Host, Store
from fptc_tui.analysis.formulas import FPTC_EPOCHS, fptc
from fptc_tui.analysis.slopes import slope_groups
from fptc_tui.data.shape import Shape
from fptc_tui.errors import InputError
from fptc_tui.predict.core.estimators import scikit_learn_class
from fptc_tui.predict.core.work import Work
from fptc_tui.predict.families.registry import family_of
from fptc_tui.warning import CodedWarning


def by_fptc(model: Any, shape: Shape, store: Store, host: Host) -> Work:
    """Price it as ω · F, with the slope of the calibrated group that is nearest in width."""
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
    guessed = CodedWarning(
        "iterations-assumed",
        f"FPTC needs the iterations Q, which only the fit can tell; {count} was assumed. Use --method probe.",
    )
    work = Work(seconds, rounds=count, evidence="fptc", warnings=(guessed,) if name == "logreg" else ())
    return family_of(model).completed(work, model, shape)
