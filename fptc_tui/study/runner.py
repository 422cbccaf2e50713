"""The one process on a machine that runs the study, in the foreground or detached."""

import os
import signal
import sys
from contextlib import closing, suppress
from types import FrameType
from typing import IO

from fptc_store import Store, StoreError
from fptc_tui.errors import FptcError
from fptc_tui.measure.process import STOP_SIGNALS
from fptc_tui.study.control import spawn_runner
from fptc_tui.study.requests import Request
from fptc_tui.study.run_state import RunState
from fptc_tui.study.task import ALL, Listener, Task
from fptc_tui.study.worker_link import Stopped, WorkerLink


class Runner:
    def __init__(
        self, run_state: RunState, lock: IO[bytes], listener: Listener = lambda progress, line: None
    ) -> None:
        self._run_state, self._lock, self._listener = run_state, lock, listener
        self._signalled = False
        for number in STOP_SIGNALS:
            if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # nohup still works
                signal.signal(number, self._on_signal)

    def _on_signal(self, number: int, frame: FrameType | None) -> None:
        # Only a flag, so that a signal never lands between a fit's end and its commit.
        self._signalled = True

    def run(self, request: Request, share: slice = ALL) -> Task:
        """Finish one request and take it off the queue. Raises Stopped if it was cut short."""
        worker = WorkerLink(lambda: self._signalled or self._run_state.pause_file.exists())
        task = Task(self._run_state, request, worker, self._listener, share)
        try:
            with closing(worker):
                task.run()
        except Stopped:
            task.progress.current = ""
            task.say(f"Paused at {task.progress.done:,} of {task.progress.total:,} fits.")
            raise
        except (StoreError, FptcError) as error:
            task.progress.error = str(error)
            with suppress(StoreError):
                self._run_state.publish(task.progress)
            raise
        with self._run_state.editing() as entries:
            entries[:] = [entry for entry in entries if entry.request != request]
        return task

    def next_request(self) -> Request | None:
        """Return the next request."""
        # With nothing left, the lock is given up inside the queue's own, so that no new entry is missed.
        with self._run_state.editing() as entries:
            if entries and not entries[0].held:
                return entries[0].request
            self._lock.close()
        return None

    def hand_over(self) -> None:
        """Leave what others queued meanwhile to a detached runner."""
        if self.next_request():
            spawn_runner(self._run_state, self._lock)

    def drain(self) -> None:
        while request := self.next_request():
            self.run(request)


if __name__ == "__main__":
    with suppress(Stopped):
        Runner(RunState(Store(sys.argv[1])), os.fdopen(int(sys.argv[2]), "ab")).drain()
