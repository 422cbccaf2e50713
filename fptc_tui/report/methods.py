"""What each of our methods predicts for an evaluated dataset."""

import math

from fptc_tui.analysis.cost_model import TYPICAL_EPOCHS, Rates, study_seconds
from fptc_tui.analysis.formulas import FPTC_EPOCHS, fptc
from fptc_tui.data.shape import Shape
from fptc_tui.report.study import EvaluationResult

METHOD_TITLES = {
    "probe": "by probe",
    "model": "by model",
    "fptc": "by fptc",
    "model_true_q": "model, true Q",
    "fptc_true_q": "fptc, true Q",
}


def method_predictions(result: EvaluationResult, rates: Rates | None) -> dict[str, float | None]:
    """Return each method's prediction."""
    # A forest's trees are known beforehand, so it has no hindsight variants.
    run, data, count = result.run, result.run.dataset, result.count
    found: dict[str, float | None] = dict.fromkeys(METHOD_TITLES)
    if run.probe and run.probe.method == "probe":
        found["probe"] = run.probe.seconds
    if count is None:
        return found
    iterative = run.model == "logreg"
    if result.groups:
        slope = min(result.groups, key=lambda group: abs(math.log(group.features / data.features))).median
        each = slope * fptc(run.model, data.rows, data.features, data.classes, 1)
        found["fptc"] = each * (FPTC_EPOCHS if iterative else count)
        found["fptc_true_q"] = each * count if iterative else None
    if rates:
        shape = Shape(data.rows, data.features, data.classes, data.density, data.sparse, variety=data.variety)
        each = study_seconds(rates, run.model, shape, 1)
        found["model"] = each * (TYPICAL_EPOCHS if iterative else count)
        found["model_true_q"] = each * count if iterative else None
    return found
