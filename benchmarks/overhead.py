"""What a call of `estimate` costs beyond its trials, in time and in memory, each in a new interpreter."""

import multiprocessing
import os
import select
import statistics
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import psutil
from scipy.stats import randint
from sklearn.base import BaseEstimator
from sklearn.model_selection import RandomizedSearchCV

from benchmarks.common import Results, dataset, show, table
from fptc_tui import estimate
from fptc_tui.measure.memory import PeakMeter
from fptc_tui.predict.naming import build_model
from fptc_tui.predict.probing.sampler import Sampler
from fptc_tui.predict.worker.pickling import Packer
from fptc_tui.text import duration

_FIRST_CALLS, _LATER_CALLS = 5, 5
_BUDGET = 0.5


def _matrix() -> tuple[Any, Any]:
    X = np.random.default_rng(0).normal(size=(500_000, 100))
    return X, (X[:, 0] + X[:, 1] * X[:, 2] > 0).astype(int)


DATA = {
    "magic, an array of 1.5 MB": lambda: dataset("magic"),
    "flights, a DataFrame with text": lambda: dataset("flights", "table"),
    "an array of 400 MB": _matrix,
}
HUNGRY = "SVC", "forest max_depth=3", "logreg"
HURRIED = "forest", "logreg", "SVC", "HistGradientBoostingClassifier", "a search of 10,000 forests"


class Sleeper(BaseEstimator):
    """Tells a terminal how long each of its fits took. No file or socket leads out of the sandbox."""

    def __init__(self, terminal: str) -> None:
        self.terminal = terminal

    def fit(self, X: Any, y: Any) -> None:
        start = time.perf_counter()
        time.sleep(0.002 + 1e-5 * len(X))
        terminal = os.open(self.terminal, os.O_WRONLY | os.O_NOCTTY)
        os.write(terminal, f"{time.perf_counter() - start} ".encode())
        os.close(terminal)


def _timed(owner: type, method: str, times: list[float]) -> Any:
    original = getattr(owner, method)

    def timed(*arguments: Any) -> Any:
        start = time.perf_counter()
        result = original(*arguments)
        times.append(time.perf_counter() - start)
        return result

    return mock.patch.object(owner, method, timed)


def calls(name: str) -> list[tuple[float, float]]:
    """Each call's seconds beyond its trial fits, and how many of those went to drawing and sending rows."""
    (X, y), (reading, terminal), beyond = DATA[name](), os.openpty(), []
    for _ in range(1 + _LATER_CALLS):
        start, moving, told = time.perf_counter(), [], b""
        with _timed(Sampler, "sample", moving), _timed(Packer, "dump", moving):
            estimate(Sleeper(os.ttyname(terminal)), X, y)
        spent = time.perf_counter() - start
        while select.select([reading], [], [], 0.1)[0]:
            told += os.read(reading, 4096)
        beyond.append((spent - sum(map(float, told.split())), sum(moving)))
    return beyond


def copies(words: str) -> float:
    """The peaks of the caller and the worker, over the size of X."""
    name, *params = words.split()
    estimate(model := build_model(name, params), *dataset("page_blocks"))
    (X, y), worker = _matrix(), psutil.Process().children(recursive=True)[-1]
    before, meter = worker.memory_info().rss, PeakMeter()
    estimate(model, X, y, budget=10)
    peak = 1024 * int(Path(f"/proc/{worker.pid}/status").read_text().partition("VmHWM:")[2].split()[0])
    return (meter.peak() + peak - before) / X.nbytes


def hurried(name: str) -> list[tuple[float, str]]:
    """With the worker cold, and then warm."""
    space = {"n_estimators": randint(20, 300), "max_depth": randint(2, 30)}
    model = (
        RandomizedSearchCV(build_model("forest"), space, n_iter=10_000) if " " in name else build_model(name)
    )
    (X, y), found = dataset("bank_marketing"), []
    for _ in range(2):
        start = time.perf_counter()
        method = estimate(model, X, y, budget=_BUDGET).method
        found.append((time.perf_counter() - start, method))
        time.sleep(4)
    return found


def _afresh(function: Callable[[str], Any], name: str) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, name).result()


def _middle_calls(runs: list[list[tuple[float, float]]]) -> list[str]:
    later = [call for run in runs for call in run[1:]]
    columns = [run[0][0] for run in runs], *zip(*later, strict=True)
    return [duration(statistics.median(column)) for column in columns]


def tables() -> dict[str, str]:
    found = {key: case["found"] for key, case in Results("overhead").cases.items()}
    budgets = [
        [name, *(f"{duration(spent)}, by {how}" for spent, how in found[f"budget {name}"])]
        for name in HURRIED
    ]
    return {
        "calls": table(
            ["X", "first call, beyond its trials", "later call", "of that, moving the samples"],
            [[name, *_middle_calls(found[f"calls {name}"])] for name in DATA],
        ),
        "budgets": table(
            [f"with a budget of {_BUDGET} s, on bank_marketing", "first call", "later call"], budgets
        ),
        "copies": table(
            ["on an array of 400 MB", "extra memory, as a share of X"],
            [[name, f"{found[f'copies {name}']:.0%}"] for name in HUNGRY],
        ),
    }


def main() -> None:
    results = Results("overhead")
    for name in DATA:
        results.add(f"calls {name}", found=[_afresh(calls, name) for _ in range(_FIRST_CALLS)])
    for name in HUNGRY:
        results.add(f"copies {name}", found=_afresh(copies, name))
    for name in HURRIED:
        results.add(f"budget {name}", found=_afresh(hurried, name))
    show("\n".join(tables().values()))


if __name__ == "__main__":
    main()
