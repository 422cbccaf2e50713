"""How much other work on this machine slows what we time."""

import os
import time
from contextlib import suppress
from pathlib import Path

import psutil

_NOTICED = 1.25  # times slower; less is within any interval
_OTHERS_CORES = 0.4  # that others must keep busy, or else our own threads are in each other's way
_SHORTEST_SECONDS = 0.2  # the kernel counts a core's time in hundredths of a second


def _running_and_waiting() -> tuple[int, int]:
    """Return the nanoseconds that this thread has run, and that it has waited for a core."""
    with suppress(OSError, ValueError):
        running, waiting, _ = map(int, Path("/proc/thread-self/schedstat").read_text().split())
        return running, waiting
    return 0, 0


def _others_seconds() -> float:
    """Return the busy time of the cores that we may use, less our own. Only its changes mean anything."""
    allowed, busy = os.sched_getaffinity(0), 0
    for name, *ticks in map(str.split, Path("/proc/stat").read_text().splitlines()):
        if name.startswith("cpu") and name[3:].isdecimal() and int(name[3:]) in allowed:
            busy += sum(map(int, ticks[:3]))  # user, nice and system
    own = sum(os.times()[:4])
    for child in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            own += sum(child.cpu_times()[:4])
    return busy / os.sysconf("SC_CLK_TCK") - own


class LoadMeter:
    """Measures from its making, in the thread that made it. It sees no load where there is no /proc."""

    def __init__(self) -> None:
        self._start, self._times, self._others = time.monotonic(), _running_and_waiting(), None
        if self._times[0] and not os.environ.get("FPTC_IGNORE_LOAD"):
            with suppress(OSError, psutil.Error):
                self._others = _others_seconds()

    def slowdown(self) -> float:
        """Return how many times longer this thread has taken than it would on an idle machine."""
        seconds = time.monotonic() - self._start
        if self._others is None or seconds < _SHORTEST_SECONDS:
            return 1.0
        running, waiting = (now - then for now, then in zip(_running_and_waiting(), self._times, strict=True))
        # Time asleep is no longer for the load, so only the wait is taken off the whole.
        slowdown = seconds / max(seconds - waiting / 1e9, running / 1e9, 1e-6)
        with suppress(OSError, psutil.Error):
            if slowdown > _NOTICED and _others_seconds() - self._others > _OTHERS_CORES * seconds:
                return slowdown
        return 1.0
