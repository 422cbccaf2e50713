"""How far the resident memory of this process and of its children has risen."""

import ctypes
import os
import resource
import sys
import time
from contextlib import suppress
from pathlib import Path
from weakref import WeakSet

import psutil

_LEAST_REST_SECONDS = 0.1
our_helpers: set[int] = set()  # the ids of children that are ours, and no part of the user's work


class PeakMeter:
    _living: "WeakSet[PeakMeter]" = WeakSet()
    _highest: int

    def __init__(self) -> None:
        for other in self._living:  # they share one mark
            other._highest = max(other._highest, high_water())
        self._highest = 0
        self._living.add(self)
        with suppress(OSError):
            Path("/proc/self/clear_refs").write_text("5")  # resets the high-water mark
        self._start = psutil.Process().memory_info().rss

    def peak(self) -> int:
        """Return the bytes above the level at which the meter was made."""
        return max(max(high_water(), self._highest) - self._start, 0)


def _descendants(parent: psutil.Process) -> set[psutil.Process]:
    found = set(parent.children(recursive=True))
    for each in [each for each in found if each.pid in our_helpers]:
        with suppress(psutil.Error):
            found -= {each, *each.children(recursive=True)}
    return found


def _latest_process() -> str | None:
    """Return the id of the last process or thread that anyone has started."""
    with suppress(OSError):
        return Path("/proc/loadavg").read_text().rpartition(" ")[2]
    return None


class ChildrenMeter:
    """Finds what this process's descendants add to its memory. A page that they share counts once."""

    def __init__(self, rest: float) -> None:
        """After a full look, the next is due in `rest` times as long as it took."""
        self._rest, self._due, self._glance_due = rest, 0.0, 0.0
        self._resident: dict[int, int] = {}  # of each, at the last full look
        self._latest: str | None = None
        self.held = self.peak = 0
        self.cpu_seconds = 0.0  # that they have used, whether they live or have ended

    def _glance(self) -> None:
        """Add what the kernel has seen each of them rise to, which is quick to read however large it is."""
        rises = (max(_high_water_of(pid) - resident, 0) for pid, resident in self._resident.items())
        self.peak = max(self.peak, self.held + sum(rises))
        self._glance_due = time.monotonic() + _LEAST_REST_SECONDS

    def look(self) -> None:
        start, us, self._latest = time.thread_time(), psutil.Process(), _latest_process()
        shares, private, resident = 0, 0, {}
        cpu_seconds = sum(os.times()[2:4])
        for child in _descendants(us):
            with suppress(psutil.Error):
                cpu_seconds += sum(child.cpu_times()[:4])
                held = child.memory_full_info()
                shares, private = shares + getattr(held, "pss", held.uss), private + held.uss
                resident[child.pid] = held.rss
        if private:  # their shares of our own pages are in our resident size already
            held = us.memory_full_info()
            shares -= held.rss - getattr(held, "pss", held.rss)
        self.held, self.cpu_seconds, self._resident = max(shares, private), cpu_seconds, resident
        self._glance()
        self._due = time.monotonic() + self._rest * (time.thread_time() - start)

    def look_if_due(self) -> None:
        if (now := time.monotonic()) >= self._glance_due:
            has_none = self._latest and not self._resident and self._latest == _latest_process()
            self.look() if now >= self._due and not has_none else self._glance()


def release_free_memory() -> None:
    """Give free memory back to the system."""
    # What glibc keeps for reuse would hide that much of the next peak.
    with suppress(AttributeError):
        ctypes.CDLL(None).malloc_trim(0)


def _high_water_of(process: int | str) -> int:
    with suppress(OSError, IndexError):
        return int(Path(f"/proc/{process}/status").read_text().partition("VmHWM:")[2].split()[0]) * 1024
    return 0


def high_water() -> int:
    """Return the most that this process has held."""
    return _high_water_of("self") or quick_high_water()


def quick_high_water() -> int:
    """Return the same without opening a file. It may be that of the process that this one was forked from."""
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
