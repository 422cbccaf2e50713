"""The files through which a machine's runner and its watchers talk: a lock, a queue and progress.

They are kept by machine name, not by fingerprint: twin nodes may share a store and run at once,
while two environments on one machine must not.
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Literal

import msgspec
from msgspec import Struct

from fptc_store import Store, folder, locks
from fptc_store.errors import explained
from fptc_tui.study.requests import Request
from fptc_tui.text import duration

KINDS = ("calibrate", "evaluate")


class QueuedRun(Struct):
    """A piece of unfinished work. A held entry waits for the user to resume it."""

    request: Request
    held: bool = False


class RunProgress(Struct):
    kind: str
    title: str = ""
    done: int = 0
    total: int = 0
    eta_seconds: float | None = None
    current: str = ""
    log: list[str] = []
    error: str | None = None
    updated: float = 0.0
    pid: int = 0
    user: str = ""
    started: float = 0.0
    fingerprint: str = ""
    run_ids: list[str] = []
    refused: list[str] = []
    finished: bool = False

    def summary(self) -> str:
        left = f", {duration(self.eta_seconds)} left" if self.eta_seconds else ""
        return f"{self.done:,} of {self.total:,} fits{left}{': ' if self.current else ''}{self.current}"


class Status(Struct):
    state: Literal["idle", "running", "paused"]
    queue: list[QueuedRun]
    panes: dict[str, RunProgress]

    @property
    def current(self) -> RunProgress:
        """The work in hand, or else the last that was done."""
        if self.queue:
            return self.panes[self.queue[0].request.kind]
        return max(self.panes.values(), key=lambda pane: pane.updated)


class RunState:
    def __init__(self, store: Store, path: Path | None = None) -> None:
        self.store = store
        self.path = path or store.path / "runs" / folder.this_machine()
        self.pause_file = self.path / "pause"

    def entries(self) -> list[QueuedRun]:
        with explained(self.store.path):
            folder.check_format(self.store.path)
            try:
                return msgspec.json.decode((self.path / "queue.json").read_bytes(), type=list[QueuedRun])
            except FileNotFoundError:
                return []

    @contextmanager
    def editing(self) -> Iterator[list[QueuedRun]]:
        """Give the queue, locked against other editors and saved on leaving."""
        with explained(self.store.path):
            folder.prepare(self.store.path)
            folder.make_private(self.path)
            with locks.locked(self.path / "queue.lock"):
                entries = self.entries()
                yield entries
                folder.write_whole(self.path / "queue.json", msgspec.json.encode(entries))

    def claim(self) -> IO[bytes] | None:
        """Take the run lock, held until the file is closed or its process dies; None if a runner has it."""
        if self.is_running():
            return None
        lock = folder.open_private(self.path / "run.lock", "ab")
        locks.hold(lock)  # claims are made inside editing(), so only a watcher delays this
        self.pause_file.unlink(missing_ok=True)
        return lock

    def is_running(self) -> bool:
        with explained(self.store.path):
            return locks.is_held(self.path / "run.lock")

    def publish(self, progress: RunProgress) -> None:
        progress.updated = time.time()
        with explained(self.store.path):
            content = msgspec.json.encode(progress)
            folder.write_whole(self.path / f"{progress.kind}.json", content, durable=False)

    def progress(self, kind: str) -> RunProgress:
        # RunProgress is not synced, so a power cut may spoil it. The timings are elsewhere.
        with suppress(OSError, msgspec.DecodeError):
            return msgspec.json.decode((self.path / f"{kind}.json").read_bytes(), type=RunProgress)
        return RunProgress(kind)

    def status(self) -> Status:
        running, queue = self.is_running(), self.entries()
        panes = {kind: self.progress(kind) for kind in KINDS}
        if queue and not running:
            # A kill may have come between a commit and its progress.
            pane = panes[queue[0].request.kind]
            stored = sum(self.store.count_timings(pane.fingerprint, run_id) for run_id in pane.run_ids)
            pane.done, pane.current = min(stored, pane.total), ""
        return Status("running" if running else "paused" if queue else "idle", queue, panes)
