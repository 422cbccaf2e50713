"""The scripts that `submit` has queued, a file each."""

from collections.abc import Iterable
from pathlib import Path

import msgspec
from msgspec import Struct

from fptc_store.jobs import Allocation, Invocation, Job
from fptc_store.record_folder import RecordFolder, dated, id_in
from fptc_store.records import Id, Moment
from fptc_store.trends import RunFacts


class Priced(Struct, frozen=True):
    """What the rehearsal foresaw."""

    seconds: float
    low: float
    high: float
    peak_bytes: int
    complete: bool
    peak_high_bytes: int | None = None  # None where the memory is not known


class Submission(Struct, frozen=True):
    id: Id  # also its job's
    name: str
    at: Moment
    subject: Id  # the script's path
    conditions: Id  # its text, arguments, inputs and cores
    allocation: Allocation
    cluster: str
    priced: Priced | None = None
    slurm_id: str | None = None  # None until Slurm has taken it
    log: bytes | None = None
    prospect: msgspec.Raw = msgspec.Raw(b"null")  # what the running job is held against
    outcome: Job | None = None
    ending: str | None = None  # Slurm's name for it
    invocation: Invocation | None = None
    facts: RunFacts | None = None  # of its run, should it end before it can tell its own
    is_followed_up: bool = False  # a small job runs if it fails, to tell of that and to retry
    retries: int = 0  # that are left


class Submissions:
    def __init__(self, path: Path) -> None:
        self._open = RecordFolder(path, "submissions/open", Submission, durable=True)
        self._ended = RecordFolder(path, "submissions/ended", Submission, durable=True)

    def save(self, submission: Submission) -> None:
        if submission.outcome:
            self._ended.write(dated(submission.at, submission.id), submission)
            self.withdraw(submission.id)
        else:
            self._open.write(submission.id, submission)

    def withdraw(self, job_id: str) -> None:
        self._open.remove(job_id)

    def find_open(self, job_id: str) -> Submission | None:
        return self._open.read(job_id)

    def find(self, job_id: str) -> Submission | None:
        return self.find_open(job_id) or next(iter(self._ended.read_all(self._ended.names_of(job_id))), None)

    def ended_ids(self) -> list[str]:
        """List them, newest first."""
        return list(map(id_in, self._ended.names()))

    def remove(self, job_ids: Iterable[str]) -> None:
        wanted = set(job_ids)
        self._ended.remove(*(name for name in self._ended.names() if id_in(name) in wanted))

    def latest(self, most_ended: int | None) -> list[Submission]:
        """Return all that are open and the latest that have ended, newest first."""
        found = (
            *self._open.read_all(self._open.names()),
            *self._ended.read_all(self._ended.names()[:most_ended]),
        )
        return sorted({each.id: each for each in found}.values(), key=lambda each: -each.at)

    def revision(self) -> int:
        return self._open.changed_at() + self._ended.changed_at()
