"""The time left, as `jobs` shows it, against each job's real end and against tqdm's rule.

Run it again to carry on.
"""

import argparse
import re
import subprocess
import sys
import tempfile
import threading
import time
import warnings
from collections.abc import Callable
from contextlib import chdir
from typing import Any

from joblib.externals.loky import get_reusable_executor

from benchmarks.common import Results, error, file_of, median, share, show, table
from benchmarks.live_cases import CASES
from benchmarks.rehearsal_cases import Case, Script
from fptc_store import Store
from fptc_store.jobs import Job
from fptc_tui import track
from fptc_tui.report.jobs import current_jobs
from fptc_tui.text import duration

SHARES = 0.1, 0.25, 0.5, 0.75
_LOOKING_SECONDS = 0.25
_FEWEST_STEPS = 4
_AGAIN = "scripts, run before"


def _steps_done(job: Job) -> int:
    lines = (step.name for step in job.steps if (step.depth, step.state) == (0, "done"))
    return sum(int(found[1]) if (found := re.search(r"(\d+) (×|earlier)", name)) else 1 for name in lines)


def _share_done(job: Job, trace: list[Job]) -> float | None:
    """What a bar around the outermost long loop would show, had it been told the number of steps."""
    if (steps := _steps_done(trace[-1])) >= _FEWEST_STEPS:
        return _steps_done(job) / steps
    places = [
        re.search(r"candidate (\d+) of (\d+), fold (\d+)", each.current or "") for each in (job, *trace)
    ]
    if not any(places):
        return None
    folds = max(int(place[3]) for place in places if place)
    return (
        ((int(here[1]) - 1) * folds + int(here[3]) - 1) / (int(here[2]) * folds) if (here := places[0]) else 0
    )


def _traced(store: Store, run: Callable[[], object]) -> dict[str, Any]:
    trace, over = [], threading.Event()

    def look() -> None:
        while not over.wait(_LOOKING_SECONDS):
            trace.extend(job for job in current_jobs(store, 0) if job.current != "rehearsing")

    (looking := threading.Thread(target=look)).start()
    try:
        run()
    finally:
        over.set()
        looking.join()
    trace.append(last := current_jobs(store, 1)[0])
    assert last.state == "done"
    points = []
    for wanted in SHARES:
        job = min(trace, key=lambda job: abs(job.elapsed - wanted * last.elapsed))
        facts = {key: getattr(job, key) for key in ("elapsed", "remaining", "low", "high", "current")}
        points.append(facts | {"done": _share_done(job, trace)})
    return {"real": last.elapsed, "points": points}


def _fit(case: Case, store: Store) -> None:
    model, (X, y) = case.make(), case.data()
    with track(model, X, y, progress=True, store=store.path), warnings.catch_warnings(action="ignore"):
        model.fit(X, y)
    get_reusable_executor().shutdown()  # so that each case starts its own workers


def _measure(case: Case | Script, results: Results) -> None:
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        store = Store("store")
        if isinstance(case, Case):
            results.add(case.key, group=case.group, **_traced(store, lambda: _fit(case, store)))
            return
        line = [
            sys.executable,
            "-m",
            "fptc_tui",
            "watch",
            "--store",
            "store",
            case.path,
            file_of(case.dataset)[0],
        ]
        for key, group in ((case.key, case.group), (f"{case.key}, again", _AGAIN)):
            found = _traced(store, lambda: subprocess.run(line, check=True, capture_output=True))
            results.add(key, group=group, **found)


def _error(case: dict[str, Any], at: float, by_tqdm: bool = False) -> float:
    """Of the whole time. No answer counts as 100% off."""
    point = case["points"][SHARES.index(at)]
    if by_tqdm:
        return error(point["elapsed"] / point["done"], case["real"]) if point["done"] else 1.0
    return 1.0 if point["remaining"] is None else error(point["elapsed"] + point["remaining"], case["real"])


def _holds(case: dict[str, Any], point: dict[str, Any]) -> bool:
    return point["high"] is not None and point["low"] <= case["real"] - point["elapsed"] <= point["high"]


def _row(title: str, cases: list[dict[str, Any]], by_tqdm: bool = False) -> list[object]:
    points = [(case, point) for case in cases if not by_tqdm for point in case["points"]]
    return [
        title,
        len(cases),
        *(median(_error(case, at, by_tqdm) for case in cases) for at in SHARES),
        share(_holds(*each) for each in points),
        median((point["high"] / point["low"] for _, point in points if point["low"]), ".1f"),
    ]


def _case_row(case: dict[str, Any]) -> list[object]:
    def cell(point: dict[str, Any]) -> str:
        if point["remaining"] is None:
            return "unknown"
        return f"{(point['elapsed'] + point['remaining']) / case['real'] - 1:+.0%}" + "*" * (
            not _holds(case, point)
        )

    return [case["key"], duration(case["real"]), *map(cell, case["points"])]


def tables() -> dict[str, str]:
    cases = list(Results("live").cases.values())
    first = [case for case in cases if case["group"] != _AGAIN]
    uneven = [case for case in first if case["points"][0]["done"] is not None]
    groups = dict.fromkeys(case["group"] for case in cases)
    rows = [
        _row("**all, on a first run**", first),
        *(_row(group, [case for case in cases if case["group"] == group]) for group in groups),
        _row("searches and scripts of many steps", uneven),
        _row("the same, by tqdm's rule", uneven, by_tqdm=True),
    ]
    header = "jobs", "count", *(f"at {at:.0%}" for at in SHARES), "interval holds", "high/low"
    return {"live": table(header, rows)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--again", metavar="TEXT", help="measure again the cases whose names hold this")
    again, results = parser.parse_args().again, Results("live")
    for case in CASES:
        if results.lacks(case.key, again):
            _measure(case, results)
            time.sleep(1)
    rows = map(_case_row, results.cases.values())
    show(table(("job", "real", *(f"at {at:.0%}" for at in SHARES)), rows) + "\n* outside the interval\n")
    show(tables()["live"])


if __name__ == "__main__":
    main()
