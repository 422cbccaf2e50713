"""Training loops: each script is priced, and then really run once under `watch`.

python -m benchmarks.loops [--again TEXT] [--only TEXT] takes an hour, and needs the heavy libraries.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from benchmarks.common import ROOT, Results, error, file_of, median, share, show, table
from fptc_tui.live.watch.settings import WatchSettings
from fptc_tui.text import duration

_LONG = 600
_TENTH = 0.1


class Case(NamedTuple):
    script: str
    data: str
    length: int  # its epochs, steps, trees or seconds
    is_held_out: bool = False  # it was written after the constants were frozen
    flag: tuple[str, ...] = ()

    def words(self, times=1):
        folder = "examples" if self.flag else "benchmarks/scripts/loops"
        return [
            str(ROOT / folder / self.script),
            str(file_of(self.data)[0]),
            *self.flag,
            str(times * self.length),
        ]


CASES = [
    Case("tabular_mlp.py", "adult", 88),
    Case("digits_cnn.py", "optdigits", 16),
    Case("char_lstm.py", "banking77", 2700),
    Case("lightning_autoencoder.py", "adult", 42),
    Case("keras_prices.py", "california_housing", 30),
    Case("skorch_search.py", "pendigits", 45),
    Case("per_route.py", "flights", 110),
    Case("timed_embedding.py", "flights", 60),
    Case("folds_then_all.py", "casp", 32),
    Case("streamed_text.py", "banking77", 52),
    Case("finetune_banking77.py", "banking77", 3, flag=("--epochs",)),
    Case("gru_intents.py", "banking77", 49, True),
    Case("small_gpt.py", "banking77", 5400, True),
    Case("lightning_boards.py", "connect4", 5600, True),
    Case("keras_two_stages.py", "optdigits", 42, True),
    Case("numpy_network.py", "pendigits", 720, True),
    Case("per_airport.py", "flights", 1600, True),
]


def _predicted(words, **options):
    line = [sys.executable, "-m", "fptc_tui", "predict", "--json", "--script", words[0], "--", *words[1:]]
    return json.loads(subprocess.run(line, capture_output=True, check=True, **options).stdout)


def _cost(answer, empty):
    """The command's cost, less that of an empty script and less the script's own imports and loading."""
    own = sum(
        part["seconds"]
        for part in answer["tree"]
        if not (part["parts"] or part["loop"]) and "Python's start" not in part["name"]
    )
    return max(answer["cost_seconds"] - empty - own, 0)


def measure(case):
    with tempfile.TemporaryDirectory() as folder:
        variables = {"FPTC_STORE": f"{folder}/store", "WITNESS": f"{folder}/seen", "KERAS_BACKEND": "torch"}
        options = {"cwd": folder, "env": os.environ | variables | {"HF_HUB_OFFLINE": "1"}}
        Path(folder, "empty.py").touch()
        empty = _predicted(["empty.py"], **options)["cost_seconds"]
        answer, tenfold = (_predicted(case.words(times), **options) for times in (1, 10))
        script, *arguments = case.words()
        settings = WatchSettings(
            script, tuple(arguments), "run", f"{folder}/store", "0" * 12, None, 120, False, "denied"
        )
        with Path(folder, "log").open("w") as log:
            line = [sys.executable, str(ROOT / "benchmarks" / "loop_witness.py"), *settings.words()]
            subprocess.run(line, stdout=log, stderr=log, check=True, **options)
        seen = json.loads(Path(folder, "seen").read_text())
    real = seen["seconds"]
    reading = next(each for each in seen["readings"] if each["at"] >= _TENTH * real)
    by_first_turn = None
    if len(turns := seen["turns"]) > 1:
        by_first_turn = (
            turns[0][0] + (turns[1][0] - turns[0][0]) / max(turns[1][1] - turns[0][1], 1) * turns[0][2]
        )
    return {
        "held_out": case.is_held_out,
        "real": real,
        **{key: answer[key] for key in ("seconds", "low", "high", "complete", "peak_bytes", "warning_codes")},
        "cost": _cost(answer, empty),
        "tenfold_cost": _cost(tenfold, empty),
        "whole_cost": answer["cost_seconds"],
        "first_turn": by_first_turn,
        "tenth": reading,
        "watching": seen["watching"] / real,
    }


def _row(name, cases, figures):
    """`figures` gives a case's time with its interval. A case with no figure counts as a miss."""
    pairs = [(found, case["real"]) for case in cases if (found := figures(case))]
    errors = [error(found[0], real) for found, real in pairs]
    close = share(0.5 <= found[0] / real <= 2 for found, real in pairs)
    holds = [found[1] <= real <= found[2] for found, real in pairs if len(found) > 1]
    return name, f"{len(pairs)} of {len(cases)}", median(errors), close, share(holds)


def _at_a_tenth(key):
    def figures(case):
        left = case["tenth"][key]
        return left and [case["tenth"]["at"] + each for each in (left if isinstance(left, list) else [left])]

    return figures


def _before(case):
    return case["complete"] and [case["seconds"], case["low"], case["high"]]


def tables():
    cases = Results("loops").cases
    every, held = list(cases.values()), [each for each in cases.values() if each["held_out"]]
    summary = [
        _row("**before it runs**", every, _before),
        _row("the same, held-out scripts only", held, _before),
        _row("**a tenth of the way in**", every, _at_a_tenth("watch")),
        _row("the same, held-out scripts only", held, _at_a_tenth("watch")),
        _row("the same, with no rehearsal", every, _at_a_tenth("alone")),
        _row(
            "habit: the first epoch times the epochs",
            every,
            lambda case: case["first_turn"] and [case["first_turn"]],
        ),
        _row("habit: the script's own bar, a tenth of the way in", every, _at_a_tenth("bar")),
    ]
    groups = {
        "under 10 minutes": [c for c in every if c["real"] < _LONG],
        "10 minutes or more": [c for c in every if c["real"] >= _LONG],
    }
    costs = [
        (
            name,
            len(group),
            median(each["cost"] / each["real"] for each in group),
            median((each["cost"] for each in group), ".1f") + " s",
            median((each["tenfold_cost"] for each in group), ".1f") + " s",
            median((each["watching"] for each in group), ".2%"),
        )
        for name, group in groups.items()
    ]

    def off(found, case):
        return f"{found[0] / case['real'] - 1:+.0%}" if found else "–"

    each = [
        (
            name + " (held out)" * case["held_out"],
            duration(case["real"]),
            f"{duration(case['low'])} to {duration(case['high'])}",
            *(off(figures(case), case) for figures in (_before, _at_a_tenth("watch"), _at_a_tenth("alone"))),
            duration(case["cost"]),
        )
        for name, case in cases.items()
    ]
    return {
        "loops": table(
            ("answer", "scripts with one", "median error", "within 2×", "interval holds"), summary
        ),
        "loop_costs": table(
            (
                "real time",
                "scripts",
                "cost of pricing",
                "in seconds",
                "with ten times the epochs",
                "watching",
            ),
            costs,
        ),
        "loop_scripts": table(
            ("script", "real", "90% interval", "error before", "at a tenth", "with no rehearsal", "cost"),
            each,
        ),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--again", help="measure again the scripts whose names have this")
    parser.add_argument("--only", default="", help="measure only the scripts whose names have this")
    asked, results = parser.parse_args(), Results("loops")
    for case in CASES:
        if asked.only in case.script and results.lacks(case.script, asked.again):
            results.add(case.script, **measure(case))
    show("\n".join(tables().values()))
