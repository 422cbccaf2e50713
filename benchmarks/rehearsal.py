"""Composites, calls and scripts: our answer, a tenth of the rows, and the real run, back to back.

Run it again to carry on.
"""

import argparse
import json
import re
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd
from joblib.externals.loky import get_reusable_executor
from sklearn.dummy import DummyRegressor

from benchmarks.common import Results, dataset, error, file_of, median, share, show, table
from benchmarks.processes import run_python
from benchmarks.rehearsal_cases import CASES, Case, Script, boosting_search
from fptc_tui import estimate, rehearse
from fptc_tui.predict.worker.client import preload
from fptc_tui.text import duration

LONG_SECONDS = 60
CANDIDATES = 40, 400, 4000
_KEYS = "seconds", "low", "high", "complete", "peak_bytes", "peak_high_bytes"
_MODEL = "models/delays.joblib"
_TRAINING = re.compile(r"\w+\.\w+")


def _timed(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    seconds = time.perf_counter() - start
    get_reusable_executor().shutdown()  # so that each case starts its own workers
    return seconds


def _in_python(case: Case) -> dict[str, Any]:
    def work(X: Any, y: Any) -> Callable[[], object]:
        return case.make(X, y) if case.group == "calls" else lambda: case.make().fit(X, y)

    data = case.data()
    whole = work(*data)
    preload(DummyRegressor(), wait=True)
    guess = rehearse(whole) if case.group == "calls" else estimate(case.make(), *data)
    preload(DummyRegressor(), wait=True)  # the next worker's start must not slow the real run
    found = {key: getattr(guess, key) for key in _KEYS} | {"cost": guess.cost_seconds}
    return found | {"real": _timed(whole), "tenth": _timed(work(*case.data(0.1)))}


def _as_a_script(case: Script) -> dict[str, Any]:
    data = file_of(case.dataset)[0]
    with tempfile.TemporaryDirectory() as folder:
        (old := Path(folder, _MODEL)).parent.mkdir()
        old.write_text("last night's")
        wall, _, said = run_python(
            ["-m", "fptc_tui", "predict", "--json", "--script", case.path, "--", data], folder
        )
        assert [path for path in Path(folder).rglob("*") if path.is_file()] == [old]
        assert old.read_text() == "last night's"
        answer = json.loads(said.decode().replace(f"{case.path.parent}/", "").replace(f"{folder}/", ""))
        own = sum(
            each["seconds"]
            for each in answer["tree"]
            if not (each["parts"] or _TRAINING.fullmatch(each["name"]))
        )
        real, peak, _ = run_python([case.path, data], folder)
        pd.read_csv(data).sample(frac=0.1, random_state=0).sort_index().to_csv(
            f"{folder}/tenth.csv", index=False
        )
        tenth = run_python([case.path, "tenth.csv"], folder)[0]
    found = {key: answer[key] for key in _KEYS} | {"cost": wall - own}
    return found | {"real": real, "real_bytes": peak, "tenth": tenth}


def _summary(group: str, cases: list[dict[str, Any]]) -> list[list[object]]:
    def row(method: str, guess: Callable[[Any], float], cost: str) -> list[object]:
        return [
            group,
            method,
            len(cases),
            median(error(guess(case), case["real"]) for case in cases),
            share(0.5 <= guess(case) / case["real"] <= 2 for case in cases),
            median(case[cost] / case["real"] for case in cases if case["real"] >= LONG_SECONDS),
        ]

    holds = share(case["complete"] and case["low"] <= case["real"] <= case["high"] for case in cases)
    width = median((case["high"] / case["low"] for case in cases), ".1f")
    return [
        [*row("**rehearsal**", lambda case: case["seconds"], "cost"), holds, width],
        [*row("a tenth of the rows", lambda case: 10 * case["tenth"], "tenth"), "–", "–"],
    ]


def _case_row(case: dict[str, Any]) -> list[object]:
    seconds, low, high, real, cost = (
        duration(case[key]) for key in ("seconds", "low", "high", "real", "cost")
    )
    guess = f"{seconds} ({low} to {high})" if case["complete"] else "incomplete"
    return [case["key"], guess, real, f"{case['seconds'] / case['real'] - 1:+.0%}", cost]


def tables() -> dict[str, str]:
    results = Results("rehearsal").cases
    measured = [results[case.key] for case in CASES if case.key in results]
    scripts = [case for case in measured if case["group"] == "scripts"]
    groups = {"composites and calls": [case for case in measured if case not in scripts], "scripts": scripts}
    header = "code", "method", "cases", "median error", "within 2×", "cost", "interval holds", "high/low"
    summary = [row for group, cases in groups.items() if cases for row in _summary(group, cases)]
    searches = [results[key] for count in CANDIDATES if (key := f"{count} candidates") in results]
    return {
        "rehearsal": table(header, summary),
        "rehearsed": table(
            ("code", "predicted (90% interval)", "real", "error", "cost"), map(_case_row, measured)
        ),
        "candidates": table(
            ("a random search of boosting on abalone", "predicted", "cost of predicting"),
            ([case["key"], duration(case["seconds"]), duration(case["cost"])] for case in searches),
        ),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--again", metavar="TEXT", help="measure again the cases whose names hold this")
    again, results = parser.parse_args().again, Results("rehearsal")
    for case in CASES:
        if results.lacks(case.key, again):
            found = _as_a_script(case) if isinstance(case, Script) else _in_python(case)
            results.add(case.key, group=case.group, **found)
            print(*_case_row(results.cases[case.key]), file=sys.stderr, flush=True)
    for count in CANDIDATES:
        if results.lacks(key := f"{count} candidates", again):
            preload(DummyRegressor(), wait=True)
            guess = estimate(boosting_search(count), *dataset("abalone"))
            results.add(key, seconds=guess.seconds, cost=guess.cost_seconds)
    show("\n".join(tables().values()))


if __name__ == "__main__":
    main()
