"""Today's code against an earlier commit's, by turns, on a sample of three benchmarks' shorter cases."""

import argparse
import json
import random
import statistics
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from benchmarks import live
from benchmarks.common import ROOT, Results, error, median, share, show, table
from benchmarks.earlier import checked_out, environment_of

_SAMPLES = {"predict": (30, 1, 8), "rehearsal": (14, 4, 21), "live": (7, 5, 24)}  # how many, of what seconds
_ASKS = 2
Server = Callable[..., Any]


@contextmanager
def _serving(root: Path) -> Iterator[Server]:
    line = [sys.executable, "-P", str(ROOT / "benchmarks" / "case_server.py")]
    streams = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(line, env=environment_of(root), text=True, **streams) as server:

        def ask(*words: str) -> Any:
            print(json.dumps(words), file=server.stdin, flush=True)
            return json.loads(server.stdout.readline())

        yield ask


def _sample(benchmark: str, seed: int) -> list[str]:
    count, shortest, longest = _SAMPLES[benchmark]
    seconds = {
        key: case.get("real") or statistics.fmean(case.get("truth") or [0])
        for key, case in Results(benchmark).cases.items()
        if not key.endswith(", again")
    }
    return random.Random(seed).sample([key for key in seconds if shortest < seconds[key] < longest], count)


def _measured(benchmark: str, key: str, turn: int, servers: dict[str, Server]) -> dict[str, list[Any]]:
    found: dict[str, list[Any]] = {name: [] for name in servers}
    for repeat in range(1 if benchmark == "live" else _ASKS):
        for name in list(servers)[:: (-1) ** (turn + repeat)]:  # neither is always first
            found[name].append(servers[name]("ask", benchmark, key))
        if benchmark != "live" and not repeat:
            real = servers["today"]("run", benchmark, key)
    return found if benchmark == "live" else {name: [each | real for each in found[name]] for name in found}


def _figures(benchmark: str, answers: list[dict[str, Any]]) -> list[str]:
    if benchmark == "live":
        errors = [live._error(case, at) for case in answers for at in live.SHARES]
        return [median(errors), share(live._holds(c, point) for c in answers for point in c["points"]), "–"]
    return [
        median(error(each["seconds"], each["real"]) for each in answers),
        share(each["complete"] and each["low"] <= each["real"] <= each["high"] for each in answers),
        median((each["cost"] for each in answers), ".2f"),
    ]


def _apart(pairs: Iterator[tuple[Any, Any]]) -> str:
    return median(abs(one["seconds"] / other["seconds"] - 1) for one, other in pairs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("commit")
    parser.add_argument("benchmarks", nargs="*", default=list(_SAMPLES), help="some of: %(default)s")
    parser.add_argument("--seed", type=int, default=0)
    arguments, rows = parser.parse_args(), []
    with checked_out(arguments.commit) as folder, _serving(folder) as earlier, _serving(ROOT) as today:
        servers = {arguments.commit: earlier, "today": today}
        for benchmark in arguments.benchmarks:
            cases = []
            for turn, key in enumerate(_sample(benchmark, arguments.seed)):
                cases.append(_measured(benchmark, key, turn, servers))
                print(key, json.dumps(cases[-1]), file=sys.stderr, flush=True)
            for name in servers:
                figures = _figures(benchmark, [each for case in cases for each in case[name]])
                noise = "–" if benchmark == "live" else _apart(case[name] for case in cases)
                rows.append([benchmark, name, len(cases), *figures, noise])
    header = "benchmark", "code", "cases", "median error", "interval holds", "cost, s", "two asks differ by"
    show(table(header, rows))


if __name__ == "__main__":
    main()
