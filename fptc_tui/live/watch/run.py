"""The process of `watch`. It becomes the script, so output, input, signals and exit status need no relay."""

import atexit
import functools
import os
import sys
import threading
import time
from dataclasses import asdict
from typing import Literal, NoReturn

from msgspec.structs import replace

from fptc_store import Store, StoreError
from fptc_store.jobs import Job
from fptc_store.submissions import Submission
from fptc_store.trends import RunFacts
from fptc_tui.analysis.run_drift import RUNS_HEEDED, comparable, verdict_text, verdicts
from fptc_tui.instrument.hiding import UNSEEN, hidden
from fptc_tui.instrument.hooks import install
from fptc_tui.instrument.programs.finding import find_program
from fptc_tui.instrument.script import Hooks, Script
from fptc_tui.live.display import display_for
from fptc_tui.live.following.listener import LISTENER
from fptc_tui.live.forecast.prior_estimate import PriorEstimate
from fptc_tui.live.job_record import JobRecord, failure_of, run_facts
from fptc_tui.live.monitor import Deadline, Monitor
from fptc_tui.live.own_lines import OwnLines
from fptc_tui.live.progress import Progress
from fptc_tui.live.steps import Step, cursor, roots
from fptc_tui.live.turns.follower import LoopFollower
from fptc_tui.live.watch.notices import Notice, NotifierLink
from fptc_tui.live.watch.recorder import Recorder
from fptc_tui.live.watch.script_prior import ScriptPrior
from fptc_tui.live.watch.settings import JOB_MARK, WatchSettings, invocation_of
from fptc_tui.log import swallowing
from fptc_tui.text import duration, plain

_INTERRUPTED = 130
_LONGEST_END_SECONDS = 5


def _exit_status(error: BaseException) -> int:
    if isinstance(error, SystemExit):
        return error.code % 256 if isinstance(error.code, int) else int(error.code is not None)
    return _INTERRUPTED if isinstance(error, KeyboardInterrupt) else 1


def _submission_of(settings: WatchSettings) -> Submission | None:
    with swallowing("reading the job's submission", StoreError):
        return Store(settings.store).submissions.find_open(settings.job_id)
    return None


def _facts(settings: WatchSettings, script: Script) -> RunFacts:
    source = script.file_id if settings.name == script.title else ""
    return run_facts(source=source, input_bytes=script.input_bytes())


