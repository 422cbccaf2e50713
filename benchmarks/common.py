"""What the benchmarks share: the datasets, a resumable file of results, timing and printing."""

import copy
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

from fptc_tui.data.features import standardise
from fptc_tui.data.load import load
from fptc_tui.data.options import ReadOptions

ROOT = Path(__file__).resolve().parents[1]
SHARED = ROOT.parent / "shared"
RESULTS = ROOT / "benchmarks" / "results"


def file_of(name: str) -> tuple[Path, str]:
    """A dataset's file, and its task from the manifest beside it."""
    for folder in (SHARED / "data", SHARED / "large"):
        if (path := folder / f"{name}.csv.gz").exists():
            lines = (folder / "manifest.csv").read_text().splitlines()
            about = next(line for line in lines if line.startswith(f"{name},"))
            return path, "regression" if ",regression," in about else "classification"
    sys.exit(f"This benchmark needs {name}.csv.gz in {SHARED}/data or {SHARED}/large.")


@cache
def dataset(name: str, form: str = "dense") -> tuple[Any, Any]:
    """`form` is dense, float32 or sparse, which are standardised; raw, which is not; or the table as read."""
    warnings.simplefilter("ignore")
    path, task = file_of(name)
    loaded = load(str(path), ReadOptions(task=task, scale=False), encode=form != "table")
    if form == "table":
        return loaded.X, loaded.y
    X = sparse.csr_matrix(loaded.X) if form == "sparse" else loaded.X
    X = X if form == "raw" else standardise(X)
    y = loaded.y if loaded.classes else (loaded.y - loaded.y.mean()) / loaded.y.std()
    return X.astype("float32") if form == "float32" else X, y


def timed_fit(model: Any, X: Any, y: Any, **fit_params: Any) -> float:
    model = copy.deepcopy(model)
    start = time.perf_counter()
    model.fit(X, y, **fit_params)
    return time.perf_counter() - start


class Results:
    """One JSON line a case, so that an interrupted benchmark carries on."""

    def __init__(self, name: str) -> None:
        self._path = RESULTS / f"{name}.jsonl"
        lines = self._path.read_text().splitlines(keepends=True) if self._path.exists() else []
        self.cases = {
            case["key"]: case for case in (json.loads(line) for line in lines if line.endswith("}\n"))
        }

    def add(self, key: str, **case: Any) -> None:
        self.cases[key] = {**case, "key": key}
        self.keep(self.cases)

    def keep(self, keys: Iterable[str]) -> None:
        """Write these cases, and no others."""
        self.cases = {key: self.cases[key] for key in keys}
        RESULTS.mkdir(exist_ok=True)
        self._path.write_text("".join(json.dumps(case) + "\n" for case in self.cases.values()))

    def lacks(self, key: str, again: str | None) -> bool:
        return key not in self.cases or (again is not None and again in key)


def error(predicted: float, actual: float) -> float:
    return abs(predicted - actual) / actual


def median(values: Iterable[float], form: str = ".1%") -> str:
    values = list(values)
    return format(statistics.median(values), form) if values else "–"


def share(flags: Iterable[bool]) -> str:
    flags = list(flags)
    return f"{sum(flags) / len(flags):.0%}" if flags else "–"


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines) + "\n"


def show(markdown: str) -> None:
    Console().print(Markdown(markdown)) if sys.stdout.isatty() else print(markdown)


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    show(table(header, rows))
