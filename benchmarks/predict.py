"""Real fits, our answers and the baselines, back to back for each case. Run it again to carry on.

It needs a calibration of both models in the store: `fptc-tui calibrate --preset quick`.
"""

import argparse
import json
import multiprocessing
import sys
import time
from collections.abc import Callable
from contextlib import nullcontext, suppress
from typing import Any
from unittest import mock

import msgspec
from sklearn.dummy import DummyRegressor

from benchmarks import predict_score, predict_tables
from benchmarks.cases import UNKNOWN, Case
from benchmarks.common import Results, show, timed_fit
from benchmarks.earlier import earlier_estimate
from benchmarks.kinds import kinds
from benchmarks.predict_cases import CASES
from fptc_store import Store
from fptc_tui import estimate
from fptc_tui.measure.host import this_host
from fptc_tui.measure.memory import PeakMeter, release_free_memory
from fptc_tui.predict.core.basis import as_builtin
from fptc_tui.predict.core.estimators import variant
from fptc_tui.predict.core.spec import FitSpec, measure
from fptc_tui.predict.families.boosters.settings import BoosterSettings
from fptc_tui.predict.methods import choice
from fptc_tui.predict.methods.shape import calibrated_rates
from fptc_tui.predict.probing.sampler import Sampler
from fptc_tui.predict.worker.client import preload

REPEATS = 2
SHORT_SECONDS = 10  # a fit below this is repeated
_ONCE = "catalogue", UNKNOWN  # they have many cases instead
_ENDLESS_BUDGET = 5
Asker = Callable[..., dict[str, Any]]


def baselines(case: Case, spec: FitSpec, store: Store) -> dict[str, dict[str, float]]:
    model, X, y, found = spec.model, spec.X, spec.y, {}

    def scaled(seconds: float, factor: float) -> dict[str, float]:
        return {"seconds": seconds * factor, "cost": seconds}

    with suppress(ValueError):  # too few rows for it
        part = Sampler(spec).smaller(spec.shape.rows // 10)
        tenth = timed_fit(model, part.X, part.y, **part.fit_params)
        found["a tenth of the rows"] = scaled(tenth, spec.shape.rows / part.shape.rows)
    if case.group == "forests":
        found["4 trees"] = scaled(timed_fit(variant(model, n_estimators=4), X, y), model.n_estimators / 4)
    if case.group == "boosters":
        settings = BoosterSettings.of(model)
        ten = timed_fit(variant(model, **{settings.name("rounds"): 10}), X, y, **spec.fit_params)
        found["10 rounds"] = scaled(ten, settings.rounds / 10)
    with suppress(ValueError):  # it covers only the paper's two models
        if case.group in ("forests", "logistic regression"):
            found["FPTC"] = {"seconds": estimate(model, X, y, method="fptc", store=store.path).seconds}
    return found


def metered_fit(model: Any, X: Any, y: Any, keywords: dict[str, Any]) -> tuple[float, int]:
    release_free_memory()
    meter = PeakMeter()
    return timed_fit(model, X, y, **keywords), meter.peak()


def real_fit(spec: FitSpec) -> tuple[float, int]:
    """Its seconds and its peak. CatBoost's allocator keeps what it has had, so it gets a new process."""
    arguments = spec.model, spec.X, spec.y, spec.fit_params
    if "CatBoost" not in type(spec.model).__name__:
        return metered_fit(*arguments)
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(metered_fit, arguments)


def _without_paths(fields: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in fields.items() if key != "place"}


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
    work = json.loads(msgspec.json.encode(found[0], enc_hook=as_builtin), object_hook=_without_paths)
    return {"work": work, "cost": cost}


def run(case: Case, store: Store, earlier: Asker | None, turn: int) -> dict[str, Any]:
    spec = measure(*case.arguments())
    options = {"method": "probe", "budget": None if case.ends else _ENDLESS_BUDGET, "store": str(store.path)}
    options |= {"fit_params": spec.fit_params} if spec.fit_params else {}
    askers = [("probes", probe), *[("earlier", earlier)] * bool(earlier)]
    found: dict[str, Any] = {
        "group": case.group,
        "dataset": case.dataset,
        "estimator": type(spec.model).__name__,
    }
    found |= {"shape": vars(spec.shape), "truth": [], "peaks": [], "probes": [], "earlier": []}
    preload(spec.model, wait=True)  # `benchmarks.overhead` measures the imports
    found["baselines"] = baselines(case, spec, store) if case.ends else {}
    for repeat in range(REPEATS):
        for name, ask in askers[:: (-1) ** (turn + repeat)]:  # neither is always nearer to the fit
            found[name].append(ask(spec.model, spec.X, spec.y, **options))
        if not case.ends:
            break
        for name, amount in zip(("truth", "peaks"), real_fit(spec), strict=True):
            found[name].append(amount)
        if case.group in _ONCE or found["truth"][0] >= SHORT_SECONDS:
            break
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--store")
    parser.add_argument("--against", metavar="COMMIT", help="also ask this commit's code, in the same run")
    parser.add_argument("--again", metavar="TEXT", help="measure again a group, or the cases named with this")
    parser.add_argument("--fit", action="store_true", help="write the constants, fitted on all datasets")
    arguments = parser.parse_args()
    store, results, host = Store(arguments.store), Results("predict"), this_host()
    if not (rates := calibrated_rates(store, host)):
        sys.exit("Calibrate first, or name a calibrated --store.")
    with earlier_estimate(arguments.against) if arguments.against else nullcontext() as earlier:
        for ask in filter(None, (estimate, earlier)):  # `benchmarks.overhead` measures first calls
            ask(DummyRegressor(), [[0], [1]], [0, 1])
        for turn, case in enumerate(CASES):
            if results.lacks(case.key, arguments.again) or case.group == arguments.again:
                found = run(case, store, earlier, turn)
                results.add(case.key, **found, commit=arguments.against, host=host.parts, rates=vars(rates))
                print(
                    case.key, [round(seconds, 2) for seconds in found["truth"]], file=sys.stderr, flush=True
                )
    Results("kinds").add("kinds", of=kinds())
    predict_score.score(results, arguments.fit)
    show("\n".join(predict_tables.tables().values()))


if __name__ == "__main__":
    main()
