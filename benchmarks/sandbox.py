"""How much the sandbox slows a script's own loading, in namespaces and behind Landlock alone."""

import os
import sqlite3
import statistics
import subprocess
import sys
import tempfile
from contextlib import chdir, closing
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from benchmarks.common import Results, file_of, show, table
from tests import sandboxed
from tests.machines import Machine

_ROUNDS = 11
_FILES = 3000
SANDBOXES = {"namespaces": Machine("new"), "Landlock": Machine("container")}
# What is not timed, and what is.
LOADS = {
    "a CSV file of 327,000 rows": ("import pandas", "pandas.read_csv('flights.csv')"),
    "the same, compressed": ("import pandas", "pandas.read_csv('flights.csv.gz')"),
    "the same as Parquet, five times": (
        "import pandas, pyarrow.parquet",
        "[pandas.read_parquet('flights.parquet') for _ in range(5)]",
    ),
    "the same from SQLite": (
        "import pandas, sqlite3",
        "pandas.read_sql('SELECT * FROM flights', sqlite3.connect('flights.db'))",
    ),
    "importing PyTorch": ("", "import torch"),
    f"{_FILES:,} JPEG images of 224 × 224": (
        "import glob, PIL.Image",
        "for name in glob.glob('images/*'): PIL.Image.open(name).load()",
    ),
    f"{_FILES:,} NumPy files of 4 kB": (
        "import glob, numpy",
        "for name in glob.glob('arrays/*'): numpy.load(name)",
    ),
}


def _lay_out() -> None:
    Path("flights.csv.gz").write_bytes(file_of("flights")[0].read_bytes())
    flights, chance = pd.read_csv("flights.csv.gz"), np.random.default_rng(0)
    flights.to_csv("flights.csv", index=False)
    flights.to_parquet("flights.parquet")
    with closing(sqlite3.connect("flights.db")) as database:
        flights.to_sql("flights", database)
    for folder in ("images", "arrays"):
        Path(folder).mkdir()
    for number in range(_FILES):
        pixels = chance.integers(256, size=(28, 28, 3), dtype=np.uint8)
        Image.fromarray(pixels).resize((224, 224)).save(f"images/{number}.jpg")
        np.save(f"arrays/{number}.npy", chance.random(500))


def _seconds(machine: Machine | None, before: str, timed: str) -> float:
    source = (
        f"import time\n{before}\nstart = time.perf_counter()\n{timed}\nprint(time.perf_counter() - start)"
    )
    if machine:
        return float(sandboxed.succeed(machine, source).out)
    return float(subprocess.check_output([sys.executable, "-c", source]))


def _in_turn(before: str, timed: str) -> dict[str, list[float]]:
    """Each round has one run of each, and another goes first."""
    machines = [("plain", None), *SANDBOXES.items()]
    found: dict[str, list[float]] = {name: [] for name, _ in machines}
    _seconds(None, before, timed)  # so that the files are cached
    for turn in range(_ROUNDS):
        for name, machine in machines[turn % 3 :] + machines[: turn % 3]:
            found[name].append(_seconds(machine, before, timed))
    return found


def _slowdown(case: dict[str, list[float]], name: str) -> str:
    low, middle, high = statistics.quantiles(
        each / plain - 1 for each, plain in zip(case[name], case["plain"], strict=True)
    )
    return f"{middle:+.0%} ({low:+.0%} to {high:+.0%})"


def tables() -> dict[str, str]:
    rows = (
        [key, f"{statistics.median(case['plain']):.2f} s", *(_slowdown(case, name) for name in SANDBOXES)]
        for key, case in Results("sandbox").cases.items()
    )
    return {"sandbox": table(("loading", "outside", "in namespaces", "behind Landlock"), rows)}


if __name__ == "__main__":
    results = Results("sandbox")
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        os.environ["HOME"] = f"{folder}/home"
        _lay_out()
        for key, lines in LOADS.items():
            if results.lacks(key, None):
                results.add(key, **_in_turn(*lines))
    show(tables()["sandbox"])