class _WatchedRun:
    def __init__(self, settings: WatchSettings, script: Script) -> None:
        self._settings, self._lines, self._pid = settings, OwnLines(), os.getpid()
        self._submission = submitted = _submission_of(settings)
        typed = "watch", *settings.options, "--", settings.script, *settings.arguments
        self._record = JobRecord(
            settings.store,
            settings.name,
            settings.deadline,
            settings.job_id,
            allocation=submitted.allocation if submitted else None,
            subject=script.subject,
            invocation=submitted.invocation if submitted else invocation_of(typed),
            facts=_facts(settings, script),
        )
        self._prior = ScriptPrior(settings, script)
        self._monitor: Monitor | None = None
        self._notifier: NotifierLink | None = None
        self.exit_status = 0
        self._ends = threading.Lock()  # taken by the first report of the end, and never released

    def _say(self, message: str) -> None:
        self._lines.say(plain(message))

    def _remark(self, message: str) -> None:
        if not self._settings.quiet:
            self._say(message)

    def _notify(self, notice: Notice) -> None:
        if self._notifier:
            self._notifier.send(notice)

    def _notify_late(self, message: str, progress: Progress) -> None:
        self._notify(
            Notice(replace(self._record.job, updated=time.time(), **asdict(progress)), "late", message)
        )

    def _note_rows(self, rows: int) -> None:
        if facts := self._record.facts:
            self._record.note(rows=max(facts.rows, rows))

    def _rehearsing(self) -> None:
        self._remark(
            f"Rehearsing {self._settings.name} first, for at most {duration(self._settings.budget)}."
        )
        with swallowing("listing the job", StoreError):
            self._record.update(Progress(0.0, current="rehearsing"), [])

    def begin(self) -> None:
        settings, expected = self._settings, None
        try:
            self._record.update(Progress(0.0), [])
        except StoreError as error:
            self._say(f"This job will not be listed. {error}")
        with swallowing("starting the notifier"):
            if settings.notify:
                is_alone = not (self._submission and self._submission.is_followed_up)
                self._notifier = NotifierLink(settings.store, settings.notify, self._record.job, is_alone)
        with swallowing("finding what the script is expected to take"):
            priced = self._submission and PriorEstimate.decoded(self._submission.prospect)
            expected = self._prior.find(self._remark, self._rehearsing, priced or None)
            self._record.note(predicted=expected and expected.prior.seconds)
        recorder = Recorder(Store(settings.store), settings.name, self._say, self._note_rows)
        root = Step("", "script", recorder=recorder)
        root.loops = LoopFollower(root, expected.outline if expected else None)
        display = display_for(settings.name, self._lines, settings.quiet)
        self._monitor = root.monitor = monitor = Monitor(
            root, self._record, lambda: expected, display, self._say
        )
        if settings.deadline:
            deadline = Deadline(settings.name, settings.deadline, monitor.progress, on_miss=self._notify_late)
            monitor.deadlines.append(deadline)
        roots.append(root)
        cursor.step = root
        install(LISTENER)
        monitor.start(quietly=False)

    def fail(self, error: BaseException) -> None:
        self.exit_status = _exit_status(error)
        self._record.cause = failure_of(error) if self.exit_status else None

    def _close_the_record(self) -> None:
        if not (monitor := self._monitor):
            self._record.end(Progress(0.0), [], "failed", self.exit_status)
            return
        monitor.root.loops.close()
        if not self.exit_status:
            self._prior.keep(monitor.root.ended, time.monotonic() - monitor.root.began)
        monitor.stop(not self.exit_status, self.exit_status)

    def _tell_if_slower(self, job: Job) -> None:
        runs = Store(self._settings.store).trends.read(job.name, RUNS_HEEDED)
        for alike in comparable(runs):
            if alike[-1].id == job.id and (verdict := [*verdicts(alike)][-1]).is_slower:
                self._say(message := verdict_text(verdict))
                self._notify(Notice(job, "slower", message))

    def end(self) -> None:
        if os.getpid() != self._pid:
            return
        with swallowing("flushing the script's output"):
            for stream in (sys.stdout, sys.stderr):
                stream.flush()
        self._report_the_end()

    def end_at_once(self, status: int) -> None:
        """End for `os._exit`, whose caller may hold any lock, so a thread does it within a time limit."""
        if os.getpid() == self._pid and isinstance(status, int):
            self.fail(SystemExit(status))
            with swallowing("ending the job"):
                (ending := threading.Thread(target=self._report_the_end, daemon=True)).start()
                ending.join(_LONGEST_END_SECONDS)

    def _report_the_end(self) -> None:
        if not self._ends.acquire(blocking=False):
            return
        with swallowing("ending the job"):
            self._close_the_record()
        ending: Literal["done", "failed"] = "failed" if self.exit_status else "done"
        job = self._record.job
        # On a slow disk, our thread may not have recorded the end yet.
        job = job if job.stopped else replace(job, state=ending, exit_status=self.exit_status)
        with swallowing("comparing the run with the earlier ones"):
            self._tell_if_slower(job)
        self._notify(Notice(job, ending))
        for complaint in self._notifier.complaints() if self._notifier else ():
            self._say(complaint)
        self._lines.retry(at_once=True)


def _end_before_exit(watch: _WatchedRun) -> None:
    """Have `os._exit` record the end too, as it passes `atexit` by and the job would seem lost."""
    leave = os._exit

    @functools.wraps(leave)
    @hidden
    def exit_(status: int) -> NoReturn:
        try:
            watch.end_at_once(status)
        finally:
            leave(status)

    os._exit = exit_


@hidden
def main(loaded: set[str]) -> None:
    """Run the script. `loaded` are the modules that Python had imported before ours."""
    settings = WatchSettings.read(sys.argv[1:])
    # The script's children inherit the mark, though its own `os.environ` is as `python` would give it.
    os.environ.pop(JOB_MARK, None)
    os.putenv(JOB_MARK, settings.job_id)
    script = find_program(settings.script, settings.arguments)
    watch = _WatchedRun(settings, script)
    atexit.register(watch.end)  # the first, so it runs after the script's own, and after its threads
    _end_before_exit(watch)
    try:
        with swallowing("starting to watch"):
            watch.begin()
    except KeyboardInterrupt:
        watch.exit_status = _INTERRUPTED
        sys.exit(_INTERRUPTED)
    with UNSEEN:
        try:
            script(Hooks(kept=loaded))
        except BaseException as error:
            watch.fail(error)
            raise
