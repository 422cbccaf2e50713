"""The runner's end of the worker process."""

import os
import select
import subprocess
import time
from collections.abc import Callable
from contextlib import suppress

import msgspec

from fptc_tui.errors import FptcError
from fptc_tui.measure.process import cause_of_death, python_module
from fptc_tui.study.messages import Order, Reply

_POLL_SECONDS = 0.2


class Stopped(Exception):
    """A signal or `pause` asked the runner to stop."""


class WorkerLink:
    def __init__(self, should_stop: Callable[[], bool]) -> None:
        self._should_stop = should_stop
        self._process: subprocess.Popen[bytes] | None = None

    def ask(self, order: Order) -> Reply:
        """Send an order. A worker that dies is a failed reply, and the next order gets a new one."""
        process = self._process if self._process and self._process.poll() is None else self._start()
        assert process.stdin
        with suppress(BrokenPipeError):
            process.stdin.write(msgspec.json.encode(order) + b"\n")
            process.stdin.flush()
        return self._receive(process)

    def _start(self) -> subprocess.Popen[bytes]:
        self.close()
        self._process = process = subprocess.Popen(
            python_module("fptc_tui.study.worker", str(os.getpid())),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,
        )
        if failure := self._receive(process).failure:
            raise FptcError(f"Fitting could not start: {failure}. Check the installation.")
        return process

    def _check_stop(self) -> None:
        if self._should_stop():
            raise Stopped

    def _receive(self, process: subprocess.Popen[bytes]) -> Reply:
        assert process.stdout
        self._check_stop()
        while not select.select([process.stdout], [], [], _POLL_SECONDS)[0]:
            self._check_stop()
        line = process.stdout.readline()
        if line.endswith(b"\n"):
            return msgspec.json.decode(line, type=Reply)
        status = process.wait()
        # Whoever killed the worker may be about to kill us. That is no failure of the fit.
        time.sleep(0.5)
        self._check_stop()
        return Reply(failure=f"its process {cause_of_death(status)}")

    def close(self) -> None:
        if self._process:
            self._process.kill()
            with suppress(BrokenPipeError), self._process:
                self._process = None
