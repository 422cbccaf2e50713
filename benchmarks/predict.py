"""Truth, our methods and the baselines, back to back for each fit. Run it again to carry on.

It needs a calibration of both models in the store: `fptc-tui calibrate --preset standard`.
"""

import argparse
import statistics
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import asdict, replace
from typing import Any

import msgspec
import numpy as np
import psutil

from benchmarks import predict_score
from benchmarks.common import Results, dataset, print_table, tasks, timed_fit
from benchmarks.predict_cases import DATASETS_PER_SETTING, Case, other_cases, paper_cases
from fptc_store import Store
from fptc_tui.analysis.cost_model import Rates
from fptc_tui.measure.host import this_host
from fptc_tui.predict.estimators import measure_shape
from fptc_tui.predict.families import family_of
from fptc_tui.predict.forecast import Question, forecast
from fptc_tui.predict.lab import Lab
from fptc_tui.predict.shape_model import by_fptc, calibrated_rates
from fptc_tui.predict.spec import build_model
from fptc_tui.text import size

REPEAT_BELOW_SECONDS = 6
FOREST_PASSES = 3  # few forests take a second, and one pass would be mostly noise
TENFOLD_MODELS = "forest", "logreg"
OTHERS_SECONDS = 0.8, 25  # a case is taken if its unfitted shape formula falls in this range


def baselines(case: Case, store: Store) -> dict[str, tuple[float, float]]:
    """Each one's predicted seconds, and its cost."""
    model, (X, y) = case.model(), dataset(case.dataset, case.form)
    shape = measure_shape(model, X, y)
    lab = Lab(model, X, y, shape, Rates(), 0, 0, 0)
    found = {}
    if case.group != "other":
        found["FPTC"] = by_fptc(model, shape, store, this_host()).seconds, 0.0
        # F is linear in the features, so this is the data's own F with that group's slope.
        middle = by_fptc(model, replace(shape, features=2004), store, this_host()).seconds
        found["FPTC, slope from 2,004 features"] = middle * shape.features / 2004, 0.0
    tenth = lab.warm_up(shape.rows // 10)  # more rows, if the model refuses so few
    found["a tenth of the rows"] = tenth.seconds * shape.rows / tenth.rows, tenth.seconds
    if case.group == "forest":
        four = lab.fit(shape.rows, n_estimators=4).seconds
        found["4 trees"] = four * model.n_estimators / 4, four
    rungs = [lab.warm_up(shape.rows // part) for part in (32, 16, 8)]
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
        "shape": asdict(shape),
        "truth": [seconds, *repeat],
        "iterations": int(np.max(getattr(fitted, "n_iter_", None) or 0))
        if family.rounds == "max_iter"
        else None,
        "probe": probed,
        "fixed": (fixed := family.cost(model, shape, rates.fixed_only)),
        "formula": family.cost(model, shape, rates) - fixed,
        "baselines": others,
    }


def tenfold(model_name: str, store: Store) -> dict[str, Any]:
    """The dataset with the most rows, and ten times it, drawn again with a little noise."""
    X, y = max(map(dataset, tasks()), key=lambda data: len(data[1]))
    random, model, found = np.random.default_rng(0), build_model(model_name), []
    measured = [len(np.unique(column)) > 2 for column in X.T]  # one-hot columns stay as they are
    for copies in (1, 10):
        chosen = random.integers(len(y), size=copies * len(y))
        grown = X[chosen] + measured * random.normal(scale=0.1, size=(len(chosen), X.shape[1]))
        probed = probe(model, grown, y[chosen], store)
        truth = timed_fit(model, grown, y[chosen])[0]
        figures = f"{truth:.1f}", f"{probed['seconds']:.1f}", f"{probed['cost']:.2f}"
        sizes = grown.nbytes, probe_memory(model, grown, y[chosen], store)
        found.append([model_name, f"{len(chosen):,}", *figures, *map(size, sizes)])
    return {"group": "tenfold", "rows": found}


def probe_memory(model: Any, X: Any, y: Any, store: Store) -> int:
    """The most that the probe's process holds beside what it shares with ours."""
    peak = 0
    with ThreadPoolExecutor(1) as pool:
        probing = pool.submit(probe, model, X, y, store)
        while not probing.done():
            with suppress(psutil.Error):
                peak = max([peak, *(child.memory_full_info().uss for child in psutil.Process().children())])
            time.sleep(0.01)
    return peak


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
    parser.add_argument("--groups", nargs="*", default=["forest", "logreg", "other", "tenfold"])
    parser.add_argument("--again", metavar="TEXT", help="measure again the cases whose names hold this")
    parser.add_argument("--fit", action="store_true", help="write the constants, fitted on all datasets")
    arguments = parser.parse_args()
    store, results = Store(arguments.store), Results("predict")
    rates = calibrated_rates(store, this_host()) or sys.exit("Calibrate first, or name a calibrated --store.")

    def is_wanted(key: str) -> bool:
        return key not in results.cases or (arguments.again is not None and arguments.again in key)

    chosen = chosen_cases(arguments.groups)
    for number in range(FOREST_PASSES):
        for case in (case for case in chosen if number == 0 or case.group == "forest"):
            if is_wanted(key := f"{case.key}, pass {number + 1}"):
                results.add(key, **measure(case, store, rates))
    for name in TENFOLD_MODELS if "tenfold" in arguments.groups else ():
        if is_wanted(key := f"tenfold {name}"):
            results.add(key, **tenfold(name, store))
    cases = results.cases.values()
    predict_score.report([case for case in cases if case["group"] != "tenfold"], arguments.fit)
    print()
    print_table(
        ["model", "rows", "fit, s", "predicted, s", "probe, s", "data", "probe's memory"],
        [row for case in cases if case["group"] == "tenfold" for row in case["rows"]],
    )


if __name__ == "__main__":
    main()
