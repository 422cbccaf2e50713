"""The user's jobs in Slurm's queue, and why one waits or has ended."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from fptc_tui.slurm.tools import SlurmError, ask, seconds_in
from fptc_tui.text import parse_duration

ENDINGS = {
    "TIMEOUT": "reached its time limit",
    "OUT_OF_MEMORY": "ran out of the memory that it had asked for",
    "NODE_FAIL": "was lost when its node failed",
    "BOOT_FAIL": "was lost when its node failed to start",
    "PREEMPTED": "was pre-empted by another job",
    "CANCELLED": "was cancelled",
    "DEADLINE": "could not start in time",
    "FAILED": "failed",
    "COMPLETED": "ended",
}
# Slurm forgets a job within minutes, but has left one of these in its log.
_LAST_WORDS = {
    b"exceeded memory limit": "OUT_OF_MEMORY",
    b"exceeded job memory limit": "OUT_OF_MEMORY",
    b"oom-kill event": "OUT_OF_MEMORY",
    b"oom_kill event": "OUT_OF_MEMORY",
    b"due to time limit": "TIMEOUT",
    b"due to node failure": "NODE_FAIL",
    b"due to preemption": "PREEMPTED",
    b"cancelled at": "CANCELLED",
}
_REASONS = {
    "Priority": "other jobs are ahead of it",
    "Resources": "no node is free",
    "Dependency": "it depends on another job",
    "BeginTime": "it was told to begin later",
    "JobHeldUser": "it is held",
    "JobHeldAdmin": "it is held",
}
# For these it would wait for ever. Not so for InvalidAccount, which 23.11 may show for valid jobs.
_HOPELESS = "PartitionTimeLimit", "PartitionNodeLimit", "PartitionConfig", "BadConstraints", "InvalidQOS"
UNSEEN = "It left no log, so its node may not see {}. Choose a folder on a shared file system with --store."
_TAIL_BYTES = 4096
_FIRST_REST, _USUAL_REST = 3, 60  # between two calls of squeue, whose manual asks for as few as will do
SETTLING_SECONDS = 1  # for Slurm to hear of an end that our files have shown
_READING_SECONDS = 0.1, 2  # the least and the most between two readings of our own files


@dataclass(frozen=True)
class Entry:
    id: str
    state: str
    elapsed: float
    node: str
    start: str
    reason: str
    name: str

    @property
    def has_ended(self) -> bool:
        return self.state in ENDINGS

    @property
    def waits(self) -> bool:
        return self.state == "PENDING"

    @property
    def is_hopeless(self) -> bool:
        past_a_limit = "Max" in self.reason and "PerJob" in self.reason
        return self.waits and (self.reason.startswith(_HOPELESS) or past_a_limit or "Never" in self.reason)

    def why_it_waits(self) -> str:
        reason = _REASONS.get(
            self.reason, "it has just been queued" if self.reason == "None" else self.reason
        )
        start = self.start.replace("T", " ")[:16]
        return reason + (f"; Slurm expects a start at {start}" if self.start[:1].isdecimal() else "")


def entries() -> dict[str, Entry]:
    """Return the queue by id, with an array's tasks apart."""
    # Jobs that ended in the last minutes are still there.
    lines = ask("squeue", "-har", "--states=all", f"--user={os.getuid()}", "-o", "%i|%T|%M|%N|%S|%r|%j")
    rows = (cells for line in lines if len(cells := line.split("|", 6)) == 7)
    return {id_: Entry(id_, state, seconds_in(clock) or 0, *rest) for id_, state, clock, *rest in rows}


def longest_rest() -> float:
    stated = os.environ.get("FPTC_QUEUE_INTERVAL")
    return parse_duration(stated) if stated else _USUAL_REST


def looks(news: Callable[[], object] = lambda: None) -> Iterator[dict[str, Entry] | None]:
    """Give None whenever our own files should be read, and now and then the queue, if Slurm answers.

    It is asked ever more seldom, as the controller serves everyone, but soon once `news` gives another value.
    """
    began, longest, known = time.monotonic(), longest_rest(), news()
    due = began + (rest := min(_FIRST_REST, longest))
    while True:
        least, most = _READING_SECONDS
        time.sleep(min(max((time.monotonic() - began) / 50, least), most))
        if (latest := news()) != known:
            known, rest = latest, min(_FIRST_REST / 2, longest)
            due = min(due, time.monotonic() + SETTLING_SECONDS)
        found = None
        if time.monotonic() >= due:
            with suppress(SlurmError):
                found = entries()
            due = time.monotonic() + (rest := min(2 * rest, longest))
        yield found


def cancel(job: str) -> None:
    ask("scancel", "--quiet", f"--user={os.getuid()}", job)


def cancel_named(name: str) -> None:
    ask("scancel", "--quiet", f"--user={os.getuid()}", f"--name={name}")


def tail_of(log: Path | None) -> bytes:
    with suppress(OSError):
        if log:
            with log.open("rb") as file:
                file.seek(max(log.stat().st_size - _TAIL_BYTES, 0))
                return file.read()
    return b""


def ending(entry: Entry | None, log: Path | None) -> str | None:
    """Return a key of ENDINGS, or None if nothing tells."""
    if entry and entry.state not in ("FAILED", "CANCELLED"):  # either may stand for a lack of memory
        return entry.state
    slurms = b"\n".join(line for line in tail_of(log).lower().splitlines() if b"error: " in line)
    logged = next((state for words, state in _LAST_WORDS.items() if words in slurms), None)
    return logged or (entry.state if entry else None)
