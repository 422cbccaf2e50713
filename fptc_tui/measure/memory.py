"""How far this process's resident memory has risen."""

import resource
import sys
from contextlib import suppress
from pathlib import Path

import psutil


class PeakMeter:
    def __init__(self) -> None:
        with suppress(OSError):
            Path("/proc/self/clear_refs").write_text("5")  # resets the high-water mark
        self._start = psutil.Process().memory_info().rss

    def peak(self) -> int:
        """Bytes above the level at which the meter was made."""
        return max(high_water() - self._start, 0)


def high_water() -> int:
    """The most that this process has held."""
    with suppress(OSError, IndexError):
        return int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) * 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
