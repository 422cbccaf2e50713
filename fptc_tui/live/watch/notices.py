"""The job's end of `--notify`. Another process runs the command, so that it cannot disturb the script."""

import os
import socket
import subprocess
import time
from contextlib import suppress
from typing import Literal

import msgspec
from msgspec import Struct

from fptc_store.jobs import Job
from fptc_tui import log
from fptc_tui.live.watch.settings import JOB_MARK
from fptc_tui.measure.descriptors import OwnDescriptor
from fptc_tui.measure.process import python_module

EventName = Literal["late", "done", "failed", "lost", "slower"]
COMMAND_SECONDS = 30  # after which a command is killed
_WAITING_SECONDS = 3  # for the commands at the job's end. They go on after that
_MOST_AT_THE_END = 3  # late, slower and done
_AS_NO_CHILD = 'exec 3<&0; "$@" <&3 3<&- &'  # or the script's `os.wait` would wait for it
_NO_SIGNAL = getattr(socket, "MSG_NOSIGNAL", 0)


class Notice(Struct, frozen=True):
    """An event, or with none only how the job stands. An empty message is left to the notifier."""

    job: Job
    event: EventName | None = None
    message: str = ""


class NotifierLink:
    def __init__(self, store: str, command: str, job: Job, tells_of_loss: bool) -> None:
        ours, theirs = socket.socketpair()
        self._is_in_slurm = bool(job.slurm_id)
        with ours, theirs:
            self._link = OwnDescriptor(ours.fileno())
            words = python_module("fptc_tui.service.notifier", store, command, str(int(tells_of_loss)))
            subprocess.run(
                ["/bin/sh", "-c", _AS_NO_CHILD, "sh", *words],
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=log.CHILD_STDERR,
                env={name: value for name, value in os.environ.items() if name != JOB_MARK},
                start_new_session=True,
                check=False,
            )
        self.send(Notice(job))

    def _socket(self) -> socket.socket:
        return socket.socket(fileno=self._link.copy())

    def send(self, notice: Notice) -> None:
        with log.swallowing("telling the notifier", OSError), self._socket() as link:
            link.settimeout(_WAITING_SECONDS)
            link.sendall(msgspec.json.encode(notice) + b"\n", _NO_SIGNAL)

    def complaints(self) -> list[str]:
        """Give the notifier a moment to end, and return what went wrong with its commands."""
        # Slurm kills whatever outlives the job, so there it gets all the time that it may take.
        patience = _MOST_AT_THE_END * COMMAND_SECONDS if self._is_in_slurm else _WAITING_SECONDS
        until, said = time.monotonic() + patience, b""
        with suppress(OSError), self._socket() as link:
            link.shutdown(socket.SHUT_WR)
            while (left := until - time.monotonic()) > 0:
                link.settimeout(left)
                if not (more := link.recv(2**16)):
                    break
                said += more
        return said.decode(errors="replace").splitlines()
