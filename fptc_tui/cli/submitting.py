"""`submit`: price a script on a node, choose its limits, queue it, and follow it."""

import math
import os
import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any
from uuid import uuid4

import click
import msgspec
from msgspec.structs import asdict, replace

from fptc_store import Store, digest
from fptc_store.jobs import Allocation, Job
from fptc_store.submissions import Priced, Submission
from fptc_tui.cli import scripts
from fptc_tui.cli.cluster import interruptible
from fptc_tui.cli.common import say, show
from fptc_tui.cli.on_partitions import CANCELLED, script_bytes
from fptc_tui.cli.progress import progress
from fptc_tui.errors import InputError
from fptc_tui.instrument.script import Script
from fptc_tui.live.watch.settings import SUBMISSION
from fptc_tui.masking import mask_words
from fptc_tui.measure.process import STOP_SIGNALS, python_module
from fptc_tui.report import jobs as report
from fptc_tui.report.answers import interval_text
from fptc_tui.sandbox.protection import network_of
from fptc_tui.slurm import following, queue, remote, sizing
from fptc_tui.slurm.batch import SECRET_VARIABLE, Batch, require_submitit, spool
from fptc_tui.slurm.partitions import MEBIBYTE, Partition, partitions, require_room
from fptc_tui.slurm.placement import Placement
from fptc_tui.slurm.tools import SlurmError, cluster_name
from fptc_tui.text import counted, duration, plain, size

_MOST_RECALLED = 200
_NO_LIMIT = (
    "Nothing bounds this script's time: {}. Nothing was queued. Give the limit yourself, such as --time 2h."
)


@dataclass(frozen=True)
class SubmitRequest:
    store: Store
    placement: Placement
    script: str
    arguments: tuple[str, ...]
    cores: int | None
    seconds: float | None
    memory_bytes: int | None
    name: str | None
    deadline: float | None
    budget: float | None
    no_rehearsal: bool
    trust: bool
    allow_loading: bool
    allow_network: bool


def _offers(
    request: SubmitRequest, code: Script, earlier: list[Submission]
) -> dict[int, tuple[Priced | None, bytes]]:
    if request.no_rehearsal:
        return {request.cores or (earlier[0].allocation.cores if earlier else 1): (None, b"null")}
    settings: dict[str, Any] = {
        "budget": request.budget,
        "cores": request.cores,
        "trust": request.trust,
        "network": network_of(request.allow_network, request.allow_loading),
    }
    call = partial(scripts.offers, code=code, **settings)
    call_on_node = remote.RemoteCall(
        call, request.cores, request.memory_bytes or script_bytes(code.arguments), request.budget
    )
    with interruptible(CANCELLED):
        done = remote.run_one(request.store, call_on_node, request.placement.for_pricing(), say)
    for line in done.said:
        say(line)
    return done.value


def _earlier(request: SubmitRequest, code: Script) -> list[Submission]:
    """This script's ended runs on this partition, newest first."""
    following.cluster_jobs(request.store, 1, following.Look())  # notes the outcomes of those that have ended
    ended = (each for each in request.store.submissions.latest(_MOST_RECALLED) if each.outcome)
    wanted = code.file_id, request.placement.partition
    return [each for each in ended if (each.subject, each.allocation.partition) == wanted]


def _sized(
    request: SubmitRequest,
    code: Script,
    partition: Partition,
    earlier: list[Submission],
    cores: int,
    priced: Priced | None,
) -> Submission:
    subject, node = code.file_id, partition.usual_node(cores)
    given = code.as_given()
    conditions = digest(given, code.input_sizes(), cores)
    if not (seconds := request.seconds or sizing.time_limit(priced, earlier, conditions)):
        raise InputError(_NO_LIMIT.format("the estimate is incomplete" if priced else "it was not rehearsed"))
    share = node.memory_bytes * min(cores / node.cores, 1)
    memory = request.memory_bytes or sizing.memory_limit(priced, earlier, conditions, share)
    allocation = Allocation(
        partition.name, cores, 60 * math.ceil(seconds / 60), MEBIBYTE * math.ceil(memory / MEBIBYTE)
    )
    name = request.name or Path(code.path).name
    return Submission(
        uuid4().hex[:12], name, time.time(), subject, conditions, allocation, cluster_name(), priced
    )


def _needs(allocation: Allocation) -> tuple[int, float, int]:
    return allocation.cores, allocation.seconds, allocation.memory_bytes


