"""The scripts that `submit` has queued, a file each. Nodes only read them."""

from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct

from fptc_store import folder
from fptc_store.errors import explained
from fptc_store.jobs import Allocation, Job
from fptc_store.records import Id, Moment


class Priced(Struct, frozen=True):
    """What the rehearsal foresaw."""

    seconds: float
    low: float
    high: float
    peak_bytes: int
    complete: bool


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


class Submissions:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._waiting, self._ended = path / "submissions" / "open", path / "submissions" / "ended"

    def save(self, submission: Submission) -> None:
        with explained(self._path):
            folder.prepare(self._path)
            home = self._ended if submission.outcome else self._waiting
            folder.make_private(home)
            name = f"{submission.at:016.3f}-" * bool(submission.outcome) + f"{submission.id}.json"
            folder.write_whole(home / name, msgspec.json.encode(submission))
            if submission.outcome:
                self.withdraw(submission.id)

    def withdraw(self, job_id: str) -> None:
        with explained(self._path):
            (self._waiting / f"{job_id}.json").unlink(missing_ok=True)

    def find_open(self, job_id: str) -> Submission | None:
        with explained(self._path):
            return folder.read_record(self._waiting / f"{job_id}.json", Submission)

    def latest(self, most_ended: int) -> list[Submission]:
        """All that are open, and the latest that have ended. Newest first."""
        with explained(self._path):
            files = [self._waiting / name for name in folder.json_names(self._waiting)]
            files += [self._ended / name for name in sorted(folder.json_names(self._ended))[-most_ended:]]
            found = filter(None, (folder.read_record(file, Submission) for file in files))
            return sorted({each.id: each for each in found}.values(), key=lambda each: -each.at)

    def revision(self) -> int:
        with suppress(OSError):
            return self._waiting.stat().st_mtime_ns
        return 0
