"""Running and recent jobs, a file each. A machine has a folder of its own, and Slurm's jobs share one."""

import fcntl
import heapq
import os
from contextlib import suppress
from pathlib import Path
from typing import IO, Literal

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from fptc_store import folder
from fptc_store.errors import explained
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
    """As it stood when it was `updated`."""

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


def _read(place: Path, names: list[str]) -> list[Job]:
    return list(filter(None, (folder.read_record(place / name, Job) for name in names)))


class Board:
    def __init__(self, path: Path, of_slurm: bool = False) -> None:
        self._path, self._of_slurm = path, of_slurm
        home = path / "jobs" / ("slurm" if of_slurm else folder.this_machine())
        self._running, self._ended, self._logs = home / "running", home / "ended", home / "logs"

    def _prepare(self) -> None:
        folder.prepare(self._path)
        for place in (self._running, self._ended, self._logs):
            folder.make_private(place)

    def new_log(self, job_id: str) -> IO[bytes]:
        with explained(self._path):
            self._prepare()
            return folder.open_private(self._logs / f"{job_id}.log", "ab")

    def claim(self, job_id: str) -> IO[bytes]:
        """The job lives while this file is open, which no death can prolong."""
        with explained(self._path):
            self._prepare()
            for job in self.unended():
                if job.state == "lost":
                    self.end(job)
            folder.write_whole(
                path := self._running / f"{job_id}.lock", bytes(_RESERVED_BYTES), durable=False
            )
            lock = path.open("r+b", buffering=0)
            fcntl.flock(lock, fcntl.LOCK_EX)
            return lock

    def post(self, job: Job) -> None:
        with explained(self._path):
            folder.write_whole(self._running / f"{job.id}.json", msgspec.json.encode(job), durable=False)

    def end(self, job: Job) -> None:
        with explained(self._path):
            with suppress(FileNotFoundError):
                os.truncate(self._running / f"{job.id}.lock", 0)
            ended = self._ended / f"{job.updated:016.3f}-{job.id}.json"
            folder.write_whole(ended, msgspec.json.encode(job), durable=False)
            self.withdraw(job.id)

    def withdraw(self, job_id: str) -> None:
        with explained(self._path):
            for suffix in ("json", "lock"):
                (self._running / f"{job_id}.{suffix}").unlink(missing_ok=True)

    def find(self, job_id: str) -> Job | None:
        with explained(self._path):
            running = _read(self._running, [f"{job_id}.json"])
            ended = (name for name in folder.json_names(self._ended) if name.endswith(f"-{job_id}.json"))
            return next(iter(running or _read(self._ended, sorted(ended, reverse=True))), None)

    def _lives(self, job: Job) -> bool:
        """Locks may not reach from node to node, so only Slurm knows of a job on another."""
        if self._of_slurm and (job.allocation or job.host != folder.node_name()):
            return True
        return folder.is_held(self._running / f"{job.id}.lock")

    def unended(self) -> list[Job]:
        found = _read(self._running, folder.json_names(self._running))
        # One that ended just now has let go of its lock too, but has taken its file along.
        return [
            job if lives else replace(job, state="lost")
            for job in found
            if (lives := self._lives(job)) or (self._running / f"{job.id}.json").exists()
        ]

    def revision(self) -> list[int]:
        """Changes whenever a job is posted or ends."""
        with suppress(OSError):
            return [place.stat().st_mtime_ns for place in (self._running, self._ended)]
        return []

    def jobs(self, most_ended: int) -> list[Job]:
        """Those that run, and the latest that have ended."""
        with explained(self._path):
            folder.check_format(self._path)
            unended, names = self.unended(), heapq.nlargest(most_ended, folder.json_names(self._ended))
            return list({job.id: job for job in (*unended, *_read(self._ended, names))}.values())