def _planned(request: SubmitRequest) -> tuple[Submission, Batch, list[str]]:
    """On the fewest worthwhile cores that fit the partition."""
    code, name = Script.checked(request.script, request.arguments), request.placement.partition
    require_submitit()
    partition = require_room(
        known := partitions(), name, request.cores or 1, request.seconds or 0, request.memory_bytes or 0
    )
    earlier = _earlier(request, code)
    choices = [
        replace(_sized(request, code, partition, earlier, cores, priced), prospect=msgspec.Raw(prospect))
        for cores, (priced, prospect) in _offers(request, code, earlier).items()
    ]
    chosen = next(
        (each for each in choices if not partition.objection(*_needs(each.allocation))), choices[-1]
    )
    asked, priced = chosen.allocation, chosen.priced
    if priced and priced.complete:
        needs = f"{interval_text(asdict(priced))} and {size(priced.peak_bytes)}"
        say(f"About {needs}, on {counted(asked.cores, 'core')}.")
        if request.seconds and priced.high > request.seconds:
            say(f"Warning: it may outlast the limit of {duration(request.seconds)} that you gave.")
    require_room(known, name, *_needs(asked))
    options = sizing.as_options(asked.seconds, asked.memory_bytes) | {
        "cpus-per-task": asked.cores,
        "no-requeue": True,
    }
    setup = [f"export {SUBMISSION}={chosen.id} PYTHONUNBUFFERED=1"]
    batch = Batch(
        request.store, spool(request.store, chosen.id), chosen.name, request.placement, setup, **options
    )
    watching = [f"--store={request.store.path}", f"--name={chosen.name}", "--no-rehearsal"]
    watching += [f"--deadline={request.deadline:f}"] if request.deadline else []
    script = os.path.expanduser(request.script)  # noqa: PTH111 (it stays as it was typed)
    return (
        replace(chosen, name=plain(chosen.name)),
        batch,
        python_module("fptc_tui", "watch", *watching, "--", script, *code.arguments),
    )


def show_script(request: SubmitRequest) -> int:
    _, batch, command = _planned(request)
    batch.prepare()  # so that the script can be queued by hand, as Slurm makes no folder for its log
    click.echo(batch.script(command), nl=False)
    secret = (masked for word, masked in zip(command, mask_words(command), strict=True) if word != masked)
    for number, masked in enumerate(secret, 1):
        say(f"Before you queue it, export {SECRET_VARIABLE}{number} with this argument, unmasked: {masked}")
    return 0


@contextmanager
def _signals_put_off() -> Iterator[list[int]]:
    """Between sbatch's start and its answer, an interrupt would leave a job whose id nobody knows."""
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


def submit(request: SubmitRequest) -> Submission:
    submission, batch, command = _planned(request)
    submissions, asked = request.store.submissions, submission.allocation
    with _signals_put_off() as interrupts:
        submissions.save(submission)  # first, as the job reads it
        try:
            job = batch.submit_command(command)
        except Exception:
            submissions.withdraw(submission.id)
            raise
        log = None if "output" in request.placement.options else os.fsencode(job.paths.stdout)
        submissions.save(submission := replace(submission, slurm_id=job.job_id, log=log, at=time.time()))
    if signal.SIGINT in interrupts or signal.SIGTERM in interrupts:
        queue.cancel(job.job_id)
        say(CANCELLED)
        raise click.Abort
    show(
        f"Queued {submission.name} on {asked.partition} as job {submission.id} (Slurm's {job.job_id}), with "
        f"{counted(asked.cores, 'core')}, {size(asked.memory_bytes)} and {duration(asked.seconds)}.",
        *[f"Its output goes to {job.paths.stdout}"] * bool(log),
    )
    return submission


def _followed(store: Store, submission: Submission, queue_limit: float | None) -> Job:
    reason = None
    with progress(plain_every=30) as update:
        for entries in queue.looks():
            job = report.as_of(following.follow(store, submission, entries), time.time())
            entry = (entries or {}).get(submission.slurm_id or "")
            if entries is not None and not store.submissions.find_open(submission.id):
                return job
            waited = time.time() - submission.at
            if entry and entry.waits and (entry.is_hopeless or waited > (queue_limit or math.inf)):
                queue.cancel(entry.id)
                raise SlurmError(
                    f"It had not started after {duration(waited)} ({entry.why_it_waits()}), "
                    "so it was cancelled."
                )
            news = job.cause if job.cause != reason and waited > 5 else None
            reason = news or reason
            update(
                job.elapsed, job.elapsed + (job.remaining or job.elapsed + 1), report.standing(job)[0], news
            )
    raise AssertionError


def wait_for(store: Store, submission: Submission, queue_limit: float | None) -> int:
    """Returns the script's exit status. A lost connection leaves the job running."""
    say("Waiting for it. Ctrl-C cancels it.")
    with interruptible("Interrupted, and the job is cancelled.", [signal.SIGTERM]):
        try:
            job = _followed(store, submission, queue_limit)
        except KeyboardInterrupt:
            with suppress(SlurmError):
                queue.cancel(submission.slurm_id or "")
            raise
    show(*report.detail_lines(job))
    return 0 if job.state == "done" else job.exit_status or 1
