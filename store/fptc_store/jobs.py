"""Running and recent jobs, a file each. A machine writes only in its own folder."""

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


class StepLine(Struct, frozen=True, array_like=True):
    """One line of a job's tree. `seconds` are those spent, or those expected of a step that waits."""

    depth: int
    state: Literal["done", "running", "waiting"]
    name: str
    seconds: float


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


def _read(file: Path) -> Job | None:
    with suppress(FileNotFoundError, msgspec.DecodeError, UnicodeDecodeError):
        return msgspec.json.decode(file.read_bytes(), type=Job)
    return None


def _names(place: Path) -> list[str]:
    with suppress(FileNotFoundError):
        return [name for name in os.listdir(place) if name.endswith(".json")]  # noqa: PTH208 (Paths are slow)
    return []


class Board:
    def __init__(self, path: Path) -> None:
        self._path = path
        home = path / "jobs" / folder.this_machine()
        self._running, self._ended, self._logs = home / "running", home / "ended", home / "logs"

    def _prepare(self) -> None:
        folder.prepare(self._path)
        for place in (self._running, self._ended, self._logs):
            place.mkdir(parents=True, exist_ok=True)

    def new_log(self, job_id: str) -> IO[bytes]:
        with explained(self._path):
            self._prepare()
            return (self._logs / f"{job_id}.log").open("ab")

    def claim(self, job_id: str) -> IO[bytes]:
        """The job lives while this file is open, which no death can prolong."""
        with explained(self._path):
            self._prepare()
            for job in self.unended():
                if job.state == "lost":
                    self.end(job)
            lock = (self._running / f"{job_id}.lock").open("wb", buffering=0)
            fcntl.flock(lock, fcntl.LOCK_EX)
            return lock

    def post(self, job: Job) -> None:
        with explained(self._path):
            folder.write_whole(self._running / f"{job.id}.json", msgspec.json.encode(job), durable=False)

    def end(self, job: Job) -> None:
        with explained(self._path):
            ended = self._ended / f"{job.updated:016.3f}-{job.id}.json"
            folder.write_whole(ended, msgspec.json.encode(job), durable=False)
            for suffix in ("json", "lock"):
                (self._running / f"{job.id}.{suffix}").unlink(missing_ok=True)

    def unended(self) -> list[Job]:
        found = filter(None, (_read(self._running / name) for name in _names(self._running)))
        # One that ended just now has let go of its lock too, but has taken its file along.
        return [
            job if lives else replace(job, state="lost")
            for job in found
            if (lives := folder.is_held(self._running / f"{job.id}.lock"))
            or (self._running / f"{job.id}.json").exists()
        ]

    def revision(self) -> list[int]:
        """Changes whenever a job is posted or ends."""
        with suppress(OSError):
            return [place.stat().st_mtime_ns for place in (self._running, self._ended)]
        return []

    def jobs(self, most_ended: int) -> list[Job]:
        """Those that run, and then the latest that have ended."""
        with explained(self._path):
            folder.check_format(self._path)
            unended, names = self.unended(), heapq.nlargest(most_ended, _names(self._ended))
            ended = filter(None, (_read(self._ended / name) for name in names))
            jobs = {job.id: job for job in (*unended, *ended)}.values()
        return sorted(
            jobs, key=lambda job: (0, -job.started) if job.state == "running" else (1, -job.updated)
        )
