"""A job's file in the store, through which other connections see it."""

import errno
import os
import sys
import time
from contextlib import closing, suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any
from uuid import uuid4
from weakref import WeakSet

import msgspec
import psutil
from msgspec.structs import replace

from fptc_store import Store, folder, log_parts
from fptc_store.jobs import Job, StepLine
from fptc_store.outlines import Outline
from fptc_store.trends import RunFacts, State
from fptc_tui.instrument.stack import place_of
from fptc_tui.live.progress import Progress
from fptc_tui.log import swallowing
from fptc_tui.masking import mask_text, secrets_in
from fptc_tui.measure.descriptors import OwnDescriptor
from fptc_tui.measure.host import speed_parts
from fptc_tui.measure.memory import ChildrenMeter, high_water
from fptc_tui.measure.process import cause_of
from fptc_tui.text import plain
from fptc_tui.tree import line_name

_DISK_FULL = "It could not write its output or a file: the disk is full, or a quota is reached."
_MEASURING_REST = 100


def _output_file() -> bytes | None:
    """Return where `nohup`, cron, Slurm or `--detach` has sent the output."""
    with suppress(OSError):
        if (file := Path("/proc/self/fd/1").readlink()).is_file():
            return os.fsencode(file)
    return None


def run_facts(**known: Any) -> RunFacts:
    parts = speed_parts()
    return RunFacts(hardware=(parts["cpu"], parts["cores"]), **known)


def failure_of(error: BaseException) -> str | None:
    """Name the exception that ended a job, and its line. A plain exit status needs no words."""
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        return _DISK_FULL
    if isinstance(error, SystemExit) and isinstance(error.code, int | None):
        return None
    with swallowing("describing the job's exception"):
        where = f" (at {line_name(place)})" if (place := place_of(error)) else ""
        return plain(mask_text(cause_of(error).removesuffix(": ") + where, secrets_in(sys.argv)))
    return type(error).__name__


class JobRecord:
    listed: "WeakSet[JobRecord]" = WeakSet()

    def __init__(
        self,
        store: str | os.PathLike[str] | None,
        name: str,
        deadline: float | None,
        job_id: str = "",
        **known: Any,
    ) -> None:
        """A job that is given its id has the process to itself. `known` are further fields of its Job."""
        self._store, self._owns_process, now = store, bool(job_id), time.time()
        job = Job(job_id or uuid4().hex[:12], plain(name), plain(folder.node_name()), os.getpid(), now, now)
        cluster = os.environ.get("SLURM_CLUSTER_NAME")
        self.job = replace(job, deadline=deadline, slurm_id=folder.slurm_job(), cluster=cluster, **known)
        self._log_part = log_parts.begun(_output_file())
        self.lock: OwnDescriptor | None = None
        self._children = ChildrenMeter(_MEASURING_REST)
        self.cause: str | None = None  # of its end
        self.facts = self.job.facts  # which the user's thread adds to

    def note(self, **facts: Any) -> None:
        self.facts = self.facts and replace(self.facts, **facts)

    def measure_children(self) -> None:
        self._children.look_if_due()

    def _refreshed(self, progress: Progress, steps: list[StepLine], **more: Any) -> Job:
        children, own = self._children, psutil.Process().memory_info().rss
        facts = {"memory_bytes": own + children.held, **asdict(progress)}
        if self._owns_process:  # the kernel has seen the peaks between our looks
            used = time.process_time() + max(children.cpu_seconds, sum(os.times()[2:4]))
            own, facts["cpu_seconds"] = high_water(), max(used, self.job.cpu_seconds)
        facts["peak_bytes"] = max(own + children.peak, self.job.peak_bytes)
        self.job = replace(self.job, updated=time.time(), steps=steps, facts=self.facts, **facts, **more)
        return self.job

    def update(self, progress: Progress, steps: list[StepLine]) -> None:
        self._refreshed(progress, steps)
        if not (self.lock and self.lock.is_open()):
            store = Store(self._store)
            self._registry = store.slurm_registry if self.job.slurm_id else store.registry
            # If the script has closed our lock, the job is not lost for that.
            self._registry.withdraw(self.job.id)
            with self._registry.claim(self.job.id) as lock:
                self.lock = OwnDescriptor(lock.fileno())
            if not self.job.log and (log := _output_file()):
                part = log_parts.LogPart() if self.job.allocation else self._log_part
                self.job = replace(self.job, log=log, log_part=part)
            self.listed.add(self)
        self._registry.update(self.job)

    def end(
        self,
        progress: Progress,
        steps: list[StepLine],
        state: State,
        exit_status: int | None,
        tree: Outline | None = None,
    ) -> None:
        """Record its end. A job that was never listed leaves only its run, if that is kept."""
        is_kept = self.facts and not self.facts.is_one_fit
        if not (self.lock or is_kept or self._owns_process):
            return
        self._children.look()
        job = self._refreshed(progress, steps, state=state, exit_status=exit_status, cause=self.cause)
        encoded = msgspec.Raw(msgspec.json.encode(tree))
        if self.lock:
            with closing(self.lock):
                self.job = self._registry.end(job, encoded)
        elif is_kept:
            Store(self._store).trends.append(job.as_run(encoded))


def _let_go_in_child() -> None:
    """Close the jobs' locks, or a job that was killed would seem to live while its workers do."""
    for record in JobRecord.listed:
        if record.lock:
            record.lock.close()


os.register_at_fork(after_in_child=_let_go_in_child)
