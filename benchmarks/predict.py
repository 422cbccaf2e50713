"""Truth, our methods and the baselines, back to back for each fit. Run it again to carry on.

It needs a calibration of both models in the store: `fptc-tui calibrate --preset standard`.
"""

import argparse
import statistics
import sys
import time
from typing import Any

import msgspec
import numpy as np

from benchmarks import predict_score
from benchmarks.common import Results, dataset, timed_fit
from benchmarks.predict_cases import DATASETS_PER_SETTING, Case, other_cases, paper_cases
from fptc_store import Store
from fptc_tui.analysis.cost_model import Rates
from fptc_tui.measure.host import this_host
from fptc_tui.predict.estimators import measure_shape
from fptc_tui.predict.families import family_of
from fptc_tui.predict.forecast import Question, forecast
from fptc_tui.predict.lab import Lab
from fptc_tui.predict.shape_model import by_fptc, calibrated_rates

REPEAT_BELOW_SECONDS = 6
OTHERS_SECONDS = 0.8, 25  # a case is taken if its unfitted shape formula falls in this range


def baselines(case: Case, store: Store) -> dict[str, tuple[float, float]]:
    """Each one's predicted seconds, and its cost."""
    model, (X, y) = case.model(), dataset(case.dataset, case.form)
    shape = measure_shape(model, X, y)
    lab = Lab(model, X, y, shape, Rates(), 0, 0, 0)
    fewest = 2 * getattr(model, "n_clusters", 5)
    found = {}
    if case.group != "other":
        found["FPTC"] = by_fptc(model, shape, store, this_host()).seconds, 0.0
    tenth = lab.fit(max(shape.rows // 10, fewest))
    found["a tenth of the rows"] = tenth.seconds * shape.rows / tenth.rows, tenth.seconds
    if case.group == "forest":
        four = lab.fit(shape.rows, n_estimators=4).seconds
        found["4 trees"] = four * model.n_estimators / 4, four
    rungs = [lab.fit(max(shape.rows // part, fewest * 32 // part)) for part in (32, 16, 8)]
    if len({rung.rows for rung in rungs}) > 1:
        line = statistics.linear_regression(*np.log([(rung.rows, rung.seconds) for rung in rungs]).T)
        seconds = float(np.exp(line.intercept + line.slope * np.log(shape.rows)))
        found["power-law ladder"] = seconds, sum(rung.seconds for rung in rungs)
    return found


def probe(model: Any, X: Any, y: Any, store: Store) -> dict[str, Any]:
    start = time.perf_counter()
    found = forecast(Question(model, measure_shape(model, X, y), store, X, y, "probe"), start)
    return {**msgspec.to_builtins(found.finding, enc_hook=float), "cost": time.perf_counter() - start}


def measure(case: Case, store: Store, rates: Rates) -> dict[str, Any]:
    model, (X, y) = case.model(), dataset(case.dataset, case.form)
    shape, family = measure_shape(model, X, y), family_of(model)
    others = baselines(case, store)
    probed = probe(model, X, y, store)
    seconds, fitted = timed_fit(model, X, y)
    repeat = [timed_fit(model, X, y)[0]] if 0.7 < seconds < REPEAT_BELOW_SECONDS else []
    print(f"{case.key}: {seconds:.2f} s, probe {probed['seconds']:.2f} s", file=sys.stderr)
    return {
        "group": case.group,
        "dataset": case.dataset,
        "family": family.name,
        "density": shape.density,
        "truth": [seconds, *repeat],
        "iterations": int(np.max(getattr(fitted, "n_iter_", None) or 0))
        if family.rounds == "max_iter"
        else None,
        "probe": probed,
        "formula": family.cost(model, shape, rates),
        "baselines": others,
    }


def chosen_cases(groups: list[str]) -> list[Case]:
    cases = [case for group in ("forest", "logreg") if group in groups for case in paper_cases(group)]
    for candidates in other_cases() if "other" in groups else ():
        fitting = []
        for case in candidates:
            model = case.model()
            shape = measure_shape(model, *dataset(case.dataset, case.form))
            cubic = "GaussianProcess" in case.name and shape.rows > 7000
            if (
                OTHERS_SECONDS[0] < family_of(model).cost(model, shape, Rates()) < OTHERS_SECONDS[1]
                and not cubic
            ):
                fitting.append(case)
        cases += fitting[:DATASETS_PER_SETTING]
    return cases


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--store")
    parser.add_argument("--groups", nargs="*", default=["forest", "logreg", "other"])
    parser.add_argument("--again", metavar="TEXT", help="measure again the cases whose names hold this")
    parser.add_argument("--fit", action="store_true", help="write the constants, fitted on all datasets")
    arguments = parser.parse_args()
    store, results = Store(arguments.store), Results("predict")
    rates = calibrated_rates(store, this_host()) or sys.exit("Calibrate first, or name a calibrated --store.")
    for case in chosen_cases(arguments.groups):
        if case.key not in results.cases or (arguments.again is not None and arguments.again in case.key):
            results.add(case.key, **measure(case, store, rates))
    predict_score.report(list(results.cases.values()), arguments.fit)


if __name__ == "__main__":
    main()
