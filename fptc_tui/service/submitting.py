"""Prices a script on a node, chooses its limits, queues it, and follows it."""

import math
import os
import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any
from uuid import uuid4

import msgspec
from msgspec.structs import asdict, replace

from fptc_store import Store, digest
from fptc_store.jobs import Allocation, Job
from fptc_store.submissions import Priced, Submission
from fptc_tui.errors import InputError
from fptc_tui.live.watch.settings import SUBMISSION
from fptc_tui.measure.process import STOP_SIGNALS, python_module
from fptc_tui.predict.worker.process import WORKER
from fptc_tui.report.answers import interval_text, warning_lines
from fptc_tui.report.jobs import as_of
from fptc_tui.service.partitions import needed_bytes
from fptc_tui.service.requests import Feedback, ScriptRequest, SubmitRequest
from fptc_tui.slurm import following, queue, remote, sizing
from fptc_tui.slurm.batch import Batch, require_submitit, spool
from fptc_tui.slurm.partitions import MEBIBYTE, Partition, partitions, require_room
from fptc_tui.slurm.tools import SlurmError, cluster_name
from fptc_tui.text import counted, duration, plain, size

_MOST_RECALLED = 200
_NO_LIMIT = (
    "Nothing bounds this script's time: {}. Nothing was queued. Give the limit yourself, such as --time 2h."
)


@dataclass(frozen=True)
class PreparedJob:
    submission: Submission
    batch: Batch
    command: list[str]
    names_its_log: bool  # by sbatch's own option, so that we do not know where that is


def _offers_on_a_node(store: Path, request: ScriptRequest, site: remote.RemoteSite) -> Any:
    WORKER.start(request.network, is_bare=True)  # now, so that it makes its imports while we make ours
    from fptc_tui.service.scripts import offers

    return offers(Store(store), request, site)


def _offers(
    store: Store, request: SubmitRequest, earlier: list[Submission], feedback: Feedback
) -> dict[int, tuple[Priced | None, bytes]]:
    asked = request.rehearsal
    if request.no_rehearsal:
        return {asked.cores or (earlier[0].allocation.cores if earlier else 1): (None, b"null")}
    memory = request.memory_bytes or needed_bytes(asked)
    call = remote.RemoteCall(partial(_offers_on_a_node, store.path, asked), asked.cores, memory, asked.budget)
    result, offers = remote.run_one(store, call, request.placement.for_pricing(), feedback.say).value
    for line in warning_lines(result.estimate):
        feedback.say(line)
    return offers


def _earlier(store: Store, request: SubmitRequest) -> list[Submission]:
    """List this script's ended runs on this partition, newest first."""
    following.cluster_jobs(store, 1, following.Look())  # notes the outcomes of those that have ended
    ended = (each for each in store.submissions.latest(_MOST_RECALLED) if each.outcome)
    wanted = request.rehearsal.script.file_id, request.placement.partition
    return [each for each in ended if (each.subject, each.allocation.partition) == wanted]


def _sized(
    request: SubmitRequest, partition: Partition, earlier: list[Submission], cores: int, priced: Priced | None
) -> Submission:
    script, node = request.rehearsal.script, partition.usual_node(cores)
    conditions = digest(script.as_given(), script.input_sizes(), cores)
    if not (seconds := request.seconds or sizing.time_limit(priced, earlier, conditions)):
        raise InputError(_NO_LIMIT.format("the estimate is incomplete" if priced else "it was not rehearsed"))
    share = node.memory_bytes * min(cores / node.cores, 1)
    memory = request.memory_bytes or sizing.memory_limit(priced, earlier, conditions, share)
    allocation = Allocation(
        partition.name, cores, 60 * math.ceil(seconds / 60), MEBIBYTE * math.ceil(memory / MEBIBYTE)
    )
    name = request.name or script.title
    return Submission(
        uuid4().hex[:12], name, time.time(), script.file_id, conditions, allocation, cluster_name(), priced
    )


