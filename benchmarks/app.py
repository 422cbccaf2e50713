"""The app on a real terminal: its first paint, its CPU and output, and what it costs the fits."""

import fcntl
import os
import pty
import random
import select
import signal
import statistics
import struct
import subprocess
import sys
import tempfile
import termios
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import psutil
from scipy.stats import bootstrap

from benchmarks.common import print_table
from benchmarks.nightly import with_a_past
from benchmarks.processes import run_python
from fptc_store import Calibration, HostResults, Store, Timing, digest
from fptc_tui.analysis.rough_cost import rough_seconds
from fptc_tui.measure.host import this_host
from fptc_tui.study import control, requests
from fptc_tui.study.run_state import RunState

EMPTY_APP = """
from textual.app import App
from textual.widgets import Static
class Empty(App):
    def compose(self): yield Static("Quick start")
Empty().run()
"""
WATCH_SECONDS = 15
ATTACHED = "fits with the app attached"
PAIRS, STARTS, SPELL_SECONDS = 300, 40, 0.5


class Terminal:
    def __init__(self, arguments: list[str], size: tuple[int, int]) -> None:
        self.master, inner = pty.openpty()
        fcntl.ioctl(inner, termios.TIOCSWINSZ, struct.pack("4H", size[1], size[0], 0, 0))
        self.start, environment = time.perf_counter(), {**os.environ, "TERM": "xterm-256color"}
        streams = {"stdin": inner, "stdout": inner, "stderr": inner}
        self.process = subprocess.Popen([sys.executable, *arguments], env=environment, **streams)
        os.close(inner)

    def read(self, seconds: float, until: bytes = b"\0never") -> int:
        """The number of bytes that came."""
        seen, end = b"", time.monotonic() + seconds
        while until not in seen and select.select([self.master], [], [], max(end - time.monotonic(), 0))[0]:
            seen += os.read(self.master, 2**16)
        return len(seen)

    def watch(self, key: bytes) -> str:
        os.write(self.master, key)
        self.read(6)
        process = psutil.Process(self.process.pid)
        before, written = sum(process.cpu_times()[:2]), self.read(WATCH_SECONDS)
        used = sum(process.cpu_times()[:2]) - before
        return f"{used / WATCH_SECONDS:.1%} of a core, {written / WATCH_SECONDS / 1000:.2f} KB/s"


@contextmanager
def opened(
    store: Store | None, size: tuple[int, int] = (160, 50), until: bytes = b"Quick start"
) -> Iterator[Terminal]:
    terminal = Terminal(["-m", "fptc_tui", "--store", str(store.path)] if store else ["-c", EMPTY_APP], size)
    try:
        terminal.read(30, until)
        yield terminal
    finally:
        terminal.process.kill()
        terminal.process.wait()
        os.close(terminal.master)


def fill_to_paper_size(store: Store) -> None:
    """Invented timings: only their number matters here."""
    (protocol, rounds), results = requests.PRESETS["paper"], HostResults(this_host())
    for model in requests.MODELS:
        run = Calibration(digest(model), model, "paper", protocol, rounds, 1e10, 1e10)
        results.calibrations.append(run)
        results.timings[run.id] = [
            Timing(number, v, n, 1, rough_seconds(model, n, v) * random.uniform(0.9, 1.1), 80)
            for number in range(rounds)
            for v in protocol.features
            for n in protocol.rows
        ]
    store.merge(results)


def first_paints(stores: list[Store | None]) -> list[float]:
    times: list[list[float]] = [[] for _ in stores]
    for _ in range(7):
        for store, found in zip(stores, times, strict=True):
            with opened(store) as terminal:
                found.append(time.perf_counter() - terminal.start)
    return list(map(statistics.median, times))


