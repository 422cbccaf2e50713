"""Running and recent jobs, a file each. A machine has a folder of its own, and Slurm's jobs share one."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import IO, Literal

import msgspec
import psutil
from msgspec import Struct
from msgspec.structs import replace

from fptc_store import folder, locks, log_parts
from fptc_store.errors import explained
from fptc_store.log_parts import LogPart
from fptc_store.record_folder import RecordFolder, dated, id_in
from fptc_store.records import Id, Moment
from fptc_store.trends import NO_TREE, JobRun, RunFacts, State, Trends

KEPT_JOBS, KEPT_LOG_BYTES = 1000, 10**9  # of those that have ended
_TRIMMED_AT_ONCE = 100  # since that is done in the user's process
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
    memory_bytes: int  # 0 for all that its node has


class Invocation(Struct, frozen=True):
    """The command that would start a job again, with its secrets masked."""

    words: list[bytes]
    folder: bytes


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
    stopped: bool = False  # by the user. Its state is then "failed"
    cluster: str | None = None  # of its Slurm job
    log_part: LogPart = LogPart()
    invocation: Invocation | None = None
    facts: RunFacts | None = None  # of a job whose runs are kept

    def as_run(self, tree: msgspec.Raw = NO_TREE) -> JobRun:
        assert self.facts
        told = self.deadline, self.peak_bytes, self.stopped, self.cause
        return JobRun(
            self.id, self.name, self.started, self.elapsed, self.state, self.facts, *told, encoded_tree=tree
        )


class JobRegistry:
    def __init__(self, path: Path, of_slurm: bool = False) -> None:
        self._path, self._of_slurm, self._trends = path, of_slurm, Trends(path)
        home = f"jobs/{'slurm' if of_slurm else folder.this_machine()}"
        self._running = RecordFolder(path, f"{home}/running", Job)
        self._ended = RecordFolder(path, f"{home}/ended", Job)
        self._logs = path / home / "logs"

    def _stop_file(self, job_id: str) -> Path:
        return self._running.path / f"{job_id}.stop"

    def log_of(self, job_id: str) -> Path:
        return self._logs / f"{job_id}.log"

    def _lock_of(self, job_id: str) -> Path:
        return self._running.path / f"{job_id}.lock"

    def _trim_logs(self) -> None:
        running, total = set(self._running.names()), 0
        with suppress(FileNotFoundError):  # another job is doing the same
            logs = {file: file.stat() for file in self._logs.glob("*.log") if file.stem not in running}
            newest, *others = sorted(logs, key=lambda file: -logs[file].st_mtime) or [self._logs]
            for file in others:
                if logs[newest].st_size + (total := total + logs[file].st_size) > KEPT_LOG_BYTES:
                    file.unlink()

    def new_log(self, job_id: str) -> IO[bytes]:
        self._running.prepare()
        with explained(self._path):
            folder.make_private(self._logs)
            self._trim_logs()
            return folder.open_private(self.log_of(job_id), "ab")

    def claim(self, job_id: str) -> IO[bytes]:
        """Open and lock a file. The job lives while that is open, which no death can prolong."""
        for records in (self._running, self._ended):  # now, since the disk may be full by the end
            records.prepare()
        self.end_the_dead()
        self._remove(self._ended.names()[KEPT_JOBS:][-_TRIMMED_AT_ONCE:])
        with explained(self._path):
            folder.write_whole(self._lock_of(job_id), bytes(_RESERVED_BYTES), durable=False)
            lock = self._lock_of(job_id).open("r+b", buffering=0)
            locks.hold(lock)
            return lock

    def process_of(self, job: Job) -> psutil.Process | None:
        """Return the job's process, if that is on this machine and is still the same one."""
        return locks.holder(job.pid, self._lock_of(job.id))

    def update(self, job: Job) -> None:
        self._running.write(job.id, job)

    def mark_stopped(self, job_id: str) -> None:
        """Have its end count as a stop, whoever comes to record that."""
        self._running.prepare()
        with explained(self._path):
            self._stop_file(job_id).touch(0o600)

    def unmark_stopped(self, job_id: str) -> None:
        with explained(self._path):
            self._stop_file(job_id).unlink(missing_ok=True)

    def with_stop(self, job: Job) -> Job:
        is_stopped = job.stopped or self._stop_file(job.id).exists()
        return replace(job, state="failed", stopped=True, cause=None) if is_stopped else job

    def end(self, job: Job, tree: msgspec.Raw = NO_TREE) -> Job:
        """Record a job's end and keep its run. Return it as it was recorded."""
        with explained(self._path), suppress(FileNotFoundError):
            os.truncate(self._lock_of(job.id), 0)
        job = self.with_stop(job)
        if not job.allocation:  # whose log is its own, and gets Slurm's last words
            job = replace(job, log_part=log_parts.closed(job.log, job.log_part))
        self._ended.write(dated(job.updated, job.id), job)
        self.withdraw(job.id)
        self.unmark_stopped(job.id)
        if job.facts:
            self._trends.append(job.as_run(tree))
        return job

    def end_the_dead(self) -> None:
        for job in self.unended():
            if job.state != "running" and self._running.changed_at(job.id):
                self.end(job)

    def _remove(self, names: list[str]) -> None:
        with explained(self._path):
            for name in names:
                self.log_of(id_in(name)).unlink(missing_ok=True)
        self._ended.remove(*names)

    def remove(self, job_ids: Iterable[str]) -> None:
        """Remove all that is here of these ended jobs, with the logs that we made for them."""
        wanted = set(job_ids)
        self._remove([name for name in self._ended.names() if id_in(name) in wanted])
        for job_id in wanted & {file.stem for file in self._running.path.glob("*")}:
            self.withdraw(job_id)
            self.unmark_stopped(job_id)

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
            return locks.is_held(self._lock_of(job.id))

    def unended(self) -> list[Job]:
        # One that ended just now has let go of its lock too, but has taken its file along.
        return [
            job if lives else self.with_stop(replace(job, state="lost"))
            for job in self._running.read_all(self._running.names())
            if (lives := self._lives(job)) or self._running.changed_at(job.id)
        ]

    def revision(self) -> list[int]:
        """Return two numbers, which change when a job is updated and when one ends."""
        return [self._running.changed_at(), self._ended.changed_at()]

    def jobs(self, most_ended: int | None) -> list[Job]:
        """Return those that run, and the latest that have ended."""
        found = *self.unended(), *self._ended.read_all(self._ended.names()[:most_ended])
        return list({job.id: job for job in found}.values())
