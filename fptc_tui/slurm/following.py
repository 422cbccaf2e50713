"""The jobs on a cluster, from what their nodes have posted and what Slurm says."""

import os
import time
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from fptc_store import Store, StoreError, folder
from fptc_store.jobs import Job
from fptc_store.submissions import Submission
from fptc_tui.errors import FptcError
from fptc_tui.slurm import queue
from fptc_tui.slurm.tools import cluster_name

_SUBMITTING_SECONDS = 120
_POSTING_SECONDS = 15  # a job that has posted within this is running, whatever an earlier look showed
_UNANSWERED = "Slurm does not answer, so this may be out of date."
_FORGOTTEN = "Slurm no longer knows this job, and nothing tells how it ended."
Entries = dict[str, queue.Entry] | None


class Look:
    """The queue, asked only when it is needed, and not again while the answer is fresh."""

    def __init__(self) -> None:
        self._at = 0.0
        self._entries: Entries = None

    def __call__(self, since: float = 0) -> Entries:
        """Return the queue, from a look that is no older than `since`."""
        # A node's clock may be ahead of ours.
        if self._at < time.time() - queue.longest_rest() / 2 or self._at < since < time.time():
            self._at, self._entries = time.time(), None
            with suppress(FptcError):
                self._entries = queue.entries()
        return self._entries


def _unstarted(submission: Submission) -> Job:
    priced = submission.priced if submission.priced and submission.priced.complete else None
    job = Job(
        submission.id, submission.name, submission.allocation.partition, 0, submission.at, submission.at
    )
    if priced:
        job = replace(job, remaining=priced.seconds, low=priced.low, high=priced.high)
    return replace(
        job,
        state="queued",
        slurm_id=submission.slurm_id,
        allocation=submission.allocation,
        log=submission.log,
        invocation=submission.invocation,
        facts=submission.facts,
    )


def _ended(job: Job, entry: queue.Entry | None) -> tuple[Job, str | None]:
    log = Path(os.fsdecode(job.log)) if job.log else None
    ending = queue.ending(entry, log)
    if job.state in ("done", "failed") and ending in (None, "COMPLETED", "FAILED"):
        return job, ending
    elapsed = max(job.elapsed, entry.elapsed) if entry else job.elapsed
    updated = job.started + elapsed if job.state == "running" else job.updated
    job = replace(job, elapsed=elapsed, updated=updated, remaining=None, low=None, high=None, overdue=False)
    if ending in (None, "COMPLETED"):
        return replace(job, state="done" if ending else "lost", cause=None if ending else _FORGOTTEN), ending
    cause = f"The job {queue.ENDINGS[ending or '']}."
    if ending == "FAILED" and log and not log.exists():
        cause += " " + queue.UNSEEN.format(log.parent)
    return replace(
        job, state="lost" if ending in ("NODE_FAIL", "BOOT_FAIL") else "failed", cause=cause
    ), ending


def _is_elsewhere(cluster: str) -> bool:
    with suppress(FptcError):
        return cluster != cluster_name()
    return True


def follow_up_name(job_id: str) -> str:
    return f"fptc-tui-after-{job_id}"


def settle(store: Store, submission: Submission, job: Job, ending: str | None) -> Job:
    """Keep a submitted job's outcome, and its run unless the job has done that itself."""
    job = store.slurm_registry.with_stop(job)
    with suppress(StoreError):
        store.submissions.save(replace(submission, outcome=job, ending=ending))
        store.slurm_registry.withdraw(job.id)
        if job.facts and job.exit_status is None:
            store.trends.append(job.as_run())
    return job


def follow(store: Store, submission: Submission, entries: Entries) -> Job:
    """Return a submitted job as it stands. Once Slurm is done with it, its outcome is kept."""
    posted = store.slurm_registry.find(submission.id)
    job = posted or _unstarted(submission)
    if entries is None or _is_elsewhere(submission.cluster):
        return replace(job, cause=_UNANSWERED) if job.state in ("queued", "running") else job
    entry = entries.get(submission.slurm_id or job.slurm_id or "")
    if entry and entry.waits and not (posted and posted.updated > time.time() - _POSTING_SECONDS):
        return replace(_unstarted(submission), cause=f"It waits: {entry.why_it_waits()}.")
    if entry and not entry.has_ended:
        starting = {"state": "running", "host": entry.node, "updated": time.time(), "current": "starting"}
        return posted or replace(job, elapsed=entry.elapsed, **starting)
    if not (entry or submission.slurm_id) and time.time() < submission.at + _SUBMITTING_SECONDS:
        return job
    return settle(store, submission, *_ended(job, entry))


def _checked(store: Store, job: Job, look: Look) -> Job:
    """Check with Slurm a job that the user has queued, and that runs `watch` or `track`."""
    if job.state != "running" or job.host == folder.node_name():
        return job
    if (entries := look(job.started)) is None or (job.cluster and _is_elsewhere(job.cluster)):
        return job
    if (entry := entries.get(job.slurm_id or "")) and not entry.has_ended:
        return job
    if not entry and time.time() < job.updated + _SUBMITTING_SECONDS:  # it may be another cluster's
        return job
    # Slurm's clock is of its whole job, of which this may be a part.
    job = replace(_ended(job, entry)[0], elapsed=job.elapsed, updated=job.updated)
    with suppress(StoreError):
        return store.slurm_registry.end(job)
    return job


def _news_at(submission: Submission, posted: Job | None) -> float:
    """Return when our own files last showed that a job had begun or ended."""
    moments = [
        submission.at,
        *([posted.started if posted.state == "running" else posted.updated] if posted else []),
    ]
    with suppress(OSError):
        if submission.log and queue.ending(None, log := Path(os.fsdecode(submission.log))):
            moments.append(log.stat().st_mtime + queue.SETTLING_SECONDS)
    return max(moments)


def _followed(store: Store, submission: Submission, look: Look) -> Job:
    posted = store.slurm_registry.find(submission.id)
    if posted and posted.state == "done":  # Slurm could add nothing
        return settle(store, submission, posted, "COMPLETED")
    return follow(store, submission, look(_news_at(submission, posted)))


def cluster_jobs(store: Store, most_ended: int | None, look: Look) -> list[Job]:
    submitted = [
        each.outcome or _followed(store, each, look) for each in store.submissions.latest(most_ended)
    ]
    others = [
        _checked(store, job, look) for job in store.slurm_registry.jobs(most_ended) if not job.allocation
    ]
    return [*submitted, *others]
