"""Scripts on a GPU, and fits on many cores: our answer, and then the real run.

It needs a GPU and more than two cores, and no datasets. Run it again to carry on.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.common import ROOT, Results, show, table, timed_fit
from benchmarks.public import predicted, timed
from fptc_tui.text import duration

_SCRIPTS = sorted((ROOT / "benchmarks" / "scripts" / "gpu").glob("*.py"))
_FITS = "forest", "extra trees", "histogram boosting", "LightGBM", "XGBoost", "a search of SVCs"


def _fit(name: str):
    from lightgbm import LGBMClassifier
    from sklearn import datasets, ensemble, model_selection, svm
    from xgboost import XGBClassifier

    grid = {"C": [0.3, 1, 3, 10], "gamma": [0.003, 0.01, 0.03]}
    model, rows = {
        "forest": (ensemble.RandomForestClassifier(200, n_jobs=-1), 100_000),
        "extra trees": (ensemble.ExtraTreesClassifier(400, n_jobs=-1), 200_000),
        "histogram boosting": (
            ensemble.HistGradientBoostingClassifier(max_iter=800, early_stopping=False),
            500_000,
        ),
        "LightGBM": (LGBMClassifier(n_estimators=1000, verbose=-1), 500_000),
        "XGBoost": (XGBClassifier(n_estimators=1000), 500_000),
        "a search of SVCs": (model_selection.GridSearchCV(svm.SVC(), grid, n_jobs=-1), 15_000),
    }[name]
    return model, *datasets.make_classification(rows, 40, n_informative=20, flip_y=0.1, random_state=0)


def _child(name: str, cores: int, really: bool) -> None:
    from fptc_tui import estimate

    with tempfile.TemporaryDirectory() as store:
        guess = estimate(*_fit(name), cores=cores, store=store)
    found = {"seconds": guess.seconds, "low": guess.low, "high": guess.high}
    print(json.dumps(found | ({"real": timed_fit(*_fit(name))} if really else {})))


def _probed_on(count: int, name: str) -> dict[str, float]:
    """In a process of its own, since the libraries count the cores when they are loaded."""
    cores = sorted(os.sched_getaffinity(0))
    line = [sys.executable, "-m", __spec__.name, "--child", name, str(len(cores)), str(int(count > 2))]
    output = subprocess.check_output(
        line, cwd=ROOT, preexec_fn=lambda: os.sched_setaffinity(0, cores[:count])
    )
    return json.loads(output.splitlines()[-1])


def _guess(found: dict[str, float], real: float) -> str:
    seconds, low, high = (duration(found[key]) for key in ("seconds", "low", "high"))
    return f"{seconds} ({low} to {high}), {found['seconds'] / real - 1:+.0%}"


def tables() -> dict[str, str]:
    cases = Results("large_machine").cases
    on_gpu = (
        [case["key"], _guess(case, case["real"]), duration(case["real"])]
        for case in cases.values()
        if "two" not in case
    )
    on_cores = (
        [case["key"], _guess(case, case["real"]), _guess(case["two"], case["real"]), duration(case["real"])]
        for case in cases.values()
        if "two" in case
    )
    return {
        "gpu": table(("script", "predicted (90% interval), error", "real"), on_gpu),
        "many_cores": table(("fit", "probed on all cores", "probed on two", "real"), on_cores),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--again", metavar="TEXT", help="measure again the cases whose names hold this")
    parser.add_argument("--child", nargs=3, help=argparse.SUPPRESS)
    options, results = parser.parse_args(), Results("large_machine")
    if options.child:
        return _child(options.child[0], int(options.child[1]), options.child[2] == "1")
    for script in (each for each in _SCRIPTS if results.lacks(each.name, options.again)):
        with tempfile.TemporaryDirectory() as folder:
            found = predicted(["--script", script], Path(folder))
            results.add(script.name, **found, real=timed([script], Path(folder))[0])
        print(results.cases[script.name], file=sys.stderr)
    for name in (each for each in _FITS if results.lacks(each, options.again)):
        results.add(name, **_probed_on(os.cpu_count(), name), two=_probed_on(2, name))
        print(results.cases[name], file=sys.stderr)
    return show("\n".join(tables().values()))


if __name__ == "__main__":
    main()
