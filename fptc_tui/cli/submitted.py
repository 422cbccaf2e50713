"""What `submit` prints: a batch script, a job that it has queued, and that job's progress."""

import os
import signal
import time
from contextlib import nullcontext, suppress

import click

from fptc_store import Store
from fptc_store.submissions import Submission
from fptc_tui.cli.cluster import interruptible
from fptc_tui.cli.common import say, show
from fptc_tui.cli.progress import progress
from fptc_tui.errors import FptcError
from fptc_tui.masking import mask_words
from fptc_tui.report import jobs as report
from fptc_tui.service.queueing import PreparedJob, stop_submitted
from fptc_tui.service.submitting import follow
from fptc_tui.slurm.batch import SECRET_VARIABLE
from fptc_tui.text import counted, duration

_SILENT_SECONDS = 5  # in the queue


def show_script(prepared: PreparedJob) -> None:
    (
        batch := prepared.batch()
    ).prepare()  # so that the script can be queued by hand, as Slurm makes no folder for its log
    click.echo(batch.script(command := prepared.command), nl=False)
    secret = (masked for word, masked in zip(command, mask_words(command), strict=True) if word != masked)
    for number, masked in enumerate(secret, 1):
        say(f"Before you queue it, export {SECRET_VARIABLE}{number} with this argument, unmasked: {masked}")


def show_queued(job: Submission) -> None:
    asked = job.allocation
    show(
        f"Queued {job.name} on {asked.partition} as job {job.id} (Slurm's {job.slurm_id}), with "
        f"{counted(asked.cores, 'core')}, {report.memory_limit_text(asked.memory_bytes)} "
        f"and {duration(asked.seconds)}."
    )
    if job.log:
        show(f"Its output goes to {os.fsdecode(job.log)}")


def wait_for(store: Store, submission: Submission, queue_limit: float | None, quiet: bool) -> int:
    """Follow the job, and return the script's exit status. A lost connection leaves the job running."""
    if not quiet:
        say("Waiting for it. Ctrl-C cancels it.")
    reason, latest = None, submission.id
    shown = nullcontext(lambda *_: None) if quiet else progress(30)
    with interruptible("Interrupted, and the job is cancelled.", [signal.SIGTERM]), shown as update:
        try:
            for job in follow(store, submission, queue_limit):
                is_news = job.state == "queued" and job.cause != reason
                news = job.cause if is_news and time.time() - submission.at > _SILENT_SECONDS else None
                news = f"It ran out of time or memory, and is now job {job.id}." if job.id != latest else news
                reason, latest, whole = (
                    news or reason,
                    job.id,
                    job.elapsed + (job.remaining or job.elapsed + 1),
                )
                update(job.elapsed, whole, report.standing(job)[0], news)
        except KeyboardInterrupt:
            with suppress(FptcError):
                stop_submitted(store, submission.id)
            raise
    if not quiet or job.state != "done" or report.is_late(job):
        show(*report.detail_lines(job))
    return 0 if job.state == "done" else job.exit_status or 1
