"""Queues a script whose limits have been chosen, and the small job that follows it up if it fails."""

import os
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import msgspec
from msgspec.structs import replace

from fptc_store import Store, digest
from fptc_store.submissions import Submission
from fptc_tui.errors import FptcError
from fptc_tui.live.watch.settings import SUBMISSION
from fptc_tui.measure.process import STOP_SIGNALS, python_module
from fptc_tui.report.jobs import current_jobs
from fptc_tui.service.pruning import bound_submissions
from fptc_tui.service.stopping import stop
from fptc_tui.slurm import queue, sizing
from fptc_tui.slurm.batch import Batch, spool
from fptc_tui.slurm.following import follow_up_name
from fptc_tui.slurm.partitions import Partition
from fptc_tui.slurm.placement import Placement

RETRIED = "TIMEOUT", "OUT_OF_MEMORY"
_FOLLOW_UP_SECONDS, _FOLLOW_UP_BYTES = 300, 400 * 2**20


def retry_id(job_id: str) -> str:
    return digest(job_id, "retry")


@dataclass(frozen=True)
class PreparedJob:
    store: Store
    submission: Submission
    partition: Partition
    placement: Placement
    command: list[str]
    notify: str | None

    def batch(self) -> Batch:
        job, asked = self.submission, self.submission.allocation
        limits = sizing.job_options(self.partition, asked.seconds, asked.memory_bytes)
        options = limits | {"cpus-per-task": asked.cores, "no-requeue": True}
        setup = [f"export {SUBMISSION}={job.id} PYTHONUNBUFFERED=1"]
        return Batch(self.store, spool(self.store, job.id), job.name, self.placement, setup, **options)


@contextmanager
def _signals_put_off() -> Iterator[list[int]]:
    """Collect signals. Between sbatch's start and its answer, one would leave a job that nobody knows of."""
    came: list[int] = []
    handlers = {
        number: signal.signal(number, lambda number, _: came.append(number)) for number in STOP_SIGNALS
    }
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)  # for sbatch, which inherits it
    try:
        yield came
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        for number, handler in handlers.items():
            signal.signal(number, handler)


def _queue_follow_up(prepared: PreparedJob, slurm_id: str) -> None:
    """Queue a job that runs only if this one fails. Nothing inside a job outlives its node or its limits."""
    store, job_id, partition = prepared.store, prepared.submission.id, prepared.partition
    memory = min(_FOLLOW_UP_BYTES, partition.bytes_per_core or _FOLLOW_UP_BYTES, partition.most_bytes(1))
    limits = sizing.job_options(partition, min(_FOLLOW_UP_SECONDS, partition.most_seconds), memory)
    options = limits | {"dependency": f"afternotok:{slurm_id}", "kill-on-invalid-dep": "yes"}
    home, placement = spool(store, job_id) / "follow-up", prepared.placement
    order = job_id, msgspec.json.encode(placement).decode(), prepared.notify or "", *prepared.command
    batch = Batch(store, home, follow_up_name(job_id), placement.for_pricing(), (), **options)
    batch.submit_command(python_module("fptc_tui.service.follow_up", str(store.path), *order))


def queue_job(prepared: PreparedJob, say: Callable[[str], None]) -> Submission:
    """Queue the job. An interrupt meanwhile stops it."""
    store, submission = prepared.store, prepared.submission
    bound_submissions(store)
    with _signals_put_off() as interrupts:
        store.submissions.save(submission)  # first, as the job reads it
        try:
            job = prepared.batch().submit_command(prepared.command)
        except Exception:
            store.submissions.withdraw(submission.id)
            raise
        log = None if "output" in prepared.placement.options else os.fsencode(job.paths.stdout)
        submission = replace(submission, slurm_id=job.job_id, log=log, at=time.time())
        store.submissions.save(submission)
        try:
            if submission.is_followed_up:
                _queue_follow_up(prepared, job.job_id)
        except FptcError as error:
            say(f"Warning: if Slurm ends this job, nothing will tell of that or retry it. {error}")
    if signal.SIGINT in interrupts or signal.SIGTERM in interrupts:
        stop_submitted(store, submission.id)
        raise KeyboardInterrupt
    return submission


def stop_submitted(store: Store, job_id: str) -> None:
    """Stop a submitted job, or the retry that has taken its place."""
    while store.submissions.find(retry_id(job_id)):
        job_id = retry_id(job_id)
    for job in current_jobs(store, 0):
        if job.id == job_id:
            stop(store, job)
    queue.cancel_named(follow_up_name(job_id))
