"""How far the resident memory of this process and of its children has risen."""

import ctypes
import resource
import sys
from contextlib import suppress
from pathlib import Path
from weakref import WeakSet

import psutil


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


class ChildrenMeter:
    """Finds the most that this process's children have held at one time, beyond what they share."""

    def __init__(self) -> None:
        self.peak = 0

    def look(self) -> None:
        held = 0
        for child in psutil.Process().children(recursive=True):
            with suppress(psutil.Error):
                held += child.memory_full_info().uss
        self.peak = max(self.peak, held)


def release_free_memory() -> None:
    """Give free memory back to the system."""
    # What glibc keeps for reuse would hide that much of the next peak.
    with suppress(AttributeError):
        ctypes.CDLL(None).malloc_trim(0)


def high_water() -> int:
    """Return the most that this process has held."""
    with suppress(OSError, IndexError):
        return int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) * 1024
    return quick_high_water()


def quick_high_water() -> int:
    """Return the same without opening a file. It may be that of the process that this one was forked from."""
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
