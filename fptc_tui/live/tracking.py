"""`track`: follow and record a real fit, and never get in its way."""

import os
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from types import CodeType, FrameType
from typing import Any

from fptc_store import Store, digest
from fptc_tui.analysis import priors
from fptc_tui.arguments import Duration, seconds_in
from fptc_tui.errors import InputError
from fptc_tui.instrument.hooks import listening
from fptc_tui.instrument.models import classes_in, loaded_estimators
from fptc_tui.live.display import display_for
from fptc_tui.live.fit_prior import SHORTEST_KEPT, FitPrior
from fptc_tui.live.following.listener import LISTENER
from fptc_tui.live.forecast.prior_estimate import PriorEstimate
from fptc_tui.live.forecast.time_left import left_of
from fptc_tui.live.job_record import JobRecord, failure_of, run_facts
from fptc_tui.live.monitor import Deadline, Monitor
from fptc_tui.live.own_lines import writer_to
from fptc_tui.live.progress import Progress
from fptc_tui.live.steps import Step, cursor, roots
from fptc_tui.live.turns.follower import LoopFollower
from fptc_tui.log import swallowing
from fptc_tui.measure.host import speed_parts, this_host
from fptc_tui.measure.limits import gpu_conditions
from fptc_tui.predict.recording import Subject
from fptc_tui.predict.rehearsal.context import TraceContext
from fptc_tui.tree import Node, line_name


class TrackedJob:
    def __init__(self, progress: Callable[[], Progress]) -> None:
        self.progress = progress


def _warner(caller: FrameType) -> Callable[[str], None]:
    """Return a function whose warnings name the user's `with`, from whichever thread they come."""
    where = caller.f_code.co_filename, caller.f_lineno, caller.f_globals.get("__name__", "")
    given = caller.f_globals.setdefault("__warningregistry__", {})

    def warn(message: str) -> None:
        try:
            warnings.warn_explicit(message, RuntimeWarning, *where, given)
        except RuntimeWarning:  # even where warnings are errors, a training must not be lost to us
            writer_to(sys.stderr)(f"{message}\n")

    return warn


@contextmanager
def _running(monitor: Monitor, quietly: bool) -> Iterator[None]:
    root, done = monitor.root, False
    root.monitor, cursor.step = monitor, root
    roots.append(root)
    try:
        monitor.start(quietly)
        yield
        done = True
    except BaseException as error:
        monitor.record.cause = failure_of(error)
        raise
    finally:
        cursor.step = None
        with suppress(ValueError):  # in a forked child
            roots.remove(root)
        monitor.stop(done)
        root.model = root.monitor = None


@contextmanager
def _within(
    outer: Step, name: str, deadline: float | None, records: bool = True
) -> Iterator[Callable[[], Progress]]:
    """Follow a block inside a watched script or another block, which already has a bar.

    If it `records` its fit itself, the script does not.
    """
    began, final = time.monotonic(), None

    def progress() -> Progress:
        now, steps = time.monotonic(), [step for step in outer.walk() if step.began >= began]
        left = None
        with swallowing("finding the time left"):
            left = left_of(steps[0], None, None, now)
        return final or Progress.of(now - began, left, steps[0].current() if steps else [])

    monitor = next((root.monitor for root in roots[::-1] if root.monitor), None)
    if monitor and deadline:
        monitor.deadlines.append(Deadline(name, deadline, progress))
    recorder, outer.recorder = outer.recorder, None if records else outer.recorder
    try:
        yield progress
    finally:
        outer.recorder, final = recorder, Progress(time.monotonic() - began, 0.0, 0.0, 0.0)


