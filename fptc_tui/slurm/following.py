"""The jobs on a cluster, from what their nodes have posted and what Slurm says."""

import os
import time
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from fptc_store import Store, StoreError, folder
from fptc_store.jobs import Job
from fptc_store.submissions import Submission
from fptc_tui.slurm import queue
from fptc_tui.slurm.tools import SlurmError, cluster_name

_FRESH_SECONDS = 5
_SUBMITTING_SECONDS = 120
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
        if self._at < max(time.time() - _FRESH_SECONDS, since):
            self._at, self._entries = time.time(), None
            with suppress(SlurmError):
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


def _is_elsewhere(submission: Submission) -> bool:
    with suppress(SlurmError):
        return submission.cluster != cluster_name()
    return True


def follow(store: Store, submission: Submission, entries: Entries) -> Job:
    """Return a submitted job as it stands. Once Slurm is done with it, its outcome is kept."""
    posted = store.slurm_registry.find(submission.id)
    job = posted or _unstarted(submission)
    if entries is None or _is_elsewhere(submission):
        return replace(job, cause=_UNANSWERED) if job.state in ("queued", "running") else job
    entry = entries.get(submission.slurm_id or job.slurm_id or "")
    if entry and entry.waits:
        return replace(_unstarted(submission), cause=f"It waits: {entry.why_it_waits()}.")
    if entry and not entry.has_ended:
        starting = {"state": "running", "host": entry.node, "updated": time.time(), "current": "starting"}
        return posted or replace(job, elapsed=entry.elapsed, **starting)
    if not (entry or submission.slurm_id) and time.time() < submission.at + _SUBMITTING_SECONDS:
        return job
    job, ending = _ended(job, entry)
    with suppress(StoreError):
        store.submissions.save(replace(submission, outcome=job, ending=ending))
        store.slurm_registry.withdraw(job.id)
    return job


def _checked(store: Store, job: Job, look: Look) -> Job:
    """Check with Slurm a job that the user has queued, and that runs `watch` or `track`."""
    if job.state != "running" or job.host == folder.node_name() or (entries := look(job.started)) is None:
        return job
    if (entry := entries.get(job.slurm_id or "")) and not entry.has_ended:
        return job
    if not entry and time.time() < job.updated + _SUBMITTING_SECONDS:  # it may be another cluster's
        return job
    # Slurm's clock is of its whole job, of which this may be a part.
    job = replace(_ended(job, entry)[0], elapsed=job.elapsed, updated=job.updated)
    with suppress(StoreError):
        store.slurm_registry.end(job)
    return job


def _followed(store: Store, submission: Submission, look: Look) -> Job:
    """Follow a job by a fresh enough look. A look from before the job began would still show it waiting."""
    posted = store.slurm_registry.find(submission.id)
    return follow(store, submission, look(max(submission.at, posted.started if posted else 0)))


def cluster_jobs(store: Store, most_ended: int, look: Look) -> list[Job]:
    submitted = [
        each.outcome or _followed(store, each, look) for each in store.submissions.latest(most_ended)
    ]
    others = [
        _checked(store, job, look) for job in store.slurm_registry.jobs(most_ended) if not job.allocation
    ]
    return [*submitted, *others]
