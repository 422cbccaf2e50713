"""The thread beside a job. It reads the counters, and tells the screen, the store and the deadline."""

import os
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, replace

from fptc_store import StoreError
from fptc_store.jobs import StepLine
from fptc_tui.live.display import Display
from fptc_tui.live.forecast.prior_estimate import PriorEstimate
from fptc_tui.live.forecast.time_left import left_of
from fptc_tui.live.job_record import JobRecord
from fptc_tui.live.progress import Progress
from fptc_tui.live.run_tree import LineTimes
from fptc_tui.live.step_lines import step_lines
from fptc_tui.live.steps import READING_SECONDS, Step
from fptc_tui.log import swallowing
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
    on_miss: Callable[[str, Progress], None] = lambda text, progress: None

    def check(self, say: Callable[[str], None]) -> None:
        if not self.missed and (now := self.progress()).will_miss(self.seconds):
            self.missed, limit = True, duration(self.seconds)
            whole = duration(now.elapsed + (now.remaining or 0))
            text = (
                f"{plain(self.name)} has missed its deadline of {limit}."
                if now.elapsed > self.seconds
                else f"{plain(self.name)} is likely to miss its deadline of {limit}: it needs about {whole}."
            )
            self.on_miss(text, now)
            say(text)


class Monitor:
    """Follows one job. `find_prior` is called once, when its result is first needed."""

    def __init__(
        self,
        root: Step,
        record: JobRecord,
        find_prior: Callable[[], PriorEstimate | None],
        display: Display | None,
        say: Callable[[str], None],
    ) -> None:
        self.root, self.deadlines = root, list[Deadline]()
        self.record, self._display, self.say = record, display, say
        self._line_times = LineTimes(root) if record.facts else None
        self._find_prior: Callable[[], PriorEstimate | None] | None = find_prior
        self._prior_estimate: PriorEstimate | None = None
        self._latest = Progress(0.0)
        self._told = threading.Event()
        self._ended: threading.Event | None = None
        self._ending: tuple[bool, int | None] | None = None
        self._looking, self._over, self._pid = threading.Lock(), threading.Event(), os.getpid()

    def start(self, quietly: bool) -> None:
        """Start our thread. A quiet job that is soon over costs nothing but this thread."""
        due = self.root.began + _TELLING_SECONDS * quietly
        with swallowing("starting our thread", RuntimeError):
            self._ended = start_unseen(lambda: self._run(due))
            if not quietly:  # code that closes all descriptors does so first, and would close that post's
                self._told.wait(_FIRST_POST_SECONDS)

    def _look(self) -> Progress:
        if find_prior := self._find_prior:
            self._find_prior = None
            with swallowing("finding what the job is expected to take"):
                self._prior_estimate = find_prior()
        self.root.read_counters()
        known, now, left = self._prior_estimate, time.monotonic(), None
        with swallowing("finding the time left, of a tree that may have changed meanwhile"):
            outline, prior = (known.outline, known.prior) if known else (None, None)
            left = left_of(self.root, outline, prior, now) if known or not self.root.loops else None
            if self.root.loops and (not left or left.is_overdue):
                left = self.root.loops.left_of_job(now) or left
        return Progress.of(now - self.root.began, left, self.root.current())

    def progress(self) -> Progress:
        """Return where the job stands, to any thread and without waiting for another."""
        elapsed = time.monotonic() - self.root.began
        stale = self._find_prior or elapsed - self._latest.elapsed > _FRESH_SECONDS
        if stale and not self._over.is_set() and self._looking.acquire(timeout=_FRESH_SECONDS):
            try:
                if not self._over.is_set():
                    self._latest = self._look()
            finally:
                self._looking.release()
        latest = self._latest
        return latest if self._over.is_set() else replace(latest, elapsed=max(elapsed, latest.elapsed))

    def _steps(self) -> list[StepLine]:
        return list(
            step_lines(self.root, None if self._over.is_set() else self._prior_estimate, time.monotonic())
        )

    def _tell(self) -> None:
        progress = self.progress()
        if self._over.is_set():
            return
        for deadline in list(self.deadlines):
            deadline.check(self.say)
        with swallowing("showing the time left"):
            if self._display:
                self._display.show(progress, any(deadline.missed for deadline in self.deadlines))
        with swallowing("listing the job", StoreError):  # whoever records its fits says so
            self.record.update(progress, self._steps())

    def _run(self, due: float) -> None:
        last_cost = 0.0
        while not self._over.is_set():
            with swallowing("measuring the job's child processes"):
                if self._told.is_set():
                    self.record.measure_children()
            with swallowing("finding the line that is running"):
                if self._line_times and self.root.kind == "script":
                    self._line_times.look()
            with swallowing("following the job"):
                if (now := time.monotonic()) < due:
                    self.root.read_counters()
                else:
                    due, start = now + _TELLING_SECONDS, time.thread_time()
                    self._tell()
                    self._told.set()
                    # Twice in a row, or it was only an import.
                    cost, last_cost = min(last_cost, spent := time.thread_time() - start), spent
                    due = max(due, now + min(cost / _COST_SHARE, _LONGEST_SILENCE))
            self._over.wait(READING_SECONDS)
        assert self._ending
        (done, status), seconds, tree = self._ending, self._latest.elapsed, None
        with swallowing("closing the display"):
            if self._display:
                self._display.close(f"{'done in' if done else 'failed after'} {duration(seconds)}.", done)
        with swallowing("finding where the time went"):
            tree = self._line_times.tree(seconds) if self._line_times else None
        with swallowing("listing the job's end"):
            self.record.end(self._latest, self._steps(), "done" if done else "failed", status, tree)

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
            deadline.check(self.say)
