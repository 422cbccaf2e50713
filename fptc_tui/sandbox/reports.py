"""The supervisor's notices to the worker of what it has denied."""

import json
import os
import select
import signal
import socket
import time
from collections import Counter
from contextlib import suppress

from fptc_tui.sandbox import denials
from fptc_tui.sandbox.denials import Denial

# Native code may hold Python's lock while it waits for us. faulthandler can find its line without that.
DUMP_STACKS = getattr(signal, "SIGRTMAX", signal.SIGIO)
_PATIENCE_SECONDS = 0.05
_MOST_REPEATS = 20
_MOST_DENIALS = 200
_GOODBYE_SECONDS = 0.2


class Reports:
    def __init__(self, notices: socket.socket) -> None:
        self._notices, self._counts = notices, Counter[Denial]()
        notices.setblocking(False)
        self.decoys: dict[int, tuple[socket.socket, str]] = {}
        self.listening_thread = 0  # the worker's
        self._spent: list[socket.socket] = []

    def forget(self) -> None:
        self._counts.clear()

    def _send(self, **notice: object) -> None:
        with suppress(OSError):
            while self._notices.recv(4096):  # answers that came too late
                pass
        with suppress(OSError):
            self._notices.send(json.dumps(notice).encode() + b"\n")
            if not select.select([self._notices], [], [], _PATIENCE_SECONDS)[0] and self.listening_thread:
                os.kill(self.listening_thread, DUMP_STACKS)
                time.sleep(_PATIENCE_SECONDS)

    def tell(self, denial: Denial, thread: int = 0) -> None:
        """Keep the thread waiting until the worker has noted its line."""
        self._counts[denial] += 1
        repeats = 1 if denial.harmless else _MOST_REPEATS
        if self._counts[denial] <= repeats and len(self._counts) <= _MOST_DENIALS:
            self._send(denial=denial, thread=thread)

    def withdraw(self, denial: Denial) -> None:
        del self._counts[denial]
        self._send(withdrawn=denial)

    def watch(self, decoy: socket.socket, server: str) -> None:
        """Report what the code sends to this socket, which stands for a server."""
        self.decoys[decoy.fileno()] = decoy, server

    def hear(self, descriptor: int) -> None:
        """Report the use of a decoy. That is harmless if the code waits for no answer, as when it closes."""
        decoy, server = self.decoys.pop(descriptor)
        if decoy.type == socket.SOCK_DGRAM:
            self._spent.append(decoy)  # it stays open, or later datagrams would fail
            self.tell(denials.message(server))
            return
        with decoy:
            if not decoy.recv(1, socket.MSG_PEEK):
                return
            self.tell(denials.message(server))
            hang_up = select.poll()
            hang_up.register(decoy, select.POLLHUP)
            if not hang_up.poll(1000 * _GOODBYE_SECONDS):
                self.withdraw(denials.message(server))
                self.tell(denials.connection(server, after_loading=True))
