"""History, deadlines, growth, workflows and memory, each against the real fit. Run it again to carry on."""

import argparse
import multiprocessing
import statistics
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import clone

from benchmarks import planning_cases as cases
from benchmarks.common import Results, dataset, error, median, print_table, share, timed_fit
from benchmarks.predict_cases import Case
from fptc_store import Store
from fptc_tui import estimate, track
from fptc_tui.measure.memory import PeakMeter
from fptc_tui.predict.estimators import measure_shape
from fptc_tui.predict.forecast import Question, at_rows, forecast
from fptc_tui.predict.plan import plan

Measured = dict[str, Any]
REPLAY_STEPS = 7


def some_rows(case: Case, part: float) -> tuple[Any, Any]:
    X, y = dataset(case.dataset, case.form)
    chosen = np.random.default_rng(1).permutation(len(y))[: round(part * len(y))]
    return X[chosen], y[chosen]


def question(case: Case, part: float, store: str) -> Question:
    model, (X, y) = case.model(), some_rows(case, part)
    return Question(model, measure_shape(model, X, y), Store(store), X, y)


def replay(case: Case, store: str) -> Iterator[Measured]:
    for step in range(REPLAY_STEPS):
        model, (X, y) = case.model(), some_rows(case, 1.1 ** (step + 1 - REPLAY_STEPS))
        guess = estimate(model, X, y, store=store) if step >= 3 else None
        start = time.perf_counter()
        with track(model, X, y, name="nightly", store=store):
            model.fit(X, y)
            fitted = time.perf_counter()
        if guess:
            assert guess.method == "history"
            times = {"truth": fitted - start, "tracking": time.perf_counter() - fitted}
            yield {
                "seconds": guess.seconds,
                "cost": guess.cost_seconds,
                "repeat": timed_fit(model, X, y)[0],
                **times,
            }


def planned(case: Case, store: str) -> Iterator[Measured]:
    asked = question(case, 1, store)
    whole = forecast(asked, time.perf_counter()).finding.seconds
    varied = ["rows", *["trees"] * hasattr(asked.model, "n_estimators")]
    for vary, deadline in zip(varied, (max(0.6 * whole, 1.5), max(0.8 * whole, 1.5)), strict=False):
        chosen = plan(asked, deadline, vary)
        if chosen.rows and not chosen.headroom_rows:
            model = clone(asked.model).set_params(**chosen.params)
            seconds, _ = timed_fit(model, *some_rows(case, chosen.rows / asked.shape.rows))
            yield {"truth": seconds, "deadline": deadline}


def grown(case: Case, store: str) -> Iterator[Measured]:
    asked, (X, y) = question(case, 0.25, store), some_rows(case, 1)
    found = at_rows(asked, forecast(replace(asked, method="probe"), time.perf_counter()), len(y)).finding
    yield {"seconds": found.seconds, "interval": found.interval(), "truth": timed_fit(asked.model, X, y)[0]}


def workflow(name: str, store: str) -> Iterator[Measured]:
    model, X, y = cases.WORKFLOWS[name]()
    guess = estimate(model, X, y, store=store)
    found = {"seconds": guess.seconds, "interval": (guess.low, guess.high), "cost": guess.cost_seconds}
    yield {**found, "truth": timed_fit(model, X, y)[0]}


def _peak(model: Any, X: Any, y: Any) -> int:
    meter = PeakMeter()
    model.fit(X, y)
    return meter.peak()


def memory(case: Case, store: str) -> Iterator[Measured]:
    model, (X, y) = case.model(), dataset(case.dataset, case.form)
    # A new process, as one that has freed memory fits into it unseen.
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        peak = pool.apply(_peak, (model, X, y))
    yield {"bytes": estimate(model, X, y, store=store).peak_bytes, "peak": peak}


PARTS: dict[str, tuple[Any, Any]] = {
    "replay": (replay, cases.REPLAYED),
    "plan": (planned, cases.FITS),
    "grown": (grown, cases.FITS),
    "workflow": (workflow, cases.WORKFLOWS),
    "memory": (memory, cases.HUNGRY),
}


def _errors(found: list[Measured]) -> str:
    text = f"median error {median(error(m['seconds'], m['truth']) for m in found)}"
    bounded = [m["interval"][0] <= m["truth"] <= m["interval"][1] for m in found if "interval" in m]
    return text + f", interval holds {share(bounded)}" * bool(bounded)


def report(results: Results) -> None:
    found: dict[str, list[Measured]] = {part: [] for part in PARTS}
    for case in results.cases.values():
        kept = (
            m for m in case["found"] if m.get("deadline", m.get("truth", 0)) >= 1 or m.get("peak", 0) > 50e6
        )
        found[case["part"]] += kept
    replays, plans, workflows = found["replay"], found["plan"], found["workflow"]
    tracking = statistics.median([m["tracking"] for m in replays] or [0])
    figures = {
        "replay": f"{_errors(replays)}, noise {median(error(m['repeat'], m['truth']) for m in replays)}; "
        f"{median((1000 * m['cost'] for m in replays), '.0f')} ms a prediction; "
        f"track adds {1000 * tracking:.1f} ms",
        "plan": f"meets the deadline in {share(m['truth'] <= m['deadline'] for m in plans)}, "
        f"using a median {median((m['truth'] / m['deadline'] for m in plans), '.0%')} of it",
        "grown": _errors(found["grown"]),
        "workflow": f"{_errors(workflows)}, "
        f"at {median(m['cost'] / m['truth'] for m in workflows)} of their cost",
        "memory": f"within 30% in {share(error(m['bytes'], m['peak']) <= 0.3 for m in found['memory'])}",
    }
    print_table(["case", "cases", "result"], [[part, len(found[part]), figures[part]] for part in PARTS])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(PARTS), help=", ".join(PARTS))
    parser.add_argument("--again", metavar="TEXT", help="measure again the cases whose names hold this")
    arguments, results = parser.parse_args(), Results("planning")
    for part in arguments.parts:
        measure, chosen = PARTS[part]
        for case in chosen:
            key = f"{part} {getattr(case, 'key', case)}"
            if key not in results.cases or (arguments.again is not None and arguments.again in key):
                with tempfile.TemporaryDirectory() as store:
                    results.add(key, part=part, found=list(measure(case, store)))
                print(key, results.cases[key]["found"], file=sys.stderr)
    report(results)


if __name__ == "__main__":
    main()
