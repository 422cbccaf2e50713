"""Finds and ends all the processes of a job."""

import os
import signal
import time
from collections.abc import Callable
from contextlib import suppress

import psutil

GRACE_SECONDS = 10
_LOOKING_SECONDS = 0.05


def is_alive(process: psutil.Process) -> bool:
    """Say whether it still runs. A zombie does not, and neither does another process with its number."""
    with suppress(psutil.Error):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def wait_until(condition: Callable[[], object], seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(_LOOKING_SECONDS)
    return True


def _members(known: set[psutil.Process], mark: tuple[str, str]) -> set[psutil.Process]:
    """Add to these processes those with this variable and value, and the descendants of them all."""
    found = set(known)
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            found |= {process} if process.environ().get(mark[0]) == mark[1] else set()
    for process in list(found):
        with suppress(psutil.Error):
            found.update(process.children(recursive=True))
    return {process for process in found if is_alive(process) and process.pid != os.getpid()}


def send(process: psutil.Process, *numbers: int) -> None:
    """Signal a process. psutil first checks that its number has not passed to another."""
    with suppress(psutil.Error):
        for number in numbers:
            process.send_signal(number)


def end_all(first: psutil.Process | None, mark: tuple[str, str]) -> list[int]:
    """Ask a process and all that it started to end, and kill those that do not. Return the survivors."""
    members = _members({first} if first else set(), mark)
    # The first is asked first, or it would take its workers' end for a failure. A suspended one must wake.
    for process in sorted(members, key=lambda each: each != first):
        send(process, signal.SIGTERM, signal.SIGCONT)
    wait_until(lambda: not any(map(is_alive, members)), GRACE_SECONDS)

    def are_gone() -> bool:
        nonlocal members
        for process in (members := _members(members, mark)):  # some may have been started meanwhile
            send(process, signal.SIGKILL)
        return not members

    wait_until(are_gone, GRACE_SECONDS)
    return sorted(process.pid for process in members)
