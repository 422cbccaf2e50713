"""A short call on a node of each of some partitions, which never outlives its caller."""

import io
import math
import os
import shutil
import signal
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import redirect_stderr, suppress
from dataclasses import dataclass
from typing import Any
from uuid import uuid4

from fptc_store import Host, Store, StoreError
from fptc_tui.errors import FptcError
from fptc_tui.measure.host import this_host
from fptc_tui.slurm import queue
from fptc_tui.slurm.batch import Batch, quoted, require_submitit, spool
from fptc_tui.slurm.partitions import Partition, SlurmNode, partitions, require_room
from fptc_tui.slurm.placement import Placement
from fptc_tui.slurm.sizing import job_options
from fptc_tui.slurm.tools import SlurmError, last_line
from fptc_tui.text import counted, duration

USUAL_CORES = 8  # more would wait long for a node
_USUAL_SECONDS = 30 * 60
_READING_SECONDS = 10 * 60
_LEAST_BYTES = 2 * 2**30
_SPEAKING_AFTER = 5  # seconds in the queue
_SETTLING_SECONDS = 90  # NFS caches what a folder holds for up to a minute
_REMEDIES = {
    "TIMEOUT": "Its limit is 10 minutes over --budget, within the partition's.",
    "OUT_OF_MEMORY": "Give it more, such as with --sbatch mem=64G, or with --mem 64G for `submit`.",
}


@dataclass(frozen=True)
class RemoteSite:
    """What a call knows of where it runs."""

    partition: Partition
    node: SlurmNode
    cores: int  # that it has
    seconds: float  # that it may spend on probing


@dataclass(frozen=True)
class RemoteResult:
    host: Host
    partition: Partition
    value: Any
    said: list[str]


def _on_node(call: Callable[[RemoteSite], Any], site: RemoteSite) -> RemoteResult | FptcError | StoreError:
    signal.signal(signal.SIGTERM, signal.SIG_DFL)  # submitit ignores it, which would delay `scancel`
    try:
        with redirect_stderr(io.StringIO()) as said:
            value = call(site)
    except (FptcError, StoreError) as error:
        return error
    return RemoteResult(this_host(), site.partition, value, said.getvalue().splitlines())


@dataclass(frozen=True)
class RemoteCall:
    call: Callable[[RemoteSite], Any]
    cores: int | None = None
    memory_bytes: float = 0  # that its data is thought to need
    budget: float | None = None
    shares_imports: bool = False  # it may use whatever the caller could import


