"""Prices a script on a node, chooses its limits, and follows it once it is queued."""

import math
import os
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any
from uuid import uuid4

import msgspec
from msgspec.structs import asdict, replace

from fptc_store import Store, digest
from fptc_store.jobs import Allocation, Job
from fptc_store.submissions import Priced, Submission
from fptc_store.trends import RunFacts
from fptc_tui.errors import InputError
from fptc_tui.live.watch.settings import invocation_of
from fptc_tui.measure.process import python_module
from fptc_tui.predict.worker.process import WORKER
from fptc_tui.report.answers import interval_text, warning_lines
from fptc_tui.report.jobs import as_of
from fptc_tui.service.partitions import needed_bytes
from fptc_tui.service.queueing import RETRIED, PreparedJob, retry_id
from fptc_tui.service.requests import Feedback, ScriptRequest, SubmitRequest
from fptc_tui.service.stopping import stop
from fptc_tui.slurm import following, queue, remote, sizing
from fptc_tui.slurm.batch import require_submitit
from fptc_tui.slurm.partitions import MEBIBYTE, Partition, partitions, require_room
from fptc_tui.slurm.tools import SlurmError, cluster_name
from fptc_tui.text import counted, duration, plain, size

_MOST_RECALLED = 200
_NO_LIMIT = (
    "Nothing bounds this script's time: {}. Nothing was queued. Give the limit yourself, such as --time 2h."
)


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
    memory: float | None = request.memory_bytes
    memory = sizing.memory_limit(priced, earlier, conditions, share) if memory is None else memory
    memory = MEBIBYTE * math.ceil(memory / MEBIBYTE) * partition.counts_memory
    needed = min(partition.cores_for(cores, memory), max(cores, *(each.cores for each in partition.nodes)))
    allocation = Allocation(partition.name, needed, 60 * math.ceil(seconds / 60), memory)
    name = request.name or script.title
    return Submission(
        uuid4().hex[:12], name, time.time(), script.file_id, conditions, allocation, cluster_name(), priced
    )


def _needs(allocation: Allocation) -> tuple[int, float, int]:
    return allocation.cores, allocation.seconds, allocation.memory_bytes


def _chosen(store: Store, request: SubmitRequest, feedback: Feedback) -> tuple[Submission, Partition]:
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
    if request.memory_bytes and not partition.counts_memory:
        feedback.say(f"Warning: {name} does not know its nodes' memory, so --mem is left out.")
    return chosen, require_room(known, name, *_needs(chosen.allocation))


def prepare(store: Store, request: SubmitRequest, feedback: Feedback) -> PreparedJob:
    require_submitit()
    (chosen, partition), asked = _chosen(store, request, feedback), request.rehearsal
    watching = [f"--store={store.path}", f"--name={chosen.name}", "--no-rehearsal"]
    watching += [f"--deadline={asked.deadline:f}"] if asked.deadline else []
    watching += [f"--notify={request.notify}"] if request.notify else []
    watching += ["--quiet"] if request.quiet else []
    script = os.path.expanduser(asked.words[0])  # noqa: PTH111 (it stays as it was typed)
    command = python_module("fptc_tui", "watch", *watching, "--", script, *asked.words[1:])
    submission = replace(
        chosen,
        name=plain(chosen.name),
        invocation=invocation_of(["submit", *request.options, "--", *asked.words]),
        facts=RunFacts(asked.script.file_id if chosen.name == asked.script.title else ""),
        is_followed_up=bool(request.notify or request.retries),
        retries=request.retries,
    )
    return PreparedJob(store, submission, partition, request.placement, command, request.notify)


def _until_it_ends(store: Store, submission: Submission, queue_limit: float | None) -> Iterator[Job]:
    log, known = Path(os.fsdecode(submission.log)) if submission.log else None, None

    def news() -> object:
        posted = store.slurm_registry.find(submission.id)
        return posted and posted.state != "running", queue.ending(None, log)

    for entries in queue.looks(news):
        latest = store.submissions.find(submission.id) or submission
        if entries is not None:
            known = following.follow(store, submission, entries) if not latest.outcome else None
            latest = store.submissions.find(submission.id) or submission
        if latest.outcome and entries is not None:
            yield latest.outcome
            return
        if job := latest.outcome or store.slurm_registry.find(submission.id) or known:
            yield as_of(job, time.time())
        entry, waited = (entries or {}).get(submission.slurm_id or ""), time.time() - submission.at
        if entry and entry.waits and known and (entry.is_hopeless or waited > (queue_limit or math.inf)):
            stop(store, known)
            raise SlurmError(
                f"It had not started after {duration(waited)} ({entry.why_it_waits()}), so it was cancelled."
            )


def _retry_of(store: Store, job: Job) -> Submission | None:
    """Wait for a job's follow-up, and return what that has queued in the job's place."""
    ended = store.submissions.find(job.id)
    if not (ended and ended.retries and ended.ending in RETRIED) or job.stopped:
        return None
    for entries in queue.looks():
        if (retry := store.submissions.find(retry_id(job.id))) and retry.slurm_id:
            return retry
        names = [entry.name for entry in (entries or {}).values() if not entry.has_ended]
        if entries is not None and following.follow_up_name(job.id) not in names:
            break
    return None


def follow(store: Store, submission: Submission, queue_limit: float | None) -> Iterator[Job]:
    """Give the job and its retries as they stand, up to the end. One that waits too long is stopped."""
    attempt: Submission | None = submission
    while attempt:
        for job in _until_it_ends(store, attempt, queue_limit):
            yield job
        attempt = _retry_of(store, job)
