"""The reader against `pandas.read_csv`, in time and memory, each in a new process."""

import multiprocessing
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.common import SHARED, print_table
from fptc_tui.data.load import load
from fptc_tui.measure.memory import PeakMeter

REPEATS = 3


def write_tall(path: Path, rows: int) -> Path:
    random = np.random.default_rng(0)
    block = pd.DataFrame(random.normal(size=(10_000, 50)).round(4)).add_prefix("x")
    block["target"] = random.integers(2, size=len(block))
    header, _, lines = block.to_csv(index=False).partition("\n")
    path.write_text(header + "\n" + lines * (rows // len(block)))
    return path


def _read(path: Path, ours: bool) -> tuple[float, float]:
    """Seconds, and the peak over the matrix's size."""
    meter, start = PeakMeter(), time.perf_counter()
    matrix = load(str(path)).X if ours else pd.read_csv(path)
    return time.perf_counter() - start, meter.peak() / (8 * matrix.size)


def compare(name: str, path: Path) -> list[str]:
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        found = np.array(
            [[pool.apply(_read, (path, ours)) for ours in (False, True)] for _ in range(REPEATS)]
        )
    (theirs, their_peak), (ours, peak) = np.median(found, axis=0)
    return [
        name,
        f"{theirs:.2f}",
        f"{ours:.2f}",
        f"{2 * theirs + 0.5:.2f}",
        f"{their_peak:.1f}",
        f"{peak:.1f}",
    ]


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        tall = Path(scratch, "tall.csv")
        rows = [compare(f"{count:,} × 50", write_tall(tall, count)) for count in (100_000, 1_000_000)]
    rows.append(compare("dexter, 300 × 20,000", SHARED / "data" / "dexter.csv.gz"))
    print_table(
        ["file", "pandas, s", "ours, s", "allowed, s", "pandas peak / matrix", "our peak / matrix"], rows
    )


if __name__ == "__main__":
    main()
