"""What `watch` asks of the process that runs the script."""

import json
import os
import sys
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from fptc_store.jobs import Invocation
from fptc_tui.masking import mask_words
from fptc_tui.measure.process import working_folder
from fptc_tui.sandbox.protection import Network

SUBMISSION = "FPTC_SUBMISSION"  # the variable in which a batch script names its job
JOB_MARK = "FPTC_JOB"  # by which `stop` finds what a job has started, whatever its parent is by then


def invocation_of(words: Sequence[str]) -> Invocation:
    return Invocation(list(map(os.fsencode, mask_words(words))), os.fsencode(working_folder()))


@dataclass(frozen=True)
class WatchSettings:
    script: str
    arguments: tuple[str, ...]
    name: str
    store: str
    job_id: str
    deadline: float | None
    budget: float | None  # of a rehearsal; None for none
    trust: bool
    network: Network
    notify: str | None = None
    quiet: bool = False
    options: tuple[str, ...] = ()  # of `watch`, as they were typed

    def words(self) -> list[str]:
        """Return it as arguments. The script's words stay words, so that `ps` and `pkill -f` find them."""
        settings = {key: value for key, value in asdict(self).items() if key not in ("script", "arguments")}
        return [json.dumps(settings), self.script, *self.arguments]

    def command(self) -> list[str]:
        return [sys.executable, str(Path(__file__).with_name("launch.py")), *self.words()]

    def environment(self) -> dict[str, str]:
        return os.environ | {JOB_MARK: self.job_id}

    @classmethod
    def read(cls, words: list[str]) -> "WatchSettings":
        return cls(words[1], tuple(words[2:]), **json.loads(words[0]))
