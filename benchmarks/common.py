"""What the benchmarks share: the datasets, a resumable file of results, timing and printing."""

import json
import statistics
import sys
import time
import warnings
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.markdown import Markdown
from scipy import sparse
from sklearn.base import clone

from fptc_tui.data.features import standardise
from fptc_tui.data.load import load
from fptc_tui.data.options import ReadOptions

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
RESULTS = Path(__file__).parent / "results"

warnings.simplefilter("ignore")


def tasks(folder: Path = DATA) -> dict[str, str]:
    """Each dataset's name and task, from the folder's manifest."""
    if not (folder / "manifest.csv").exists():
        sys.exit(f"This benchmark needs the datasets and their manifest.csv in {folder}.")
    return dict(line.split(",")[:2] for line in (folder / "manifest.csv").read_text().splitlines()[1:])


@cache
def dataset(name: str, form: str = "dense") -> tuple[Any, Any]:
    """`form` is dense, float32, sparse or raw. All but raw are standardised."""
    loaded = load(str(DATA / f"{name}.csv.gz"), ReadOptions(task=tasks()[name], scale=False))
    X = sparse.csr_matrix(loaded.X) if form == "sparse" else loaded.X
    X = X if form == "raw" else standardise(X)
    y = loaded.y if loaded.classes else (loaded.y - loaded.y.mean()) / loaded.y.std()
    return X.astype("float32") if form == "float32" else X, y


def timed_fit(model: Any, X: Any, y: Any) -> tuple[float, Any]:
    model = clone(model)
    start = time.perf_counter()
    model.fit(X, y)
    return time.perf_counter() - start, model


class Results:
    """One JSON line a case, so that an interrupted benchmark carries on."""

    def __init__(self, name: str) -> None:
        RESULTS.mkdir(exist_ok=True)
        self._path = RESULTS / f"{name}.jsonl"
        lines = self._path.read_text().splitlines(keepends=True) if self._path.exists() else []
        self.cases = {
            case["key"]: case for case in (json.loads(line) for line in lines if line.endswith("}\n"))
        }

    def add(self, key: str, **case: Any) -> None:
        self.cases[key] = {"key": key, **case}
        self._path.write_text("".join(json.dumps(case) + "\n" for case in self.cases.values()))


def error(predicted: float, actual: float) -> float:
    return abs(predicted - actual) / actual


def median(values: Iterable[float], form: str = ".1%") -> str:
    values = list(values)
    return format(statistics.median(values), form) if values else "–"


def share(flags: Iterable[bool]) -> str:
    flags = list(flags)
    return f"{sum(flags) / len(flags):.0%}" if flags else "–"


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    lines = [header, ["---"] * len(header), *rows]
    text = "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines) + "\n"
    Console().print(Markdown(text)) if sys.stdout.isatty() else print(text)
