"""What the tabs and forms know of the store, and the one way that they reach scikit-learn."""

import asyncio
import subprocess
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import msgspec

from fptc_store import Host, Store, StoreError
from fptc_tui.errors import FptcError
from fptc_tui.measure.host import this_host
from fptc_tui.measure.process import cause_of_death, python_module
from fptc_tui.service.reply import CommandReply
from fptc_tui.study.run_state import RunState

if TYPE_CHECKING:
    from fptc_tui.report.study import Study

EXPECTED = FptcError, StoreError


@dataclass(frozen=True)
class OpenedRun:
    """An earlier run, or another host's, shown in place of this host's latest."""

    host: Host
    run_id: str


class Core:
    def __init__(self, store: Store) -> None:
        self.store, self.run_state = store, RunState(store)
        self.opened: OpenedRun | None = None
        self.typed: dict[str, dict[str, str]] = {}  # by form, so that one opens as it was left
        self.summary_due = False  # for the study's tables to show
        self.question: list[str] | None = None  # for the Predict tab to ask
        self.wanted_id: str | None = None  # of the answer or the job that the next tab should go to
        self.partitions: tuple[str, ...] = ()
        self._study: tuple[object, Study] | None = None

    def find_partitions(self) -> None:
        """Ask Slurm for them. It may take as long as Slurm does to answer."""
        from fptc_tui.slurm.partitions import listed, partitions

        with suppress(FptcError):
            self.partitions = tuple(listed(partitions()))

    def version(self) -> object:
        return self.store.database.revision(), self.opened

    def jobs_version(self) -> object:
        """Return a value that changes when a job posts, ends or is submitted."""
        store = self.store
        return store.registry.revision(), store.slurm_registry.revision(), store.submissions.revision()

    def study(self, opened: OpenedRun | None) -> "Study":
        from fptc_tui.report.study import analyse

        version, kept = (self.store.database.revision(), opened), self._study
        if kept is None or kept[0] != version:
            results = self.store.results(opened.host if opened else this_host())
            kept = self._study = version, analyse(results, [opened.run_id] if opened else [])
        return kept[1]

    async def command(self, name: str, *words: str, folder: str | None = None) -> str:
        """Run one of our own commands, and return its output or raise its error."""
        line = python_module("fptc_tui.cli.for_app", "--store", str(self.store.path), name, *words)
        pipe = subprocess.PIPE
        try:
            process = await asyncio.create_subprocess_exec(
                *line, stdin=subprocess.DEVNULL, stdout=pipe, stderr=pipe, cwd=folder
            )
        except OSError as error:
            raise FptcError(
                f"`{name}` cannot start in {folder or 'this folder'}: {error.strerror}."
            ) from error
        try:
            output, errors = await process.communicate()
        finally:
            with suppress(ProcessLookupError):
                process.terminate()  # so that it can take its jobs out of Slurm's queue
        try:
            reply = msgspec.json.decode(output, type=CommandReply)
        except msgspec.DecodeError:
            last = errors.decode(errors="replace").strip().rpartition("\n")[2]
            raise FptcError(f"`{name}` {cause_of_death(process.returncode or 1)}. {last}".strip()) from None
        if reply.error:
            raise FptcError(reply.error)
        return reply.output

    async def json(self, name: str, *words: str, folder: str | None = None) -> Any:
        output = await self.command(name, "--json", *words, folder=folder)
        try:
            return msgspec.json.decode(output)
        except msgspec.DecodeError as error:
            raise FptcError(f"With these options, `{name}` gives no answer. Remove the last one.") from error
