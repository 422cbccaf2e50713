"""The runner's overhead on a preset, and the memory of the paper preset's widest job."""

import argparse
import tempfile
import time
from pathlib import Path

import psutil

from fptc_store import Store
from fptc_tui.measure.host import this_host
from fptc_tui.study import control, requests
from fptc_tui.study.run_state import RunState


def high_water(process: psutil.Process) -> int:
    lines = Path(f"/proc/{process.pid}/status").read_text().splitlines()
    return next((int(line.split()[1]) * 1024 for line in lines if line.startswith("VmHWM")), 0)


def run(store: Store, request: requests.Request) -> tuple[float, float, int]:
    """Wall seconds, fit seconds, and the peak memory of the runner and its worker together."""
    run_state, peaks, start = RunState(store), {}, time.perf_counter()
    control.submit(run_state, request)
    while run_state.is_running():
        for child in psutil.Process().children(recursive=True):
            try:
                peaks[child.pid] = max(peaks.get(child.pid, 0), high_water(child))
            except OSError:
                continue
        time.sleep(0.5)
    wall = time.perf_counter() - start
    timings = store.results(this_host()).timings.values()
    return wall, sum(timing.seconds or 0 for run in timings for timing in run), sum(peaks.values())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", choices=["overhead", "memory"])
    parser.add_argument("--preset", default="standard", choices=list(requests.PRESETS))
    parser.add_argument("--store", help="an empty folder in which to keep the calibration")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        store = Store(arguments.store or scratch)
        if arguments.measure == "overhead":
            wall, fits, _ = run(store, requests.calibration(arguments.preset))
            print(f"{wall:.0f} s in all, {fits:.0f} s of fits, overhead {wall / fits - 1:.1%}")
        else:
            widest = requests.calibration("paper", rounds=1, features=(9519,), rows=(100, 6100))
            wall, _, peak = run(store, widest)
            print(f"paper preset, 6,100 × 9,519, both models: {peak / 1e9:.2f} GB at peak, {wall:.0f} s")


if __name__ == "__main__":
    main()
