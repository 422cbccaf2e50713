"""`track`: follow and record a real fit, and never get in its way."""

import os
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

from fptc_store import Store
from fptc_tui.live.display import display_for
from fptc_tui.live.forecast import left_of
from fptc_tui.live.foreseeing import Foresight
from fptc_tui.live.held import classes_in
from fptc_tui.live.hooks import hooking
from fptc_tui.live.monitor import Deadline, Monitor, warn
from fptc_tui.live.posting import Notice
from fptc_tui.live.progress import Progress
from fptc_tui.live.steps import Step, cursor, roots
from fptc_tui.measure.host import this_host
from fptc_tui.predict.api import Duration, seconds_in
from fptc_tui.predict.recording import Subject
from fptc_tui.predict.rehearsal.stage import Stage


class TrackedJob:
    def __init__(self, progress: Callable[[], Progress]) -> None:
        self.progress = progress


@contextmanager
def _own_job(
    model: Any, X: Any, y: Any, foresight: Foresight | None, notice: Notice, shown: str | None, eager: bool
) -> Iterator[Monitor]:
    prospect = None
    if eager and foresight:
        with suppress(Exception):  # the store's fault must not cost the probe
            prospect = foresight.known()
        with suppress(Exception):
            prospect = prospect or foresight.measured(X, y)
    foresee = foresight.known if foresight and not eager else lambda: prospect
    display = None
    with suppress(Exception):
        display = None if shown is None else display_for(shown)
    root = Step("", "block", model=model, unnamed=[(f"{type(model).__name__}.fit", type(model))])
    monitor, done = Monitor(root, notice, foresee, display), False
    root.monitor = monitor
    monitor.start(quietly=not eager)
    roots.append(root)
    cursor.step = root
    try:
        yield monitor
        done = True
    finally:
        cursor.step = None
        with suppress(ValueError):  # in a forked child
            roots.remove(root)
        monitor.stop(done)
        root.model = root.monitor = None


@contextmanager
def _within(outer: Step, name: str, deadline: float | None) -> Iterator[Callable[[], Progress]]:
    """A watched script, or another block, already has a bar. This one only reads the step that it holds."""
    began, final = time.monotonic(), None

    def progress() -> Progress:
        now, steps = time.monotonic(), [step for step in list(outer.open) if step.began >= began]
        left = None
        with suppress(Exception):
            left = left_of(steps[0], None, None, now)
        return final or Progress.of(now - began, left, steps[0].current() if steps else [])

    monitor = next((root.monitor for root in roots[::-1] if root.monitor), None)
    if monitor and deadline:
        monitor.deadlines.append(Deadline(name, deadline, progress))
    recorder, outer.recorder = outer.recorder, None  # the block records it
    try:
        yield progress
    finally:
        outer.recorder, final = recorder, Progress(time.monotonic() - began, 0.0, 0.0, 0.0)


@contextmanager
def track(
    model: Any,
    X: Any,
    y: Any = None,
    *,
    name: str | None = None,
    store: str | os.PathLike[str] | None = None,
    progress: bool = False,
    deadline: Duration | None = None,
) -> Iterator[TrackedJob]:
    """Follow the fit inside the block, and record its time, shape and parameters but none of its data.

    `progress` shows the time left, and `job.progress()` gives it to any thread. A `deadline` that is likely
    to be missed is a `RuntimeWarning`, as is a fault of the store. A block that raises is not recorded.
    """
    limit = None if deadline is None else seconds_in(deadline, "deadline")
    if Stage.running:  # a rehearsal, whose fit is a stand-in
        yield TrackedJob(lambda: Progress(0.0))
        return
    title, kept, foresight = type(model).__name__ if name is None else str(name), Store(store), None
    with suppress(Exception):  # it comes again when the fit is recorded
        foresight = Foresight(Subject.of(model, X, y), name, kept)
    with ExitStack() as stack:
        if not (step := cursor.step):
            notice, shown = Notice(kept.path, title, limit), title if progress else None
            monitor = stack.enter_context(
                _own_job(model, X, y, foresight, notice, shown, bool(progress or limit))
            )
            step, job = monitor.root, TrackedJob(monitor.progress)
            monitor.deadlines += [Deadline(title, limit, monitor.progress)] if limit else []
        else:
            job = TrackedJob(stack.enter_context(_within(step, title, limit)))
        stack.enter_context(hooking(classes_in(model)))
        before, start = Counter(step.fitted), time.perf_counter()
        yield job
        seconds = time.perf_counter() - start
    several = (step.fitted - before)[type(model)] > 1
    try:
        subject = foresight.subject if foresight else Subject.of(model, X, y)
        kept.journal.append(this_host(), [subject.record(name, seconds, several)])
        if foresight and not (several or before):
            foresight.keep(step.ended)
    except Exception as error:
        warn(f"fptc-tui did not record this fit. {error}", stacklevel=3)