def home_with_a_job() -> str:
    """Watch Home while a job runs, in a store with a script's answer and 1,000 runs of that script."""
    with tempfile.TemporaryDirectory() as folder:
        store = with_a_past(folder, 1000)
        command = ["-m", "fptc_tui", "--store", str(store.path)]
        run_python([*command, "predict", "--script", "train.py", "--trust"], folder)
        Path(folder, "long.py").write_text("import time\nfor _ in range(1000):\n    time.sleep(0.1)\n")
        line = [sys.executable, *command, "watch", "--quiet", "--no-rehearsal", "long.py"]
        with subprocess.Popen(line, cwd=folder) as job, opened(store, (80, 24), b"long.py") as terminal:
            cost = terminal.watch(b"0")
            job.kill()
        return cost


Spell = tuple[float, float]


def _spell(wait: Callable[[float], object]) -> Spell:
    start = time.time()
    wait(SPELL_SECONDS)
    return start, time.time()


def _paused_and_not(terminal: Terminal) -> tuple[Spell, Spell]:
    """The app's one tick a second falls in the second spell, which so bears twice its share."""
    terminal.process.send_signal(signal.SIGSTOP)
    paused = _spell(time.sleep)
    terminal.process.send_signal(signal.SIGCONT)
    return paused, _spell(terminal.read)


def _absent_and_starting(store: Store) -> tuple[Spell, Spell]:
    absent, start = _spell(time.sleep), time.time()
    with opened(store) as terminal:
        terminal.read(SPELL_SECONDS)
    return absent, (start, time.time())


def slowdowns(store: Store) -> list[list[str]]:
    """One run goes on throughout. Spells are short and paired, since the machine's speed wanders."""
    run_state = RunState(store)
    control.submit(
        run_state,
        requests.calibration(models=["forest"], rounds=10_000, features=(150,), rows=(100, 101), trees=15),
    )
    time.sleep(5)
    try:
        pairs = {
            "fits with no app, against no app": [
                (_spell(time.sleep), _spell(time.sleep)) for _ in range(PAIRS // 3)
            ]
        }
        pairs["fits while the app starts"] = [_absent_and_starting(store) for _ in range(STARTS)]
        # Textual would repaint the whole screen at each SIGCONT. A blocked one still wakes it.
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGCONT])
        with opened(store) as terminal:
            terminal.read(5)
            pairs[ATTACHED] = [_paused_and_not(terminal) for _ in range(PAIRS)]
    finally:
        control.cancel(run_state)
    [timings] = store.results(this_host()).timings.values()

    def mean(spell: Spell) -> float:
        return statistics.fmean(
            t.seconds for t in timings if t.seconds and spell[0] + t.seconds < t.at < spell[1]
        )

    rows = []
    for name, spells in pairs.items():
        share = SPELL_SECONDS if name == ATTACHED else 1
        changes = [(mean(second) / mean(first) - 1) * share for first, second in spells]
        low, high = bootstrap([changes], np.median, confidence_level=0.9).confidence_interval
        rows.append([name, f"{np.median(changes):+.1%} (90% interval {low:+.1%} to {high:+.1%})"])
    return rows


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        empty, full = Store(f"{scratch}/empty"), Store(f"{scratch}/full")
        fill_to_paper_size(full)
        bare, *ours = first_paints([None, empty, full])
        rows = [
            [f"first paint, {name} store", f"{seconds:.2f} s, {seconds / bare:.2f} times an empty app"]
            for name, seconds in zip(("empty", "paper-size"), ours, strict=True)
        ]
        with opened(full) as terminal:
            rows.append(["idle", terminal.watch(b"0")])
        rows.append(["Home at 80×24, with a running job", home_with_a_job()])
        control.submit(RunState(full), requests.calibration("quick", rounds=100))
        try:
            for size, key, tab in (
                ((80, 24), b"6", "Progress"),
                ((160, 50), b"6", "Progress"),
                ((160, 50), b"7", "Tables"),
            ):
                with opened(full, size) as terminal:
                    rows.append([f"watching, {tab} tab at {size[0]}×{size[1]}", terminal.watch(key)])
        finally:
            control.cancel(RunState(full))
        rows += slowdowns(empty)
    print_table(["measure", "result"], rows)


if __name__ == "__main__":
    main()
