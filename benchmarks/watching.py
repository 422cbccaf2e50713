"""What watching costs a job, and how soon `jobs` answers."""

import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import chdir, redirect_stderr
from io import StringIO
from pathlib import Path
from typing import Any

from lightgbm import LGBMClassifier
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.tree import DecisionTreeClassifier

from benchmarks.common import Results, dataset, show, table
from fptc_store import Store
from fptc_store.jobs import Job
from fptc_tui import track

_PAIRS = 11
_PAST_JOBS = 10_000
_FPTC = [sys.executable, "-m", "fptc_tui"]
_SMALL = {"max_depth": list(range(1, 11)), "min_samples_leaf": list(range(1, 7))}
_FEW = {"max_depth": [4, 8, 12, None]}
MODELS = {
    "a forest": (lambda: RandomForestClassifier(40, random_state=0), 19_000),
    "LightGBM on both cores": (lambda: LGBMClassifier(n_estimators=1000, verbose=-1), 19_000),
    "a search of 20 forests": (lambda: GridSearchCV(RandomForestClassifier(25, random_state=0), _FEW), 3000),
    "a search of 300 tiny fits": (lambda: GridSearchCV(DecisionTreeClassifier(), _SMALL), 1000),
    "300 tiny fits in two workers": (lambda: GridSearchCV(DecisionTreeClassifier(), _SMALL, n_jobs=2), 3000),
}


def _seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def _in_turn(plain: Callable[[], object], watched: Callable[[], object]) -> list[tuple[float, float]]:
    """After one of each, which pays for the rehearsal. They take turns to go first."""
    plain(), watched()
    orders = ((plain, watched)[:: 1 - 2 * (i % 2)] for i in range(_PAIRS))
    timed = ({work: _seconds(work) for work in order} for order in orders)
    return [(each[plain], each[watched]) for each in timed]


def _slowdown(make: Callable[[], Any], rows: int) -> list[tuple[float, float]]:
    X, y = (data[:: len(data) // rows] for data in dataset("magic"))

    def watched() -> None:
        with redirect_stderr(StringIO()), track(model := make(), X, y, progress=True, store="store"):
            model.fit(X, y)

    return _in_turn(lambda: make().fit(X, y), watched)


def _threads_share() -> float:
    """Of a core. Beside a fit on one thread, all other processor time is ours."""
    X, y = dataset("magic")
    with (
        redirect_stderr(StringIO()),
        track(model := RandomForestClassifier(), X, y, progress=True, store="store"),
    ):
        others = time.process_time() - time.thread_time()
        seconds = _seconds(lambda: model.fit(X, y))
        return (time.process_time() - time.thread_time() - others) / seconds


def _command(*words: str) -> Callable[[], object]:
    return lambda: subprocess.run(words, check=True, capture_output=True)


def _start() -> list[tuple[float, float]]:
    Path("fit.py").write_text("from sklearn.svm import SVC\nSVC().fit([[0], [1]], [0, 1])")
    return _in_turn(
        _command(sys.executable, "fit.py"), _command(*_FPTC, "watch", "--store", "store", "fit.py")
    )


def _listing() -> float:
    registry = Store("store").registry
    for i in range(_PAST_JOBS):
        registry.end(Job(f"{i:012x}", "nightly", "here", 1, i, i, "done"))
    return statistics.median(_seconds(_command(*_FPTC, "jobs", "--store", "store")) for _ in range(_PAIRS))


def tables() -> dict[str, str]:
    found, rows = Results("watching").cases["all"], []
    for name, pairs in found["slowdowns"].items():
        low, middle, high = statistics.quantiles(watched / plain - 1 for plain, watched in pairs)
        length = statistics.median(plain for plain, _ in pairs)
        rows.append([f"{name}, of {length:.1f} s", f"{middle:+.1%} (quartiles {low:+.1%} and {high:+.1%})"])
    start = statistics.median(watched - plain for plain, watched in found["start"])
    rows += [
        ["the thread that reads the counters", f"{found['thread']:.2%} of a core"],
        ["`watch`, beyond `python`", f"{start:.2f} s"],
        [f"`jobs`, with {_PAST_JOBS:,} past jobs", f"{found['listing']:.2f} s"],
    ]
    return {"watching": table(("what", "cost"), rows)}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        slowdowns = {name: _slowdown(*case) for name, case in MODELS.items()}
        Results("watching").add(
            "all", slowdowns=slowdowns, thread=_threads_share(), start=_start(), listing=_listing()
        )
    show(tables()["watching"])
