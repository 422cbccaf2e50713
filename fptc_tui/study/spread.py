"""A study request that is spread over a partition's nodes: its folder, and what its tasks have told."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct

from fptc_store import Store, digest, folder
from fptc_store.errors import explained
from fptc_store.record_folder import RecordFolder
from fptc_tui.slurm import queue
from fptc_tui.slurm.batch import spool
from fptc_tui.slurm.placement import Placement
from fptc_tui.study.requests import Request
from fptc_tui.study.run_state import RunProgress, RunState

_FILE = "request.json"


class Terms(Struct, frozen=True):
    request: Request
    placement: Placement
    nodes: int
    started: float


@dataclass(frozen=True)
class Spread:
    store: Store
    home: Path
    terms: Terms

    @classmethod
    def new(cls, store: Store, terms: Terms) -> "Spread":
        key = digest(bytes(store.path), terms.request.subject, terms.placement.partition)
        return cls(store, spool(store, f"study-{key}"), terms)

    @classmethod
    def at(cls, store: Store, home: Path) -> "Spread | None":
        terms = RecordFolder(store.path, home, Terms).read(Path(_FILE).stem)
        return cls(store, home, terms) if terms else None

    @classmethod
    def unfinished(cls, store: Store) -> "list[Spread]":
        found = filter(None, (cls.at(store, home) for home in sorted(spool(store, "").glob("study-*"))))
        return [each for each in found if each.home == cls.new(store, each.terms).home]  # of this store

    @property
    def job_name(self) -> str:
        return f"fptc-tui-{self.home.name}"

    @property
    def title(self) -> str:
        return f"{self.terms.request.title()} on {self.terms.placement.partition}"

    def save(self) -> None:
        with explained(self.store.path):
            folder.prepare(self.store.path)
            folder.make_private(self.home)
            folder.write_whole(self.home / _FILE, msgspec.json.encode(self.terms))

    def run_state(self, task: int) -> RunState:
        return RunState(self.store, self.home / f"task-{task}")

    def told(self) -> list[RunProgress]:
        return [self.run_state(task).progress(self.terms.request.kind) for task in range(self.terms.nodes)]

    def progress(self) -> RunProgress:
        told = self.told()
        done, total = sum(each.done for each in told), sum(each.total for each in told)
        begun = all(each.total or each.finished for each in told)
        left = [each.eta_seconds for each in told if each.eta_seconds is not None]
        return RunProgress(
            self.terms.request.kind,
            self.title,
            done,
            total if begun else self.terms.request.total,
            max(left) if left and begun else None,
            refused=[source for each in told for source in each.refused],
            finished=all(each.finished for each in told),
        )

    def admits(self, hardware: str, node: str) -> bool:
        """Say whether a node may take part."""
        # The first node to start sets the kind. Others leave their names, to be excluded.
        if admitted := folder.first_word(self.home / "kind", hardware) == hardware:
            return admitted
        (self.home / f"other-{node}").touch(0o600)
        return False

    def other_kinds(self) -> list[str]:
        return sorted(file.name.removeprefix("other-") for file in self.home.glob("other-*"))

    def tasks_in(self, entries: dict[str, queue.Entry]) -> list[queue.Entry]:
        """List its tasks that have not ended."""
        return [each for each in entries.values() if each.name == self.job_name and not each.has_ended]

    def state(self, entries: dict[str, queue.Entry]) -> Literal["queued", "running", "paused", "done"]:
        if tasks := self.tasks_in(entries):
            return "queued" if all(each.waits for each in tasks) else "running"
        return "done" if self.progress().finished else "paused"
