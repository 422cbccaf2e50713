"""Public scripts that nobody here wrote: our answer, and then the real run.

Run it again to carry on.
"""

import argparse
import csv
import json
import os
import shlex
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from benchmarks.common import SHARED, Results, error, median, share, show, table
from benchmarks.processes import Run, memory_table, run_python
from fptc_tui.text import duration

_FOLDER = SHARED / "scripts"
_QUIET = {"MPLBACKEND": "Agg", "MLFLOW_DISABLE_TELEMETRY": "true", "DO_NOT_TRACK": "1"}
_LONG_SECONDS = 60
_KEPT = "seconds", "low", "high", "complete", "warning_codes", "peak_bytes", "peak_high_bytes"


@contextmanager
def _copy_of(script: dict[str, str]) -> Iterator[Path]:
    """Give the working folder, in a fresh copy of the script's."""
    with tempfile.TemporaryDirectory() as folder:
        copy = shutil.copytree(_FOLDER / script["name"], Path(folder, "copy"), copy_function=shutil.copyfile)
        for each in (copy, *copy.rglob("*")):
            each.chmod(0o755)
        yield copy / script["cwd"]


def timed(words: list[Any], folder: Path) -> Run:
    return run_python(words, folder, os.environ | _QUIET | {"FPTC_STORE": str(folder / ".store")})


def predicted(words: list[Any], folder: Path) -> dict[str, Any]:
    waited, _, output = timed(["-m", "fptc_tui", "predict", "--json", "--no-save", *words], folder)
    answer = json.loads(output)
    loading = sum(each["seconds"] for each in answer["tree"] if each["name"].startswith(_LOADING))
    kept = {key: answer[key] for key in _KEPT}
    return kept | {"waited": waited, "cost": answer["cost_seconds"], "loading": loading}


_LOADING = "Python", "import ", "from "


def _case_row(case: dict[str, Any]) -> list[object]:
    seconds, low, high, real = (duration(case[key]) for key in ("seconds", "low", "high", "real"))
    guess = f"{seconds} ({low} to {high})" if case["complete"] else "incomplete"
    guess += ", measured" * ("measured" in case["warning_codes"])
    return [case["key"], guess, real, f"{case['seconds'] / case['real'] - 1:+.0%}", f"{_cost(case):.2f}"]


def _cost(case: dict[str, Any]) -> float:
    return case["waited"] / case["real"]


def tables() -> dict[str, str]:
    cases = list(Results("public").cases.values())
    complete = [case for case in cases if case["complete"]]
    long = [case for case in cases if case["real"] >= _LONG_SECONDS]
    summary = {
        "scripts": len(cases),
        "complete": share(case["complete"] for case in cases),
        "median error": median(error(case["seconds"], case["real"]) for case in complete),
        "interval holds": share(case["low"] <= case["real"] <= case["high"] for case in complete),
        "high/low": median((case["high"] / case["low"] for case in complete), ".1f"),
        "highest cost": f"{max(map(_cost, cases)):.2f}×",
        "cost from a minute": median((case["waited"] - case["loading"]) / case["real"] for case in long),
    }
    header = "script", "predicted (90% interval)", "real", "error", "waited ÷ real"
    return {
        "public": table(list(summary), [list(summary.values())]),
        "public_memory": memory_table(cases),
        "public_cases": table(header, map(_case_row, cases)),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--again", metavar="TEXT", help="measure again the scripts whose names hold this")
    parser.add_argument("--keep-real", action="store_true", help="with --again, only predict again")
    options, results = parser.parse_args(), Results("public")
    for script in csv.DictReader((_FOLDER / "manifest.csv").read_text().splitlines()):
        if not results.lacks(name := script["name"], options.again):
            continue
        file, arguments = os.path.relpath(script["script"], script["cwd"]), shlex.split(script["args"])
        with _copy_of(script) as folder:
            found = predicted(["--script", file, "--", *arguments], folder)
            kept = options.keep_real and results.cases.get(name)
            real, peak = (kept["real"], kept["real_bytes"]) if kept else timed([file, *arguments], folder)[:2]
            results.add(name, **found, real=real, real_bytes=peak)
        print(*_case_row(results.cases[name]), *found["warning_codes"], file=sys.stderr, flush=True)
    show("\n".join(tables().values()))


if __name__ == "__main__":
    main()
