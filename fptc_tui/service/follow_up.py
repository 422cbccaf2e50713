"""The job that runs after a submitted one has failed. It tells the user, and retries with more."""

import sys
import time

import msgspec
from msgspec.structs import replace

from fptc_store import Store
from fptc_store.submissions import Submission
from fptc_tui.errors import FptcError
from fptc_tui.live.watch.notices import Notice
from fptc_tui.report.jobs import ending_text, memory_limit_text
from fptc_tui.service.notifying import notify
from fptc_tui.service.queueing import RETRIED, PreparedJob, queue_job, retry_id
from fptc_tui.slurm import following, queue, sizing
from fptc_tui.slurm.partitions import partitions, require_room
from fptc_tui.slurm.placement import Placement
from fptc_tui.text import duration

_PATIENCE_SECONDS = 120


def _ended(store: Store, job_id: str) -> Submission | None:
    began = time.monotonic()
    for entries in queue.looks():
        if (submission := store.submissions.find(job_id)) and not submission.outcome and entries is not None:
            following.follow(store, submission, entries)
            submission = store.submissions.find(job_id)
        if submission and submission.outcome:
            return submission
        if time.monotonic() > began + _PATIENCE_SECONDS:
            break
    return None


def _retry(store: Store, ended: Submission, placement: Placement, command: list[str], hook: str) -> str:
    """Queue it again with more of what ran out, and say what came of that."""
    try:
        partition = require_room(partitions(), ended.allocation.partition)
        if not (more := sizing.after_a_death(ended.allocation, ended.ending, partition)):
            return f"It was not queued again, since {partition.name} has no more to give."
        fresh = {"id": retry_id(ended.id), "at": time.time(), "retries": ended.retries - 1}
        again = replace(ended, allocation=more, slurm_id=None, log=None, outcome=None, ending=None, **fresh)
        again = replace(again, is_followed_up=bool(hook or again.retries))
        queue_job(PreparedJob(store, again, partition, placement, command, hook or None), print)
    except FptcError as error:
        return f"It could not be queued again. {error}"
    limits = f"{duration(more.seconds)} and {memory_limit_text(more.memory_bytes)}"
    return f"It was queued again as job {again.id}, with {limits}."


def main(folder: str, job_id: str, placed: str, hook: str, *command: str) -> None:
    store, placement = Store(folder), msgspec.json.decode(placed, type=Placement)
    ended = _ended(store, job_id)
    if not (ended and (job := ended.outcome)) or job.stopped or job.state == "done":
        return
    has_told = job.exit_status is not None  # it failed by itself, and ran the command then
    if ended.retries and ended.ending in RETRIED:
        sequel = _retry(store, ended, placement, list(command), hook)
        job = replace(job, cause=f"{job.cause} {sequel}")
        store.submissions.save(replace(ended, outcome=job))
    if hook and not has_told:
        notice = Notice(job, "lost" if job.state == "lost" else "failed", ending_text(job))
        print(notify(hook, notice) or "The --notify command has run.")


if __name__ == "__main__":
    main(*sys.argv[1:])
