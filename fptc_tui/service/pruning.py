"""Removes ended jobs, and the logs that we made for them. Runs, fits and timings are never touched."""

import shutil
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from fptc_store import Store
from fptc_store.jobs import KEPT_JOBS, Job
from fptc_tui.report.jobs import LIVE
from fptc_tui.slurm.batch import spool
from fptc_tui.slurm.following import Look, cluster_jobs


def ended_before(store: Store, age: float) -> list[Job]:
    """List the jobs that ended more than this many seconds ago."""
    jobs = *store.registry.jobs(None), *cluster_jobs(store, None, Look())
    still_open = {each.id for each in store.submissions.latest(0)}
    ended = (job for job in jobs if job.state not in LIVE and job.id not in still_open)
    return [job for job in ended if job.updated < time.time() - age]


def _own_files(store: Store, job: Job) -> list[Path]:
    return list(spool(store, job.id).rglob("*")) if job.allocation else [store.registry.log_of(job.id)]


def log_bytes(store: Store, jobs: Sequence[Job]) -> int:
    total = 0
    for file in (file for job in jobs for file in _own_files(store, job)):
        with suppress(OSError):
            total += file.stat().st_size if file.is_file() else 0
    return total


def _remove_submitted(store: Store, job_ids: Sequence[str]) -> None:
    for job_id in job_ids:
        shutil.rmtree(spool(store, job_id), ignore_errors=True)
    store.submissions.remove(job_ids)


def remove(store: Store, jobs: Sequence[Job]) -> None:
    for registry in (store.registry, store.slurm_registry):
        registry.end_the_dead()  # so that their runs are kept
        registry.remove(job.id for job in jobs)
    _remove_submitted(store, [job.id for job in jobs if job.allocation])


def bound_submissions(store: Store) -> None:
    if oldest := store.submissions.ended_ids()[KEPT_JOBS:]:
        store.slurm_registry.remove(oldest)
        _remove_submitted(store, oldest)
