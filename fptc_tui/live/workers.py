"""A task in one of joblib's worker processes, which reports on itself."""

import os
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import count
from typing import Any

import msgspec

from fptc_tui.live.forecast import left_of
from fptc_tui.live.held import classes_in
from fptc_tui.live.hooks import hooking
from fptc_tui.live.listening import PATIENCE_SECONDS, Report
from fptc_tui.live.loops import About
from fptc_tui.live.steps import READING_SECONDS, Step, cursor
from fptc_tui.live.threads import start_unseen

_READINGS_PER_REPORT = 3


@contextmanager
def _reported(task: Step, address: str) -> Iterator[None]:
    def send(**facts: Any) -> None:
        report = Report(os.getpid(), task.name, task.caption, task.began, time.monotonic(), **facts)
        with suppress(Exception):
            connection.sendto(msgspec.json.encode(report), address)

    def watch() -> None:
        for reading in count(1):
            if over.wait(READING_SECONDS):
                return
            task.read_counters()
            if not reading % _READINGS_PER_REPORT:
                left = left_of(task, None, None, time.monotonic())
                current = ", ".join(task.current()[bool(task.caption) :])
                send(left=left if left and left.measured else None, current=current)

    over, outer = threading.Event(), cursor.step
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as connection:
        connection.settimeout(PATIENCE_SECONDS)
        send()
        ended = start_unseen(watch)
        cursor.step = task
        try:
            yield
        finally:
            cursor.step = outer
            over.set()
            ended.wait(PATIENCE_SECONDS)
            send(ended=True)


class Reporting:
    def __init__(self, function: Callable[..., Any], about: About, address: str) -> None:
        self._function, self._about, self._address = function, about, address

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        with ExitStack() as following:
            with suppress(Exception):
                following.enter_context(hooking(classes_in([*arguments, *keywords.values()])))
                following.enter_context(_reported(self._about.step(), self._address))
            return self._function(*arguments, **keywords)
