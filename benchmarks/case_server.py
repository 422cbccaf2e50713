"""Answers or runs one benchmark case for each line of input, with whichever commit's code is on the path."""

import json
import os
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

from joblib.externals.loky import get_reusable_executor
from sklearn.dummy import DummyRegressor

from benchmarks import live, live_cases, predict_cases, rehearsal_cases
from benchmarks.common import file_of, timed_fit
from fptc_tui import estimate, rehearse

_CASES = {"predict": predict_cases.CASES, "rehearsal": rehearsal_cases.CASES, "live": live_cases.CASES}
_KEYS = "seconds", "low", "high", "complete", "cost_seconds"


def _python(*words: Any) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        return subprocess.check_output([sys.executable, *words], cwd=folder)


def _seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def _ways(benchmark: str, case: Any) -> tuple[Callable[[], dict[str, Any]], Callable[[], float]]:
    """Return how to ask about a case, and how to time its real run."""
    if isinstance(case, rehearsal_cases.Script):
        data = file_of(case.dataset)[0]
        words = "-m", "fptc_tui", "predict", "--json", "--script", case.path, "--", data
        return lambda: json.loads(_python(*words)), lambda: _seconds(lambda: _python(case.path, data))
    if case.group == "calls":
        call = case.make(*case.data())
        return lambda: vars(rehearse(call)), lambda: _seconds(call)
    model, X, y, given = case.arguments() if benchmark == "predict" else (case.make(), *case.data(), None)
    return lambda: vars(estimate(model, X, y, fit_params=given)), lambda: timed_fit(
        model, X, y, **given or {}
    )


def _reply(action: str, benchmark: str, key: str) -> Any:
    [case] = (each for each in _CASES[benchmark] if each.key == key)
    if benchmark == "live":
        runs: list[Any] = []
        live._measure(case, SimpleNamespace(add=lambda _, **found: runs.append(found)))
        return runs[0]
    ask, run = _ways(benchmark, case)
    if action == "run":
        return {"real": run()}
    found = ask()
    return {name.removesuffix("_seconds"): found[name] for name in _KEYS}


if __name__ == "__main__":
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as home:
        os.chdir(home)
        os.environ["FPTC_STORE"] = f"{home}/store"
        for line in sys.stdin:
            estimate(DummyRegressor(), [[0], [1]], [0, 1])  # so that the worker is warm
            reply = _reply(*json.loads(line))
            get_reusable_executor().shutdown()
            estimate(DummyRegressor(), [[0], [1]], [0, 1])  # and so that no new one is starting meanwhile
            print(json.dumps(reply), file=replies, flush=True)
