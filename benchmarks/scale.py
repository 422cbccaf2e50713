"""`--scale`: each script is asked about a tenth of its data, and then really run on 3 and 10 times that.

Run it again to carry on.
"""

import argparse
import sys
import tempfile
from pathlib import Path
from typing import Any

import pandas as pd

from benchmarks.common import ROOT, SHARED, Results, error, file_of, median, share, show, table
from benchmarks.public import predicted, timed
from fptc_tui.text import duration

_SCALES = 3, 10
_OWN, _PUBLIC = ROOT / "benchmarks" / "scripts", SHARED / "scripts"
# A script, its whole data, and its arguments. The data is a dataset, or a count of rows that it makes itself.
CASES: list[tuple[Path, str | int, str]] = [
    (_OWN / "bake_off.py", "magic", "{}"),
    (_OWN / "campaign.py", "bank_marketing", "{}"),
    (_OWN / "explain.py", "casp", "{}"),
    (_OWN / "house_prices.py", "california_housing", "{}"),
    (_OWN / "monthly.py", "flights", "{}"),
    (_OWN / "out_of_fold.py", "connect4", "{}"),
    (_OWN / "loops" / "char_lstm.py", "banking77", "{} 600"),
    (_OWN / "loops" / "numpy_network.py", "pendigits", "{} 300"),
    (_OWN / "loops" / "tabular_mlp.py", "adult", "{} 30"),
    (_PUBLIC / "pt_skorch_cli" / "train.py", 200_000, "pipeline --n_samples {}"),
    (
        _PUBLIC / "xgb_benchmark_tree" / "benchmark_tree.py",
        600_000,
        "--tree_method hist --rows {} --iterations 300",
    ),
]


def _arguments(data: str | int, pattern: str, tenths: int, folder: Path) -> list[str]:
    if isinstance(data, int):
        return pattern.format(data * tenths // 10).split()
    rows = pd.read_csv(file_of(data)[0]).sample(frac=tenths / 10, random_state=0).sort_index()
    rows.to_csv(folder / "rows.csv", index=False)
    return pattern.format("rows.csv").split()


def _measured(script: Path, data: str | int, pattern: str, scale: int, real: float | None) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        found = predicted(
            ["--script", script, f"--scale={scale}", "--", *_arguments(data, pattern, 1, folder)], folder
        )
        return found | {"real": real or timed([script, *_arguments(data, pattern, scale, folder)], folder)[0]}


def _cell(case: dict[str, Any]) -> str:
    off = f"{case['seconds'] / case['real'] - 1:+.0%}" if case["complete"] else "incomplete"
    return f"{off} of {duration(case['real'])}"


def tables() -> dict[str, str]:
    cases = Results("scale").cases
    by_scale = {scale: [case for case in cases.values() if case["scale"] == scale] for scale in _SCALES}
    summary = (
        [
            f"{scale} times",
            len(own),
            median(error(case["seconds"], case["real"]) for case in own),
            share(case["complete"] and case["low"] <= case["real"] <= case["high"] for case in own),
            median((case["high"] / case["low"] for case in own), ".1f"),
        ]
        for scale, own in by_scale.items()
    )
    each = (
        [pair[0]["key"].partition(" ")[0], *map(_cell, pair)] for pair in zip(*by_scale.values(), strict=True)
    )
    return {
        "scale": table(("data", "scripts", "median error", "interval holds", "high/low"), summary),
        "scale_cases": table(("script", *(f"error at {scale} times" for scale in _SCALES)), each),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--again", metavar="TEXT", help="measure again the scripts whose names hold this")
    parser.add_argument("--keep-real", action="store_true", help="with --again, only predict again")
    options, results = parser.parse_args(), Results("scale")
    for case, scale in ((case, scale) for case in CASES for scale in _SCALES):
        if results.lacks(key := f"{case[0].name} {scale}", options.again):
            real = results.cases.get(key, {}).get("real") if options.keep_real else None
            results.add(key, scale=scale, **_measured(*case, scale, real))
            print(key, _cell(results.cases[key]), file=sys.stderr, flush=True)
    show("\n".join(tables().values()))


if __name__ == "__main__":
    main()
