"""Running and recent jobs, a file each. A machine has a folder of its own, and Slurm's jobs share one."""

import fcntl
import os
from contextlib import suppress
from pathlib import Path
from typing import IO, Literal

from msgspec import Struct
from msgspec.structs import replace

from fptc_store import folder
from fptc_store.errors import explained
from fptc_store.record_folder import RecordFolder, dated
from fptc_store.records import Id, Moment

State = Literal["queued", "running", "done", "failed", "lost"]
_RESERVED_BYTES = 2**16  # in a job's lock, and freed at its end, so that a full disk can still be told of


class StepLine(Struct, frozen=True, array_like=True):
    """One line of a job's tree. `seconds` are those spent, or those expected of a step that waits."""

    depth: int
    state: Literal["done", "running", "waiting"]
    name: str
    seconds: float


class Allocation(Struct, frozen=True):
    partition: str
    cores: int
    seconds: float
    memory_bytes: int


class Job(Struct, frozen=True):
    """A job, as it stood when it was `updated`."""

    id: Id
    name: str
    host: str
    pid: int
    started: Moment
    updated: Moment
    state: State = "running"
    elapsed: float = 0.0
    remaining: float | None = None
    low: float | None = None
    high: float | None = None
    current: str | None = None
    overdue: bool = False
    deadline: float | None = None
    memory_bytes: int = 0
    peak_bytes: int = 0
    steps: list[StepLine] = []
    log: bytes | None = None  # a path, which need not be text
    exit_status: int | None = None
    cpu_seconds: float = 0.0
    subject: Id | None = None  # of a script: its path and arguments
    slurm_id: str | None = None
    allocation: Allocation | None = None  # what `submit` asked for
    cause: str | None = None  # why it waits or why it ended, if that is known


class JobRegistry:
    def __init__(self, path: Path, of_slurm: bool = False) -> None:
        self._path, self._of_slurm = path, of_slurm
        home = f"jobs/{'slurm' if of_slurm else folder.this_machine()}"
        self._running = RecordFolder(path, f"{home}/running", Job)
        self._ended = RecordFolder(path, f"{home}/ended", Job)
        self._logs = path / home / "logs"

    def _lock_of(self, job_id: str) -> Path:
        return self._running.path / f"{job_id}.lock"

    def new_log(self, job_id: str) -> IO[bytes]:
        self._running.prepare()
        with explained(self._path):
            folder.make_private(self._logs)
            return folder.open_private(self._logs / f"{job_id}.log", "ab")

    def claim(self, job_id: str) -> IO[bytes]:
        """Open and lock a file. The job lives while that is open, which no death can prolong."""
        for records in (self._running, self._ended):  # now, since the disk may be full by the end
            records.prepare()
        for job in self.unended():
            if job.state == "lost":
                self.end(job)
        with explained(self._path):
            folder.write_whole(self._lock_of(job_id), bytes(_RESERVED_BYTES), durable=False)
            lock = self._lock_of(job_id).open("r+b", buffering=0)
            fcntl.flock(lock, fcntl.LOCK_EX)
            return lock

    def update(self, job: Job) -> None:
        self._running.write(job.id, job)

    def end(self, job: Job) -> None:
        with explained(self._path), suppress(FileNotFoundError):
            os.truncate(self._lock_of(job.id), 0)
        self._ended.write(dated(job.updated, job.id), job)
        self.withdraw(job.id)

    def withdraw(self, job_id: str) -> None:
        self._running.remove(job_id)
        with explained(self._path):
            self._lock_of(job_id).unlink(missing_ok=True)

    def find(self, job_id: str) -> Job | None:
        return self._running.read(job_id) or next(
            iter(self._ended.read_all(self._ended.names_of(job_id))), None
        )

    def _lives(self, job: Job) -> bool:
        # Locks may not reach from node to node, so only Slurm knows of a job on another.
        if self._of_slurm and (job.allocation or job.host != folder.node_name()):
            return True
        with explained(self._path):
            return folder.is_held(self._lock_of(job.id))

    def unended(self) -> list[Job]:
        # One that ended just now has let go of its lock too, but has taken its file along.
        return [
            job if lives else replace(job, state="lost")
            for job in self._running.read_all(self._running.names())
            if (lives := self._lives(job)) or self._running.changed_at(job.id)
        ]

    def revision(self) -> list[int]:
        """Return two numbers, which change when a job is updated and when one ends."""
        return [self._running.changed_at(), self._ended.changed_at()]

    def jobs(self, most_ended: int) -> list[Job]:
        """Return those that run, and the latest that have ended."""
        found = *self.unended(), *self._ended.read_all(self._ended.names()[:most_ended])
        return list({job.id: job for job in found}.values())
