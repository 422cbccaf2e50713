"""Alarms over simulated nights with this machine's noise, and `jobs` and `history` on a long past."""

import argparse
import json
import random
import statistics
import tempfile
from collections.abc import Iterator
from pathlib import Path

import msgspec
from msgspec.structs import replace
from sklearn.datasets import load_digits
from sklearn.ensemble import RandomForestClassifier

from benchmarks.common import Results, share, show, table, timed_fit
from benchmarks.processes import run_python
from fptc_store import Store
from fptc_store.jobs import KEPT_JOBS
from fptc_store.trends import JobRun, RunFacts
from fptc_tui.analysis.run_drift import RUNS_HEEDED, verdicts
from fptc_tui.text import duration

_NIGHTS, _SLOWDOWN, _FIRST_SLOWED, _TOLD_WITHIN = 200, 1.5, 10, 3
_ADDED_NOISE, _QUIET_NOISE = (0.1, 0.2), 0.05
_PASTS, _REPEATS = (100, 100_000), 5
_SCRIPT = """
from sklearn.datasets import load_digits
from sklearn.ensemble import RandomForestClassifier
RandomForestClassifier().fit(*load_digits(return_X_y=True))
"""


def _noise() -> list[float]:
    """Each night's time over the median, from one short fit again and again. Long jobs vary less."""
    data, model = load_digits(return_X_y=True), RandomForestClassifier(200, random_state=0)
    seconds = [timed_fit(model, *data) for _ in range(_NIGHTS)]
    return [round(each / statistics.median(seconds), 4) for each in seconds]


def _alarms(factors: list[float]) -> list[bool]:
    runs = [
        JobRun(f"{night:08x}", "", night, 3600 * each, "done", RunFacts())
        for night, each in enumerate(factors)
    ]
    return [bool(each.in_a_row) for each in verdicts(runs)]


def _kinds_of_noise(measured: list[float]) -> Iterator[tuple[str, list[float]]]:
    """Nights are a day apart, so they are drawn in a random order. The repeats were a second apart."""
    chance = random.Random(0)
    nights = chance.sample(measured, len(measured))
    yield "this machine's", nights
    for added in _ADDED_NOISE:
        yield f"the same, with {added:.0%} more", [each * chance.lognormvariate(0, added) for each in nights]
    yield "a quiet machine's, simulated", [chance.lognormvariate(0, _QUIET_NOISE) for _ in nights]
    yield "this machine's, in the order measured", measured


def _alarm_row(name: str, noise: list[float]) -> list[object]:
    told = []
    for night in range(_FIRST_SLOWED, _NIGHTS - _TOLD_WITHIN):
        slowed = [_SLOWDOWN * each for each in noise[night : night + _TOLD_WITHIN]]
        told.append(any(_alarms(noise[max(night - RUNS_HEEDED, 0) : night] + slowed)[-_TOLD_WITHIN:]))
    false = _alarms(noise)
    return [name, f"{statistics.pstdev(noise):.1%}", share(told), f"{sum(false) / len(false):.1%}"]


def with_a_past(folder: str, count: int) -> Store:
    """Make a store in which one real run stands for that many, with its fit, its job and its tree."""
    Path(folder, "train.py").write_text(_SCRIPT)
    store = Store(Path(folder, "store"))
    run_python(["-m", "fptc_tui", "--store", store.path, "watch", "--no-rehearsal", "train.py"], folder)
    [job] = store.registry.jobs(1)
    for file, clock in (
        (next(store.path.glob("trends/*")), "started"),
        (next(store.path.glob("fits/*/*l")), "at"),
    ):
        record = json.loads(file.read_bytes())
        copies = (record | {"id": f"{night:012x}", clock: 1e9 + 600 * night} for night in range(count))
        file.write_bytes(b"".join(b"\n" + msgspec.json.encode(each) for each in copies))
    for night in range(min(count, KEPT_JOBS)):  # the store keeps no more
        store.registry.end(replace(job, id=f"{night:012x}", updated=1e9 + 600 * night, facts=None))
    return store


def _commands() -> dict[str, list[float]]:
    with tempfile.TemporaryDirectory() as few, tempfile.TemporaryDirectory() as many:
        stores = [with_a_past(*each) for each in zip((few, many), _PASTS, strict=True)]
        found = {}
        for command in ("jobs", "history"):
            lines = [["-m", "fptc_tui", "--store", store.path, command] for store in stores]
            turns = [[run_python(line, few).seconds for line in lines] for _ in range(_REPEATS)]
            found[command] = [statistics.median(each) for each in zip(*turns, strict=True)]
        return found


def tables() -> dict[str, str]:
    cases = Results("nightly").cases
    header = "noise", "its deviation", "slowdowns told by their third run", "healthy runs with an alarm"
    times = cases["commands"]["seconds"].items()
    return {
        "alarms": table(header, (_alarm_row(*each) for each in _kinds_of_noise(cases["noise"]["factors"]))),
        "long_past": table(
            ("command", *(f"after {count:,} runs" for count in _PASTS), "ratio"),
            (
                [f"`{name}`", duration(few), duration(many), f"{many / few:.2f}"]
                for name, (few, many) in times
            ),
        ),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--again", metavar="TEXT", help="measure `noise` or `commands` again")
    again, results = parser.parse_args().again, Results("nightly")
    if results.lacks("noise", again):
        results.add("noise", factors=_noise())
    if results.lacks("commands", again):
        results.add("commands", seconds=_commands())
    show("\n".join(tables().values()))


if __name__ == "__main__":
    main()