def _needs(allocation: Allocation) -> tuple[int, float, int]:
    return allocation.cores, allocation.seconds, allocation.memory_bytes


def _chosen(store: Store, request: SubmitRequest, feedback: Feedback) -> Submission:
    """Choose the fewest worthwhile cores that fit the partition, and the limits for them."""
    name, known = request.placement.partition, partitions()
    least = request.rehearsal.cores or 1, request.seconds or 0, request.memory_bytes or 0
    partition, earlier = require_room(known, name, *least), _earlier(store, request)
    choices = [
        replace(_sized(request, partition, earlier, cores, priced), prospect=msgspec.Raw(expected))
        for cores, (priced, expected) in _offers(store, request, earlier, feedback).items()
    ]
    chosen = next(
        (each for each in choices if not partition.objection(*_needs(each.allocation))), choices[-1]
    )
    if (priced := chosen.priced) and priced.complete:
        needs = f"{interval_text(asdict(priced))} and {size(priced.peak_bytes)}"
        feedback.say(f"About {needs}, on {counted(chosen.allocation.cores, 'core')}.")
        if request.seconds and priced.high > request.seconds:
            feedback.say(f"Warning: it may outlast the limit of {duration(request.seconds)} that you gave.")
    require_room(known, name, *_needs(chosen.allocation))
    return chosen


def prepare(store: Store, request: SubmitRequest, feedback: Feedback) -> PreparedJob:
    require_submitit()
    chosen, asked = _chosen(store, request, feedback), request.rehearsal
    limits = sizing.as_options(chosen.allocation.seconds, chosen.allocation.memory_bytes)
    options = limits | {"cpus-per-task": chosen.allocation.cores, "no-requeue": True}
    setup = [f"export {SUBMISSION}={chosen.id} PYTHONUNBUFFERED=1"]
    batch = Batch(store, spool(store, chosen.id), chosen.name, request.placement, setup, **options)
    watching = [f"--store={store.path}", f"--name={chosen.name}", "--no-rehearsal"]
    watching += [f"--deadline={asked.deadline:f}"] if asked.deadline else []
    script = os.path.expanduser(asked.words[0])  # noqa: PTH111 (it stays as it was typed)
    command = python_module("fptc_tui", "watch", *watching, "--", script, *asked.words[1:])
    submission = replace(chosen, name=plain(chosen.name))
    return PreparedJob(submission, batch, command, "output" in request.placement.options)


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


def submit(store: Store, prepared: PreparedJob) -> Submission:
    """Queue the job. An interrupt meanwhile cancels it."""
    submission = prepared.submission
    with _signals_put_off() as interrupts:
        store.submissions.save(submission)  # first, as the job reads it
        try:
            job = prepared.batch.submit_command(prepared.command)
        except Exception:
            store.submissions.withdraw(submission.id)
            raise
        log = None if prepared.names_its_log else os.fsencode(job.paths.stdout)
        store.submissions.save(
            submission := replace(submission, slurm_id=job.job_id, log=log, at=time.time())
        )
    if signal.SIGINT in interrupts or signal.SIGTERM in interrupts:
        queue.cancel(job.job_id)
        raise KeyboardInterrupt
    return submission


def follow(store: Store, submission: Submission, queue_limit: float | None) -> Iterator[Job]:
    """Give the job as it stands at each look, up to its end. One that waits too long is cancelled."""
    for entries in queue.looks():
        yield as_of(following.follow(store, submission, entries), time.time())
        if entries is not None and not store.submissions.find_open(submission.id):
            return
        entry, waited = (entries or {}).get(submission.slurm_id or ""), time.time() - submission.at
        if entry and entry.waits and (entry.is_hopeless or waited > (queue_limit or math.inf)):
            queue.cancel(entry.id)
            raise SlurmError(
                f"It had not started after {duration(waited)} ({entry.why_it_waits()}), so it was cancelled."
            )
