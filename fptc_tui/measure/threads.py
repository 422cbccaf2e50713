"""Our threads in the user's process."""

import _thread
import os
import re
import signal
import sys
import threading
import warnings
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from fptc_tui.log import swallowing

_FORK_WARNING: Any = "ignore", re.compile(r"This process .* is multi-threaded"), DeprecationWarning, None, 0
_running: set[threading.Event] = set()


def start_unseen(work: Callable[[], None]) -> threading.Event:
    """Start a thread of ours, and return the event of its end.

    `threading` does not list it, so a script that joins every thread still ends. It takes no signals.
    """
    ended = threading.Event()

    def run() -> None:
        signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
        with swallowing("a thread of ours"):
            work()
        _running.discard(ended)
        ended.set()

    _thread.start_new_thread(run, ())
    _running.add(ended)
    if ended.is_set():
        _running.discard(ended)
    return ended


def _warn_only_of_the_users_threads() -> None:
    """Keep our threads from causing a warning."""
    # Python warns of a fork in a process that has threads, which it would not have without us.
    filters: Any = warnings.filters
    with suppress(ValueError):
        filters.remove(_FORK_WARNING)
    with suppress(OSError):
        if _running and len(os.listdir("/proc/self/task")) <= 1 + len(_running):  # noqa: PTH208
            filters.insert(0, _FORK_WARNING)


if sys.version_info >= (3, 12):
    os.register_at_fork(before=_warn_only_of_the_users_threads, after_in_child=_running.clear)
