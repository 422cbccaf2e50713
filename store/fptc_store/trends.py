"""The whole runs of named jobs, in a file of JSON lines for each name and machine. None is pruned."""

from contextlib import suppress
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct

from fptc_store import folder, json_lines
from fptc_store.errors import explained
from fptc_store.outlines import Outline
from fptc_store.records import Id, Moment, digest

State = Literal["queued", "running", "done", "failed", "lost"]
NO_TREE = msgspec.Raw(b"null")


class RunFacts(Struct, frozen=True, omit_defaults=True):
    """What a run is compared by. Runs are alike if they have one name, `source` and `hardware`."""

    source: str = ""  # the script's path as a digest, unless the user has named the job
    hardware: tuple[str, str] = "", ""  # the processor and the count of cores
    predicted: float | None = None
    rows: int = 0  # of its largest fit
    input_bytes: int = 0  # of the files that its arguments name
    is_one_fit: bool = False  # a tracked model, whose drift is that of its fits


class JobRun(Struct, frozen=True, omit_defaults=True):
    id: Id
    name: str
    started: Moment
    seconds: float
    state: State
    facts: RunFacts
    deadline: float | None = None
    peak_bytes: int = 0
    stopped: bool = False
    cause: str | None = None
    accepted: bool = False  # the user has called its drift the new normal
    encoded_tree: msgspec.Raw = NO_TREE  # since few are ever looked at

    @property
    def late(self) -> bool:
        return self.deadline is not None and self.seconds > self.deadline

    @property
    def tree(self) -> Outline | None:
        with suppress(msgspec.DecodeError):
            return msgspec.json.decode(self.encoded_tree, type=Outline | None)
        return None


_decoder = msgspec.json.Decoder(JobRun)


def _file_stem(name: str) -> str:
    return digest(name.encode(errors="replace"))


class Trends:
    def __init__(self, path: Path) -> None:
        self._path, self._root = path, path / "trends"

    def append(self, run: JobRun) -> None:
        with explained(self._path):
            folder.prepare(self._path)
            folder.make_private(self._root)
            json_lines.append(self._root / f"{_file_stem(run.name)}.{folder.this_machine()}.jsonl", run)

    def read(self, name: str | None = None, most: int | None = None) -> list[JobRun]:
        """List the runs, oldest first. `most` bounds those that are read of each file."""
        with explained(self._path):
            folder.check_format(self._path)
            files = self._root.glob(f"{'*' if name is None else _file_stem(name)}.*.jsonl")
            lines = (line for file in files for line in json_lines.last_lines(file, most))
            runs = json_lines.decoded(lines, _decoder)
        # A run is written again when it is accepted, and by each of two who see its end. The fullest counts.
        runs.sort(key=lambda run: (run.accepted, len(run.encoded_tree)))
        return sorted({run.id: run for run in runs}.values(), key=lambda run: run.started)

    def revision(self) -> int:
        """Return a number that changes whenever a run is added."""
        with suppress(OSError):
            return sum(file.stat().st_size for file in self._root.glob("*.jsonl"))
        return 0
