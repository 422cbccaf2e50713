"""Fit one drawn case on growing shares of its rows, to see whether its iterations or their price grow."""

import argparse
import random
import re
import time
import warnings
from typing import Any

import numpy as np

from benchmarks.common import Results, show, table
from benchmarks.unseen.draws import GROUPS, Draw

_SHARES = 1 / 256, 1 / 64, 1 / 16, 1 / 4, 1


def drawn(case: dict[str, Any]) -> Draw:
    """Draw again until the case comes up, as the benchmark passes over draws that are too short."""
    group, turn = case["key"].rsplit(" ", 1)
    chance = random.Random(f"{case['seed']} {case['key']}")
    while True:
        draw = GROUPS[group](int(turn), chance)
        title = re.escape(draw.title).replace(r"\#", r"\d+")
        if draw.dataset == case["dataset"] and re.fullmatch(title, case["title"]):
            return draw


def _row(model: Any, X: Any, y: Any) -> list[object]:
    start = time.perf_counter()
    model.fit(X, y)
    seconds, parts = time.perf_counter() - start, getattr(model, "estimators_", [model])
    iterations = max(sum(int(np.sum(getattr(each, "n_iter_", 1))) for each in parts), 1)
    return [f"{len(y):,}", f"{seconds:.3g}", f"{iterations:,}", f"{1e9 * seconds / iterations / len(y):.3g}"]


def main() -> None:
    cases, parser = Results("unseen").cases, argparse.ArgumentParser(description=__doc__)
    parser.add_argument("case", choices=cases)
    case = cases[parser.parse_args().case]
    if not (draw := drawn(case)).by_rows:
        parser.error("this case was sized by its trees or rounds, not by its rows")
    warnings.simplefilter("ignore")
    model, X, y, _ = draw.arguments(case["rows"])
    order = np.random.default_rng(0).permutation(len(y))
    samples = (order[: int(share * len(y))] for share in _SHARES if share * len(y) > 500)
    rows = [_row(model, X[chosen], y[chosen]) for chosen in samples]
    show(f"{case['title']}\n" + table(("rows", "seconds", "iterations", "ns per row and iteration"), rows))


if __name__ == "__main__":
    main()
