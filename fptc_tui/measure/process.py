"""Child processes that can always be killed and never outlive their parent."""

import ctypes
import os
import signal
import sys
import time
from contextlib import suppress
from pathlib import Path

_PR_SET_PDEATHSIG = 1
_PR_SET_CHILD_SUBREAPER = 36
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def python_module(name: str, *arguments: str) -> list[str]:
    # -P keeps the user's own files, such as a random.py in the working folder, off the import path.
    return [sys.executable, "-P", "-m", name, *arguments]


def die_with(parent: int) -> None:
    """Have the kernel kill us when the parent dies, even by kill -9 and in the middle of a fit."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    if os.getppid() != parent:
        os._exit(1)


def adopt_orphans() -> None:
    """Become the parent of each descendant whose own has ended, so that none can slip away."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def cause_of_death(status: int) -> str:
    """Say what a process did, from a return code that is negative for a signal."""
    if status == -signal.SIGKILL:
        return "was killed by SIGKILL, most likely for running out of memory"
    if status < 0:
        return f"crashed with {signal.Signals(-status).name}"
    return f"exited with status {status}"


def cause_of(error: BaseException) -> str:
    text = " ".join(str(error).split())[:400]
    return f"out of memory ({text})" if isinstance(error, MemoryError) else f"{type(error).__name__}: {text}"


def process_age() -> float:
    """Return the seconds since this process began."""
    with suppress(OSError, AttributeError):
        ticks = int(Path("/proc/self/stat").read_bytes().rpartition(b")")[2].split()[19])
        return time.clock_gettime(time.CLOCK_BOOTTIME) - ticks / os.sysconf("SC_CLK_TCK")
    return time.process_time()


def working_folder() -> str:
    with suppress(OSError):
        return str(Path.cwd())
    return "/"
