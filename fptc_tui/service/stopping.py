"""Ends a job at the user's word, on this machine or in Slurm."""

import signal

from msgspec.structs import replace

from fptc_store import Store, folder
from fptc_store.jobs import Job, JobRegistry
from fptc_tui.errors import FptcError, InputError
from fptc_tui.live.watch.settings import JOB_MARK
from fptc_tui.measure import job_processes
from fptc_tui.report.jobs import LIVE
from fptc_tui.slurm import following, queue
from fptc_tui.slurm.tools import cluster_name


def _stop_here(registry: JobRegistry, job: Job) -> None:
    def has_ended() -> bool:
        return all(each.id != job.id or each.state != "running" for each in registry.unended())

    # A job's lock is open again within moments, should its script have closed it.
    job_processes.wait_until(lambda: registry.process_of(job) or has_ended(), 2)
    if not (process := registry.process_of(job)):
        if has_ended():
            raise InputError(f"{job.name} has just ended by itself.")
        raise FptcError(
            f"The process of {job.name} cannot be seen from here. It may be in another container."
        )
    registry.mark_stopped(job.id)
    if not job.subject:  # a tracked block, whose process may be a notebook's, with more in it than this job
        job_processes.send(process, signal.SIGINT)
        if job_processes.wait_until(has_ended, job_processes.GRACE_SECONDS):
            registry.end_the_dead()
            return
    left = job_processes.end_all(process, (JOB_MARK, job.id))
    registry.end_the_dead()
    if left:
        raise FptcError(f"These processes of {job.name} could not be ended: {', '.join(map(str, left))}.")


def _cancel(store: Store, job: Job) -> None:
    submission, registry = store.submissions.find_open(job.id), store.slurm_registry
    cluster = submission.cluster if submission else job.cluster
    if cluster and cluster != cluster_name():  # where the same number is another job
        raise InputError(f"{job.name} is on the cluster {cluster!r}. Stop it there, or set SLURM_CLUSTERS.")
    if not job.slurm_id:
        raise InputError(f"{job.name} is still being queued. Try again in a moment.")
    registry.mark_stopped(job.id)
    try:
        if submission and submission.is_followed_up:
            queue.cancel_named(following.follow_up_name(job.id))
        queue.cancel(job.slurm_id)
    except FptcError:
        registry.unmark_stopped(job.id)
        raise
    if submission:
        following.settle(store, submission, replace(job, remaining=None, low=None, high=None), "CANCELLED")


def stop(store: Store, job: Job) -> None:
    if job.state not in LIVE:
        raise InputError(f"{job.name} has already ended.")
    if not (job.pid or job.allocation):
        raise InputError(
            "That is a study on a partition. Stop it with `fptc-tui pause` or `fptc-tui cancel`."
        )
    if job.slurm_id and not job.allocation and job.host == folder.node_name():
        _stop_here(store.slurm_registry, job)  # and leave the rest of the user's allocation
    elif job.slurm_id or job.allocation:
        _cancel(store, job)
    else:
        _stop_here(store.registry, job)
