"""The thread beside a job. It reads the counters, and tells the screen, the store and the deadline."""

import os
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace

from fptc_store import StoreError
from fptc_store.jobs import StepLine
from fptc_tui.live.display import Display
from fptc_tui.live.forecast import left_of
from fptc_tui.live.listing import step_lines
from fptc_tui.live.outlining import Prospect
from fptc_tui.live.posting import Notice
from fptc_tui.live.progress import Progress
from fptc_tui.live.steps import READING_SECONDS, Step
from fptc_tui.measure.threads import start_unseen
from fptc_tui.text import duration, plain

_TELLING_SECONDS = 1.0
_COST_SHARE = 0.002  # of a core, that telling may take
_LONGEST_SILENCE = 10.0
_FRESH_SECONDS = 0.05
_FIRST_POST_SECONDS = 0.2
_PATIENCE_SECONDS = 2.0  # with a store or a terminal that does not answer


@dataclass(eq=False)
class Deadline:
    name: str
    seconds: float
    progress: Callable[[], Progress]
    missed: bool = False

    def check(self, say: Callable[[str], None]) -> None:
        if not self.missed and (now := self.progress()).will_miss(self.seconds):
            self.missed, limit = True, duration(self.seconds)
            if now.elapsed > self.seconds:
                say(f"{plain(self.name)} has missed its deadline of {limit}.")
            else:
                whole = duration(now.elapsed + (now.remaining or 0))
                say(f"{plain(self.name)} is likely to miss its deadline of {limit}: it needs about {whole}.")


class Monitor:
    """`foresee` is called once, when a prospect is first needed."""

    def __init__(
        self,
        root: Step,
        notice: Notice,
        foresee: Callable[[], Prospect | None],
        display: Display | None,
        say: Callable[[str], None],
    ) -> None:
        self.root, self.deadlines = root, list[Deadline]()
        self._notice, self._display, self._say = notice, display, say
        self._foresee: Callable[[], Prospect | None] | None = foresee
        self._prospect: Prospect | None = None
        self._latest = Progress(0.0)
        self._told = threading.Event()
        self._ended: threading.Event | None = None
        self._ending: tuple[bool, int | None] | None = None
        self._looking, self._over, self._pid = threading.Lock(), threading.Event(), os.getpid()

    def start(self, quietly: bool) -> None:
        """A quiet job that is soon over costs nothing but this thread."""
        due = self.root.began + _TELLING_SECONDS * quietly
        with suppress(RuntimeError):  # no thread to be had
            self._ended = start_unseen(lambda: self._run(due))
            if not quietly:  # code that closes all descriptors does so first, and would close that post's
                self._told.wait(_FIRST_POST_SECONDS)

    def _look(self) -> Progress:
        if foresee := self._foresee:
            self._foresee = None
            with suppress(Exception):
                self._prospect = foresee()
        self.root.read_counters()
        known, now, left = self._prospect, time.monotonic(), None
        with suppress(Exception):  # the tree may change under us
            outline, belief = (known.outline, known.belief) if known else (None, None)
            left = left_of(self.root, outline, belief, now)
        return Progress.of(now - self.root.began, left, self.root.current())

    def progress(self) -> Progress:
        """From any thread, and without waiting for another."""
        elapsed = time.monotonic() - self.root.began
        stale = self._foresee or elapsed - self._latest.elapsed > _FRESH_SECONDS
        if stale and not self._over.is_set() and self._looking.acquire(timeout=_FRESH_SECONDS):
            try:
                if not self._over.is_set():
                    self._latest = self._look()
            finally:
                self._looking.release()
        latest = self._latest
        return latest if self._over.is_set() else replace(latest, elapsed=max(elapsed, latest.elapsed))

    def _steps(self) -> list[StepLine]:
        return list(step_lines(self.root, None if self._over.is_set() else self._prospect, time.monotonic()))

    def _tell(self) -> None:
        progress = self.progress()
        if self._over.is_set():
            return
        for deadline in list(self.deadlines):
            deadline.check(self._say)
        with suppress(Exception):
            if self._display:
                self._display.show(progress, any(deadline.missed for deadline in self.deadlines))
        with suppress(StoreError):  # whoever records its fits says so
            self._notice.post(progress, self._steps())

    def _run(self, due: float) -> None:
        last_cost = 0.0
        while not self._over.is_set():
            with suppress(Exception):
                self.root.read_counters()
                if (now := time.monotonic()) >= due:
                    due, start = now + _TELLING_SECONDS, time.thread_time()
                    self._tell()
                    self._told.set()
                    # Twice in a row, or it was only an import.
                    cost, last_cost = min(last_cost, spent := time.thread_time() - start), spent
                    due = max(due, now + min(cost / _COST_SHARE, _LONGEST_SILENCE))
            self._over.wait(READING_SECONDS)
        assert self._ending
        done, status = self._ending
        with suppress(Exception):
            if self._display:
                self._display.close(
                    f"{'done in' if done else 'failed after'} {duration(self._latest.elapsed)}."
                )
        with suppress(Exception):
            self._notice.end(self._latest, self._steps(), "done" if done else "failed", status)

    def stop(self, done: bool, exit_status: int | None = None) -> None:
        if os.getpid() != self._pid:  # a forked child has come to the end too
            return
        elapsed, left = time.monotonic() - self.root.began, 0.0 if done else None
        held = self._looking.acquire(timeout=_PATIENCE_SECONDS)
        self._latest, self._ending = Progress(elapsed, left, left, left), (done, exit_status)
        self._over.set()
        if held:
            self._looking.release()
        if self._ended:
            self._ended.wait(_PATIENCE_SECONDS)
        for deadline in self.deadlines:
            deadline.check(self._say)
