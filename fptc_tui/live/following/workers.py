"""A task in one of joblib's worker processes, which reports on itself."""

import os
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from itertools import count
from typing import Any

import msgspec

from fptc_tui.instrument.hiding import UNSEEN, hidden
from fptc_tui.instrument.hooks import listening
from fptc_tui.instrument.models import classes_in
from fptc_tui.live.following.listener import LISTENER
from fptc_tui.live.following.loops import TaskLabel
from fptc_tui.live.following.worker_reports import PATIENCE_SECONDS, WorkerReport
from fptc_tui.live.forecast.time_left import left_of
from fptc_tui.live.steps import READING_SECONDS, Step, cursor
from fptc_tui.log import swallowing
from fptc_tui.measure.threads import start_unseen

_READINGS_PER_REPORT = 3


@cache
def _connection(pid: int) -> socket.socket:
    connection = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
    connection.settimeout(PATIENCE_SECONDS)
    return connection


def _send(task: Step, address: str, **facts: Any) -> None:
    with swallowing("sending a task's report"):
        report = WorkerReport(
            os.getpid(), task.name, task.caption, task.is_candidate, task.began, time.monotonic(), **facts
        )
        _connection(report.pid).sendto(msgspec.json.encode(report), address)


@contextmanager
def _followed(task: Step, address: str) -> Iterator[None]:
    def watch() -> None:
        for reading in count(1):
            if over.wait(READING_SECONDS):
                return
            task.read_counters()
            if not reading % _READINGS_PER_REPORT:
                left = left_of(task, None, None, time.monotonic())
                current = ", ".join(task.current()[1 if task.caption else 0 :])
                _send(task, address, left=left if left and left.measured else None, current=current)

    over, outer = threading.Event(), cursor.step
    ended, cursor.step = start_unseen(watch), task
    try:
        yield
    finally:
        cursor.step = outer
        over.set()
        ended.wait(PATIENCE_SECONDS)


class ReportingTask:
    def __init__(self, function: Callable[..., Any], label: tuple[Any, ...], address: str) -> None:
        self._function, self._label, self._address = function, TaskLabel(*label), address

    @hidden
    def __call__(self, /, *arguments: Any, **keywords: Any) -> Any:
        _send(task := self._label.step(), self._address)
        with UNSEEN, ExitStack() as following:
            following.callback(_send, task, self._address, ended=True)
            if not self._label.brief:
                with swallowing("following a task in a worker"):
                    following.enter_context(listening(LISTENER, classes_in([*arguments, *keywords.values()])))
                    following.enter_context(_followed(task, self._address))
            return self._function(*arguments, **keywords)
