"""A job's file in the store, through which other connections see it."""

import os
import time
from contextlib import closing, suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any
from uuid import uuid4
from weakref import WeakSet

import psutil
from msgspec.structs import replace

from fptc_store import Store, folder
from fptc_store.jobs import Allocation, Job, State, StepLine
from fptc_tui.live.progress import Progress
from fptc_tui.measure.descriptors import OwnDescriptor
from fptc_tui.measure.memory import ChildrenMeter, high_water
from fptc_tui.text import plain

_MEASURING_REST = 100


def _output_file() -> bytes | None:
    """Return where `nohup`, cron, Slurm or `--detach` has sent the output."""
    with suppress(OSError):
        if (file := Path("/proc/self/fd/1").readlink()).is_file():
            return os.fsencode(file)
    return None


class JobRecord:
    listed: "WeakSet[JobRecord]" = WeakSet()

    def __init__(
        self,
        store: str | os.PathLike[str] | None,
        name: str,
        deadline: float | None,
        job_id: str = "",
        allocation: Allocation | None = None,
        subject: str | None = None,
    ) -> None:
        """A job that is given its id has the process to itself."""
        self._store, self._owns_process, now = store, bool(job_id), time.time()
        job = Job(job_id or uuid4().hex[:12], plain(name), plain(folder.node_name()), os.getpid(), now, now)
        self._job = replace(
            job, deadline=deadline, slurm_id=folder.slurm_job(), allocation=allocation, subject=subject
        )
        self.lock: OwnDescriptor | None = None
        self._children = ChildrenMeter(_MEASURING_REST)
        self.cause: str | None = None  # of its end

    def measure_children(self) -> None:
        self._children.look_if_due()

    def _refreshed(self, progress: Progress, steps: list[StepLine], **more: Any) -> Job:
        children, own = self._children, psutil.Process().memory_info().rss
        facts = {"memory_bytes": own + children.held, **asdict(progress)}
        if self._owns_process:  # the kernel has seen the peaks between our looks
            used = time.process_time() + max(children.cpu_seconds, sum(os.times()[2:4]))
            own, facts["cpu_seconds"] = high_water(), max(used, self._job.cpu_seconds)
        facts["peak_bytes"] = max(own + children.peak, self._job.peak_bytes)
        self._job = replace(self._job, updated=time.time(), steps=steps, **facts, **more)
        return self._job

    def update(self, progress: Progress, steps: list[StepLine]) -> None:
        if not (self.lock and self.lock.is_open()):
            store = Store(self._store)
            self._registry = store.slurm_registry if self._job.slurm_id else store.registry
            self._registry.withdraw(
                self._job.id
            )  # if the script has closed our lock, the job is not lost for that
            with self._registry.claim(self._job.id) as lock:
                self.lock, self._job = OwnDescriptor(lock.fileno()), replace(self._job, log=_output_file())
            self.listed.add(self)
        self._registry.update(self._refreshed(progress, steps))

    def end(self, progress: Progress, steps: list[StepLine], state: State, exit_status: int | None) -> None:
        """Record its end. A job that was never listed leaves nothing."""
        if self.lock:
            with closing(self.lock):
                self._children.look()
                self._registry.end(
                    self._refreshed(progress, steps, state=state, exit_status=exit_status, cause=self.cause)
                )


def _let_go_in_child() -> None:
    """Close the jobs' locks, or a job that was killed would seem to live while its workers do."""
    for record in JobRecord.listed:
        if record.lock:
            record.lock.close()


os.register_at_fork(after_in_child=_let_go_in_child)
