"""Batch scripts and their submission, by submitit."""

import math
import os
import re
import shlex
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from itertools import count
from pathlib import Path
from typing import Any

from platformdirs import user_cache_path

from fptc_store import Store, folder
from fptc_store.errors import explained
from fptc_tui.errors import FptcError, InputError
from fptc_tui.masking import mask_text, mask_words
from fptc_tui.slurm.placement import Placement
from fptc_tui.slurm.tools import SlurmError, chosen_cluster
from fptc_tui.text import plain

SECRET_VARIABLE = "FPTC_SECRET_"
_NO_EXTRA = "Working with Slurm needs submitit. Install it with: pip install 'fptc-tui[slurm]'"
_SPECIAL_IN_A_PATH = re.compile(r"[%\\]")  # to submitit or to Slurm, with no escape that both know
# These would override the script's own lines, or come from a job that we are run in.
_OVERRIDING = re.compile(
    r"SBATCH_(PARTITION|TIMELIMIT|MEM_.*|JOB_NAME|OUTPUT|ERROR|WAIT|ARRAY_INX|CLUSTERS)|SLURMD_.*|SRUN_.*"
    r"|SLURM_(?!CONF|JWT).*"
)
_OTHER_MEMORY = {"mem-per-cpu", "mem-per-gpu"}


def quoted(word: str) -> str:
    """Quote a word for bash, on one line. sbatch refuses some line ends, and a name need not be UTF-8."""
    if word.isprintable():
        return shlex.quote(word)
    return (
        "$'" + re.sub(r"[^\w ./=-]", lambda odd: f"\\x{ord(odd[0]):02x}", _as_bytes(word), flags=re.A) + "'"
    )


def _as_bytes(word: str) -> str:
    return os.fsencode(word).decode("latin-1")


def _checked(lines: Sequence[str]) -> Iterator[str]:
    """Give the user's lines, each with a check. `set -e` would break the functions of conda and of Lmod."""
    for number, line in enumerate(lines, 1):
        yield line
        yield f"[ $? = 0 ] || {{ echo 'fptc-tui: line {number} of --setup failed.' >&2; exit 1; }}"


def spool(store: Store, name: str) -> Path:
    """Return the folder of one job's script, log and result, which its node must see too."""
    usable = not _SPECIAL_IN_A_PATH.search(str(store.path)) and str(store.path).isprintable()
    return (store.path if usable else user_cache_path("fptc-tui")) / "slurm" / name


@cache
def _executor_class() -> Any:
    try:
        import submitit
    except ImportError as error:
        raise FptcError(_NO_EXTRA) from error

    class Executor(submitit.SlurmExecutor):
        def _make_submission_file_text(self, command: str, uid: str) -> str:
            # Its warning before the time limit is for checkpoints, and would kill a script's own steps.
            return re.sub("(?m)^#SBATCH --signal=.*\n", "", super()._make_submission_file_text(command, uid))

        def _make_submission_command(self, submission_file_path: Path) -> list[str]:
            unset = [f"-u{name}" for name in os.environ if _OVERRIDING.fullmatch(name)]
            chosen = (f"{name}={value}" for name, value in chosen_cluster().items())
            # submitit would print sbatch's complaint, in what may be the user's process.
            return ["env", *unset, *chosen, "sh", "-c", 'exec sbatch "$0" 2>&1', str(submission_file_path)]

    return Executor


def require_submitit() -> None:
    _executor_class()


class Batch:
    """One job, or one array. The user's options win over ours."""

    def __init__(
        self,
        store: Store,
        home: Path,
        name: str,
        placement: Placement,
        setup: Sequence[str] = (),
        **asked: Any,
    ) -> None:
        self._store, self.home, self._setup = store, home, placement.setup
        if _OTHER_MEMORY & placement.options.keys():
            asked.pop("mem", None)
        if {"requeue", "no-requeue"} & placement.options.keys():
            asked = {key: value for key, value in asked.items() if not key.endswith("requeue")}
        options = (
            {"job-name": plain(name)[:200], "partition": placement.partition} | asked | placement.options
        )
        self._executor = _executor_class()(
            home, max_pickle_size_gb=math.inf, python=f"exec {quoted(sys.executable)} -P"
        )
        self._executor.update_parameters(
            # sbatch reads a backslash as an escape, even between quotes.
            additional_parameters={
                key.replace("-", "_"): value.replace("\\", "\\\\") if isinstance(value, str) else value
                for key, value in options.items()
            },
            setup=[f"cd -- {quoted(str(Path.cwd()))} || exit", *_checked(placement.setup), *setup],
            stderr_to_stdout=True,
            use_srun=False,
            wckey=None,
        )

    def script(self, command: Sequence[str]) -> str:
        """Return the batch script, which takes each word that holds a secret from a variable."""
        numbers = count(1)
        words = (
            quoted(word) if word == masked else f'"${{{SECRET_VARIABLE}{next(numbers)}:?}}"'
            for word, masked in zip(command, mask_words(command), strict=True)
        )
        return self._executor._make_submission_file_text("exec " + " ".join(words), "")

    def prepare(self) -> None:
        with explained(self._store.path):
            folder.prepare(self._store.path)
            folder.make_private(self.home)

    @contextmanager
    def _submitting(self) -> Iterator[None]:
        from submitit.core.utils import FailedJobError

        self.prepare()
        with explained(self._store.path):
            try:
                yield
            except FailedJobError as error:
                said = (getattr(error.__cause__, "output", None) or str(error)).splitlines()
                reason = "; ".join(line.strip().removeprefix("sbatch: error: ") for line in said)[:600]
                if "contact" in reason or "timed out" in reason:
                    raise SlurmError(f"Slurm does not answer: {reason}") from error
                raise InputError(f"Slurm refused the job: {reason}") from error

    def submit_command(self, command: Sequence[str]) -> Any:
        """Queue a command, and return submitit's job."""
        with self._submitting():
            try:
                return self._executor._submit_command("exec " + " ".join(map(quoted, command)))
            finally:  # Slurm has its own copy by now
                kept = self.script(command)
                for line in self._setup:
                    kept = kept.replace(line, mask_text(line))
                for file in self.home.glob("*.sh"):
                    folder.write_whole(file, kept.encode())

    def submit_call(self, function: Any, *arguments: Any) -> Any:
        with self._submitting():
            return self._executor.submit(function, *arguments)
