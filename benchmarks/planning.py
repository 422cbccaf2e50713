"""History, deadlines, growth and memory, each against the real fit. Run it again to carry on."""

import argparse
import multiprocessing
import sys
import tempfile
import time
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np
from sklearn.base import clone

from benchmarks import planning_cases as cases
from benchmarks.cases import Case
from benchmarks.common import Results, error, median, share, show, table, timed_fit
from fptc_tui import estimate, plan, track
from fptc_tui.measure.memory import PeakMeter

Measured = dict[str, Any]
REPLAY_STEPS = 7


def some_rows(case: Case, part: float) -> tuple[Any, Any]:
    X, y = case.data()
    chosen = np.random.default_rng(1).permutation(len(y))[: round(part * len(y))]
    return X[chosen], y[chosen]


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
                "times": [fitted - start, timed_fit(model, X, y)],
                **times,
            }


def planned(case: Case, store: str) -> Iterator[Measured]:
    model, (X, y) = case.model(), some_rows(case, 1)
    whole = estimate(model, X, y, store=store).seconds
    varied = ["rows", *["trees"] * hasattr(model, "n_estimators")]
    for vary, deadline in zip(varied, (max(0.6 * whole, 1.5), max(0.8 * whole, 1.5)), strict=False):
        chosen = plan(model, X, y, deadline, vary, store=store)
        if chosen.rows and not chosen.headroom_rows:
            seconds = timed_fit(
                clone(model).set_params(**chosen.params), *some_rows(case, chosen.rows / len(y))
            )
            yield {"truth": seconds, "deadline": deadline}


def grown(case: Case, store: str) -> Iterator[Measured]:
    model, (X, y) = case.model(), some_rows(case, 1)
    guess = estimate(model, *some_rows(case, 0.25), rows=len(y), store=store)
    times = [timed_fit(model, X, y) for _ in range(3)]
    yield {
        "seconds": guess.seconds,
        "interval": (guess.low, guess.high),
        "truth": np.median(times),
        "times": times,
    }


def _peak(model: Any, X: Any, y: Any) -> int:
    meter = PeakMeter()
    model.fit(X, y)
    return meter.peak()


def memory(case: Case, store: str) -> Iterator[Measured]:
    model, (X, y) = case.model(), case.data()
    # A new process, as one that has freed memory fits into it unseen.
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        peak = pool.apply(_peak, (model, X, y))
    yield {"bytes": estimate(model, X, y, store=store).peak_bytes, "peak": peak}


PARTS: dict[str, tuple[Any, Any]] = {
    "replay": (replay, cases.REPLAYED),
    "plan": (planned, cases.FITS),
    "grown": (grown, cases.FITS),
    "memory": (memory, cases.HUNGRY),
}


def _errors(found: list[Measured]) -> str:
    noise = median(error(a, b) for m in found for a, b in pairwise(m["times"]))
    return f"median error {median(error(m['seconds'], m['truth']) for m in found)}, noise {noise}"


def tables() -> dict[str, str]:
    found: dict[str, list[Measured]] = {part: [] for part in PARTS}
    for case in Results("planning").cases.values():
        found[case["part"]] += (
            m for m in case["found"] if m.get("deadline", m.get("truth", 0)) >= 1 or m.get("peak", 0) > 50e6
        )
    replays, plans, grown, peaks = found.values()
    figures = {
        "data growing 10% a step, after 3 tracked fits": f"{_errors(replays)}; "
        f"{median((1000 * m['cost'] for m in replays), '.0f')} ms a prediction; "
        f"`track` adds {median((1000 * m['tracking'] for m in replays), '.0f')} ms",
        "fitting what `plan` chose": f"{share(m['truth'] <= m['deadline'] for m in plans)} met the deadline, "
        f"using a median {median((m['truth'] / m['deadline'] for m in plans), '.0%')} of it",
        "four times the rows that were probed": f"{_errors(grown)}; "
        f"the interval holds {share(m['interval'][0] <= m['truth'] <= m['interval'][1] for m in grown)}",
        "peak memory above 50 MB": "within 30% for "
        + share(error(m["bytes"], m["peak"]) <= 0.3 for m in peaks),
    }
    rows = [
        [title, len(each), text] for (title, text), each in zip(figures.items(), found.values(), strict=True)
    ]
    return {"planning": table(["case", "fits", "result"], rows)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(PARTS), help=", ".join(PARTS))
    parser.add_argument("--again", metavar="TEXT", help="measure again the cases whose names hold this")
    arguments, results = parser.parse_args(), Results("planning")
    for part in arguments.parts:
        measure, chosen = PARTS[part]
        for case in chosen:
            key = f"{part} {case.key}"
            if results.lacks(key, arguments.again):
                with tempfile.TemporaryDirectory() as store:
                    results.add(key, part=part, found=list(measure(case, store)))
                print(key, results.cases[key]["found"], file=sys.stderr)
    show(tables()["planning"])


if __name__ == "__main__":
    main()
