"""A job's file in the store, through which other connections see it."""

import os
import platform
import time
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import IO, Any
from uuid import uuid4
from weakref import WeakSet

import psutil
from msgspec.structs import replace

from fptc_store import Store
from fptc_store.jobs import Job, State, StepLine
from fptc_tui.live.listening import workers
from fptc_tui.live.progress import Progress
from fptc_tui.text import plain


def _resident_bytes() -> int:
    resident = 0
    for pid in (os.getpid(), *workers):
        try:
            resident += psutil.Process(pid).memory_info().rss
        except psutil.Error:
            workers.discard(pid)
    return resident


def _output_file() -> bytes | None:
    """Where `nohup`, cron, Slurm or `--detach` has sent the output."""
    with suppress(OSError):
        if (file := Path("/proc/self/fd/1").readlink()).is_file():
            return os.fsencode(file)
    return None


class Notice:
    posted: "WeakSet[Notice]" = WeakSet()

    def __init__(
        self, store: str | os.PathLike[str] | None, name: str, deadline: float | None, job_id: str = ""
    ) -> None:
        self._store, now, host = store, time.time(), plain(platform.node())
        self._job = Job(
            job_id or uuid4().hex[:12], plain(name), host, os.getpid(), now, now, deadline=deadline
        )
        self.lock: IO[bytes] | None = None

    def _update(self, progress: Progress, steps: list[StepLine], **more: Any) -> Job:
        memory = _resident_bytes()
        facts = {"memory_bytes": memory, "peak_bytes": max(memory, self._job.peak_bytes), **asdict(progress)}
        self._job = replace(self._job, updated=time.time(), steps=steps, **facts, **more)
        return self._job

    def post(self, progress: Progress, steps: list[StepLine]) -> None:
        if not self.lock:
            self._board = Store(self._store).board
            self.lock, self._job = self._board.claim(self._job.id), replace(self._job, log=_output_file())
            self.posted.add(self)
        self._board.post(self._update(progress, steps))

    def end(self, progress: Progress, steps: list[StepLine], state: State, exit_status: int | None) -> None:
        """A job that was never posted leaves nothing."""
        if self.lock:
            with self.lock:
                self._board.end(self._update(progress, steps, state=state, exit_status=exit_status))


def _let_go_in_child() -> None:
    """Or a job that was killed would seem to live while its workers do."""
    for notice in Notice.posted:
        if notice.lock:
            notice.lock.close()


os.register_at_fork(after_in_child=_let_go_in_child)
