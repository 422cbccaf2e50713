"""Our threads in the user's process."""

import _thread
import signal
import threading
from collections.abc import Callable
from contextlib import suppress


def start_unseen(work: Callable[[], None]) -> threading.Event:
    """Returns the event of its end.

    `threading` does not list it, so a script that joins every thread still ends. It takes no signals.
    """
    ended = threading.Event()

    def run() -> None:
        signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
        with suppress(Exception):
            work()
        ended.set()

    _thread.start_new_thread(run, ())
    return ended