@contextmanager
def _any_block(
    name: str | None,
    store: str | os.PathLike[str] | None,
    shows_progress: bool,
    limit: float | None,
    where: tuple[CodeType, int],
    warn: Callable[[str], None],
    subject: str | None = None,
) -> Iterator[TrackedJob]:
    """Follow a block that has no model. `where` is its `with`, and its file or `subject` names its runs."""
    title = line_name((where[0].co_filename, where[1])) if name is None else str(name)
    if step := cursor.step:
        with _within(step, title, limit, records=False) as progress:
            yield TrackedJob(progress)
        return
    outlines, expected = None, None
    conditions = digest(speed_parts(), *gpu_conditions())
    with swallowing("reading a block's earlier run"):
        outlines = Store(store).outlines(digest("block", os.fsencode(subject or where[0].co_filename), title))
        # Nothing says that it has the same data as then.
        if earlier := outlines.load(conditions):
            expected = PriorEstimate.like(earlier, priors.OTHER_RUN_DEVIATION)
    is_named = name is not None and subject in (None, "cell")
    facts = run_facts(predicted=expected and expected.prior.seconds) if is_named else None
    root = Step("", "script")
    root.loops = LoopFollower(root, expected.outline if expected else None, where)
    monitor = Monitor(
        root,
        JobRecord(store, title, limit, facts=facts),
        lambda: expected,
        display_for(title) if shows_progress else None,
        warn,
    )
    monitor.deadlines += [Deadline(title, limit, monitor.progress)] if limit else []
    with _running(monitor, not (shows_progress or limit)), listening(LISTENER, loaded_estimators()):
        try:
            yield TrackedJob(monitor.progress)
        finally:
            root.loops.close()
    with swallowing("storing a block's outline"):
        if outlines and (seconds := time.monotonic() - root.began) > SHORTEST_KEPT:
            outlines.save(conditions, Node("", seconds, 1, parts=root.ended.parts, kind="script").stored())


@contextmanager
def track_cell(
    code: CodeType, text: str, name: str | None, deadline: float | None, store: str | None
) -> Iterator[None]:
    """Follow a notebook's cell. One with no name is known by its text."""
    if TraceContext.running:
        yield
        return
    subject = "cell" if name else text.encode(errors="replace").decode()
    with _any_block(name or "cell", store, True, deadline, (code, 0), _warner(sys._getframe(2)), subject):
        yield


@contextmanager
def track(
    model: Any = None,
    X: Any = None,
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
    With no model, any block of training code is followed, by its loops and its fits.
    """
    if model is None and X is not None:
        raise InputError("track takes data only together with its model.")
    limit = None if deadline is None else seconds_in(deadline, "deadline")
    if TraceContext.running:  # a rehearsal, whose fit is a stand-in
        yield TrackedJob(lambda: Progress(0.0))
        return
    caller = sys._getframe(2)
    warn = _warner(caller)
    if model is None:
        with _any_block(name, store, progress, limit, (caller.f_code, caller.f_lineno), warn) as job:
            yield job
        return
    title = type(model).__name__ if name is None else str(name)
    fit_prior = None
    with swallowing("describing a tracked fit"):  # the error comes again when the fit is recorded
        fit_prior = FitPrior(Subject.of(model, X, y), name, Store(store))
    with ExitStack() as stack:
        if step := cursor.step:
            job = TrackedJob(stack.enter_context(_within(step, title, limit)))
        else:
            quiet = not (progress or limit)
            expected = fit_prior.at_once(X, y) if fit_prior and not quiet else None
            find_prior = fit_prior.known if fit_prior and quiet else lambda: expected
            display = display_for(title) if progress else None
            step = Step("", "block", model=model, unnamed=[(f"{type(model).__name__}.fit", type(model))])
            facts = None if name is None else run_facts(is_one_fit=True)
            monitor = Monitor(step, JobRecord(store, title, limit, facts=facts), find_prior, display, warn)
            monitor.deadlines += [Deadline(title, limit, monitor.progress)] if limit else []
            job = TrackedJob(monitor.progress)
            stack.enter_context(_running(monitor, quiet))
        stack.enter_context(listening(LISTENER, classes_in(model)))
        before, more_before, start = step.fitted[type(model)], step.given_more, time.perf_counter()
        yield job
        seconds = time.perf_counter() - start
    several, given_more = step.fitted[type(model)] - before > 1, step.given_more > more_before
    try:
        subject = fit_prior.subject if fit_prior else Subject.of(model, X, y)
        Store(store).journal.append(this_host(), [subject.record(name, seconds, several, given_more)])
        if fit_prior and not (several or before or given_more):
            fit_prior.keep(step.ended)
    except Exception as error:
        warn(f"fptc-tui did not record this fit. {error}")
