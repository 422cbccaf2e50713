"""What worker processes say of their tasks, put into the tree of steps."""

import socket
import threading
import time
from contextlib import suppress
from uuid import uuid4

import msgspec
from msgspec import Struct

from fptc_tui.live.eta import Eta
from fptc_tui.live.steps import Step, TaskStatus
from fptc_tui.measure.threads import start_unseen

PATIENCE_SECONDS = 0.2
_LONGEST_BYTES = 2**16


class WorkerReport(Struct, array_like=True):
    """A worker's word on its task. Its times are on `time.monotonic`, which a machine's processes share."""

    pid: int
    name: str
    caption: str
    is_candidate: bool
    began: float
    at: float
    ended: bool = False
    left: Eta | None = None
    current: str = ""


class ReportReceiver:
    """Puts the workers' reports into a step."""

    # It starts when its address is first asked for. Linux's abstract socket leaves no file behind.

    def __init__(self, step: Step) -> None:
        self._step, self._address = step, f"\0fptc-tui-{uuid4().hex}"
        self._tasks: dict[int, Step] = {}
        self._ended: threading.Event | None = None
        self._closing = False

    def address(self) -> str:
        if not self._ended:
            self._socket = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
            self._socket.settimeout(1)
            self._socket.bind(self._address)
            self._ended = start_unseen(self._listen)
        return self._address

    def _hear(self, report: WorkerReport) -> None:
        task = self._tasks.get(report.pid)
        if task and task.began != report.began:  # its last word was lost
            self._tasks.pop(report.pid).end(report.began)
        if report.pid not in self._tasks:
            task = Step(report.name, "task", caption=report.caption, began=report.began)
            task.is_candidate = report.is_candidate
            self._tasks[report.pid] = self._step.begin(task)
        self._tasks[report.pid].status = TaskStatus(report.at, report.left, report.current)
        if report.ended:
            self._tasks.pop(report.pid).end(report.at)

    def _listen(self) -> None:
        with self._socket:
            while True:
                with suppress(msgspec.DecodeError, UnicodeDecodeError):
                    try:
                        data = self._socket.recv(_LONGEST_BYTES)
                    except OSError:
                        data = None
                    if data:
                        self._hear(msgspec.json.decode(data, type=WorkerReport))
                    elif self._closing:
                        break
        for task in self._tasks.values():
            task.end(time.monotonic())

    def close(self) -> None:
        if self._ended:
            self._closing = True
            self._socket.sendto(b"", self._address)
            self._ended.wait(PATIENCE_SECONDS)
