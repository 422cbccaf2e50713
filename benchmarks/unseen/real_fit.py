"""One real fit, in a process that holds only its data, as a job would."""

import json
import pickle
import sys
import time
import warnings
from pathlib import Path

import psutil


def _processes() -> list[psutil.Process]:
    return [psutil.Process(), *psutil.Process().children(recursive=True)]


def _high_water(process: psutil.Process) -> int:
    return int(Path(f"/proc/{process.pid}/status").read_text().partition("VmHWM:")[2].split()[0]) * 1024


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with Path(sys.argv[1]).open("rb") as file:
        model, X, y, keywords = pickle.load(file)
    before, start = time.process_time(), time.perf_counter()
    model.fit(X, y, **keywords)
    seconds, cpu = time.perf_counter() - start, sum(sum(each.cpu_times()[:4]) for each in _processes())
    print(json.dumps({"seconds": seconds, "cpu": cpu - before, "peak": sum(map(_high_water, _processes()))}))