class _RemoteJob:
    def __init__(self, store: Store, remote: RemoteCall, placement: Placement, partition: Partition) -> None:
        self.name, self._placement = f"fptc-tui-pricing-{uuid4().hex[:8]}", placement
        node = partition.usual_node(remote.cores or 1)
        self.cores = min(remote.cores or USUAL_CORES, node.cores)
        seconds = remote.budget + _READING_SECONDS if remote.budget else _USUAL_SECONDS
        seconds = min(seconds, partition.most_seconds)
        memory = max(remote.memory_bytes, _LEAST_BYTES, node.memory_bytes * self.cores // node.cores)
        memory = int(min(memory, node.memory_bytes))
        if partition.cores_for(self.cores, memory) > self.cores:  # more cores would change what is timed
            memory = max(int(min(remote.memory_bytes, memory)), self.cores * partition.bytes_per_core)
        asked: dict[str, Any] = {"cpus-per-task": partition.cores_for(self.cores, memory), "no-requeue": True}
        asked |= job_options(partition, seconds, memory)
        if "time" not in placement.options:  # should we be killed, Slurm drops the job by itself
            asked["deadline"] = f"now+{math.ceil((placement.queue_limit + seconds) / 60) + 2}minutes"
        imports = os.pathsep.join(filter(None, sys.path))
        setup = [f"export PYTHONPATH={quoted(imports)}:."] * remote.shares_imports
        self._batch = Batch(store, spool(store, self.name), self.name, placement, setup, **asked)
        self._order = remote.call, RemoteSite(partition, node, self.cores, seconds / 2)
        self._began, self._ended, self._reason = time.monotonic(), math.inf, ""
        self.outcome: RemoteResult | Exception | None = None

    def send(self) -> None:
        self.job = self._batch.submit_call(_on_node, *self._order)

    def _failure(self, entry: queue.Entry | None) -> str:
        log = self.job.paths.stdout
        ending = queue.ending(entry, log) or "FAILED"
        told = f"Job {self.job.job_id}, which was to price it, {queue.ENDINGS[ending]}."
        if ending not in ("FAILED", "COMPLETED"):
            return f"{told} {_REMEDIES.get(ending, 'Ask again.')}"
        if not log.exists():
            return f"{told} {queue.UNSEEN.format(self._batch.home.parent)}"
        return f"{told} Its log ends: {last_line(queue.tail_of(log).decode(errors='replace'))}"

    def _result(self) -> RemoteResult | Exception:
        try:
            return self.job.result()
        except Exception as error:  # submitit's, which quotes the traceback
            causes = [line for line in str(error).splitlines() if "Error" in line.partition(":")[0]]
            return FptcError(f"It failed on the node: {causes[-1] if causes else error}")

    def _has_result(self) -> bool:
        with suppress(
            OSError
        ):  # opening the folder has NFS check it anew, which asking for one file does not
            return self.job.paths.result_pickle.name in os.listdir(self._batch.home)  # noqa: PTH208
        return False

    def logged_ending(self) -> str | None:
        return queue.ending(None, self.job.paths.stdout)

    def look(self, entries: dict[str, queue.Entry] | None, say: Callable[[str], None]) -> None:
        entry, waited = (entries or {}).get(self.job.job_id), time.monotonic() - self._began
        where, limit = self._placement.partition, self._placement.queue_limit
        if self._has_result():
            self.outcome = self._result()
        elif entries is None:
            if waited > limit + 2 * (self._order[1].seconds + queue.longest_rest()) + _SETTLING_SECONDS:
                self.outcome = SlurmError("Slurm has stopped answering. Ask again later.")
        elif entry is None or entry.has_ended:
            self._ended = min(self._ended, waited)
            if (entry and entry.state != "COMPLETED") or waited > self._ended + _SETTLING_SECONDS:
                self.outcome = SlurmError(self._failure(entry))
        elif entry.is_hopeless:
            self.outcome = SlurmError(f"Slurm would never start it ({entry.reason}), so it was cancelled.")
        elif entry.waits and waited > limit:
            self.outcome = SlurmError(
                f"No node of {where!r} came free in {duration(limit)} ({entry.why_it_waits()}), so the job "
                "was cancelled. Allow longer with --queue-limit, or ask for fewer --cores."
            )
        elif entry.waits and waited > _SPEAKING_AFTER and entry.reason != self._reason:
            self._reason = entry.reason
            say(f"Waiting for {where}, for at most {duration(limit)}: {entry.why_it_waits()}.")

    def clear(self) -> None:
        if not isinstance(self.outcome, RemoteResult):
            with suppress(SlurmError):
                queue.cancel_named(self.name)  # an interrupt may have come before we heard its id
        shutil.rmtree(self._batch.home, ignore_errors=True)


def run(
    store: Store,
    remote: RemoteCall,
    placements: Sequence[Placement],
    say: Callable[[str], None] = lambda _: None,
) -> list[RemoteResult | Exception]:
    """Run the call on all the partitions at once, and store each node's host."""
    require_submitit()
    known = partitions()
    every = [_RemoteJob(store, remote, each, require_room(known, each.partition)) for each in placements]
    try:
        for sent, placement in zip(every, placements, strict=True):
            sent.send()
            say(f"Job {sent.job.job_id} prices it on {counted(sent.cores, 'core')} of {placement.partition}.")
        for entries in queue.looks(lambda: [sent.logged_ending() for sent in every if not sent.outcome]):
            for sent in every:
                if not sent.outcome:
                    sent.look(entries, say)
                    if sent.outcome:
                        sent.clear()
            if all(sent.outcome for sent in every):
                break
    finally:
        for sent in every:
            if not sent.outcome:
                sent.clear()
    for sent in every:
        if isinstance(sent.outcome, RemoteResult):
            store.save_host(sent.outcome.host)
    return [sent.outcome for sent in every if sent.outcome]


def run_one(
    store: Store, remote: RemoteCall, placement: Placement, say: Callable[[str], None] = lambda _: None
) -> RemoteResult:
    [outcome] = run(store, remote, [placement], say)
    if isinstance(outcome, Exception):
        raise outcome
    return outcome
