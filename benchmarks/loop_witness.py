"""Runs a script as `watch` does, and writes down each second what could be said of its time left.

Beside what `watch` says, that is what it would say with no rehearsal, and what two habits give.
"""

import atexit
import json
import os
import sys
import threading
import time
from pathlib import Path

from fptc_tui.live import monitor
from fptc_tui.live.steps import roots
from fptc_tui.live.watch.run import main

_SECONDS = 1.0
readings: list[dict] = []
first_turns: list[
    tuple[float, int, float]
] = []  # when the outermost loop's count changed, to what, of how many
our_seconds = [0.0]


def by_bar(count):
    """The time left on the script's own progress bar. Keras draws its own, for the epoch in hand."""
    bars = sorted(
        getattr(getattr(sys.modules.get("tqdm"), "tqdm", None), "_instances", ()), key=lambda bar: bar.start_t
    )
    for shown in (bar.format_dict for bar in bars if not bar.disable):
        if shown["total"] and shown["n"]:
            return (shown["total"] - shown["n"]) / (shown["rate"] or shown["n"] / shown["elapsed"])
    if "keras" in sys.modules and count and count.inner and count.inner.done:
        return (time.monotonic() - roots[0].began - first_turns[-1][0]) * (
            count.inner.total / count.inner.done - 1
        )
    return None


def witness():
    due = 0.0
    while True:
        time.sleep(0.1)
        if not (roots and roots[0].monitor):
            continue
        root, now = roots[0], time.monotonic()
        count = root.loops.count
        if count and count.total and (not first_turns or count.done != first_turns[-1][1]):
            first_turns.append((now - root.began, count.done, count.total))
        if now > due:
            due, told, alone = now + _SECONDS, root.monitor.progress(), root.loops.left_of_job(now)
            watched = told.remaining and [told.remaining, told.low, told.high]
            unrehearsed = alone and [alone.seconds, alone.low, alone.high]
            readings.append(
                {
                    "at": told.elapsed,
                    "watch": watched,
                    "alone": unrehearsed,
                    "bar": by_bar(count),
                    "current": told.current,
                }
            )


def timed(run):
    def run_timed(*arguments):
        run(*arguments)
        our_seconds[0] = time.thread_time()

    return run_timed


def write():
    if os.getpid() == PID:
        seconds = time.monotonic() - roots[0].began
        found = {
            "seconds": seconds,
            "readings": readings,
            "turns": first_turns[:3],
            "watching": our_seconds[0],
        }
        Path(os.environ["WITNESS"]).write_text(json.dumps(found))


if __name__ == "__main__":
    PID = os.getpid()
    monitor.Monitor._run = timed(monitor.Monitor._run)
    atexit.register(write)
    threading.Thread(target=witness, daemon=True).start()
    del sys.path[0]
    main(set(sys.modules))
