"""Real fits, our answers and the baselines, back to back for each case. Run it again to carry on.

It needs a calibration of both models in the store: `fptc-tui calibrate --preset standard`.
"""

import argparse
import sys
import time
from collections.abc import Callable
from contextlib import nullcontext, suppress
from typing import Any
from unittest import mock

import msgspec
from sklearn.dummy import DummyRegressor

from benchmarks import predict_score, predict_tables
from benchmarks.common import Results, show, timed_fit
from benchmarks.earlier import earlier_estimate
from benchmarks.predict_cases import CASES, Case
from fptc_store import Store
from fptc_tui import estimate
from fptc_tui.measure.host import this_host
from fptc_tui.predict.core.estimators import variant
from fptc_tui.predict.core.spec import measure
from fptc_tui.predict.methods import choice
from fptc_tui.predict.methods.shape import calibrated_rates
from fptc_tui.predict.probing.sampler import Sampler

REPEATS = 3
SHORT_SECONDS = 20  # a fit below this is timed three times
_CHEAP_SECONDS = 8  # and predicted three times, unless predicting takes longer than this
_ENDLESS_BUDGET = 5
Asker = Callable[..., dict[str, Any]]


def baselines(case: Case, model: Any, X: Any, y: Any, store: Store) -> dict[str, dict[str, float]]:
    found, part = {}, Sampler(measure(model, X, y, case.fit_params)).smaller(len(y) // 10)
    tenth = timed_fit(model, part.X, part.y, **part.fit_params)
    found["a tenth of the rows"] = {"seconds": tenth * len(y) / part.shape.rows, "cost": tenth}
    if case.group == "forests":
        four = timed_fit(variant(model, n_estimators=4), X, y)
        found["4 trees"] = {"seconds": four * model.n_estimators / 4, "cost": four}
    with suppress(ValueError):  # it covers only the paper's two models
        if case.group in ("forests", "sag"):
            found["FPTC"] = {"seconds": estimate(model, X, y, method="fptc", store=store.path).seconds}
    return found


def probe(*arguments: Any, **options: Any) -> dict[str, Any]:
    """The Work behind the answer is kept, so that it can be priced again with held-out constants."""
    by_probe, found = choice.by_probe, []

    def recorded(*arguments: Any) -> Any:
        found.append(by_probe(*arguments))
        return found[-1]

    with mock.patch.object(choice, "by_probe", recorded):
        start = time.perf_counter()
        estimate(*arguments, **options)
        cost = time.perf_counter() - start
    return {"work": msgspec.json.decode(msgspec.json.encode(found[0], enc_hook=float)), "cost": cost}


def run(case: Case, store: Store, earlier: Asker | None, turn: int) -> dict[str, Any]:
    model, (X, y) = case.model(), case.data()
    options = {"method": "probe", "budget": None if case.ends else _ENDLESS_BUDGET}
    options |= {"fit_params": case.fit_params} if case.fit_params else {}
    askers = [("probes", probe), *[("earlier", earlier)] * bool(earlier)]
    found: dict[str, Any] = {
        "group": case.group,
        "dataset": case.dataset,
        "truth": [],
        "probes": [],
        "earlier": [],
    }
    found["baselines"] = baselines(case, model, X, y, store) if case.ends else {}
    for repeat in range(REPEATS):
        if not repeat or all(found[name][0].get("cost", 0) < _CHEAP_SECONDS for name, _ in askers):
            for name, ask in askers[:: (-1) ** (turn + repeat)]:  # neither is always nearer to the fit
                found[name].append(ask(model, X, y, **options))
        if case.ends:
            found["truth"].append(timed_fit(model, X, y, **case.fit_params))
        if not case.ends or found["truth"][0] >= SHORT_SECONDS:
            break
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--store")
    parser.add_argument("--against", metavar="COMMIT", help="also ask this commit's code, in the same run")
    parser.add_argument("--again", metavar="TEXT", help="measure again the cases whose names hold this")
    parser.add_argument("--fit", action="store_true", help="write the constants, fitted on all datasets")
    arguments = parser.parse_args()
    store, results = Store(arguments.store), Results("predict")
    if not calibrated_rates(store, this_host()):
        sys.exit("Calibrate first, or name a calibrated --store.")
    with earlier_estimate(arguments.against) if arguments.against else nullcontext() as earlier:
        for ask in filter(None, (estimate, earlier)):  # `benchmarks.overhead` measures first calls
            ask(DummyRegressor(), [[0], [1]], [0, 1])
        for turn, case in enumerate(CASES):
            if results.lacks(case.key, arguments.again):
                found = run(case, store, earlier, turn)
                results.add(case.key, **found, commit=arguments.against, host=this_host().parts)
                print(
                    case.key, [round(seconds, 2) for seconds in found["truth"]], file=sys.stderr, flush=True
                )
    predict_score.score(results, store, arguments.fit)
    show("\n".join(predict_tables.tables().values()))


if __name__ == "__main__":
    main()
