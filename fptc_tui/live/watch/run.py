"""The process of `watch`. It becomes the script, so output, input, signals and exit status need no relay."""

import atexit
import errno
import os
import sys
import time

from fptc_store import Store, StoreError
from fptc_store.submissions import Submission
from fptc_tui.instrument.hiding import UNSEEN, hidden
from fptc_tui.instrument.hooks import install
from fptc_tui.instrument.programs.finding import find_program
from fptc_tui.instrument.script import Hooks, Script
from fptc_tui.live.display import display_for, writer_to
from fptc_tui.live.following.listener import LISTENER
from fptc_tui.live.forecast.prior_estimate import PriorEstimate
from fptc_tui.live.job_record import JobRecord
from fptc_tui.live.monitor import Deadline, Monitor
from fptc_tui.live.progress import Progress
from fptc_tui.live.steps import Step, cursor, roots
from fptc_tui.live.turns.follower import LoopFollower
from fptc_tui.live.watch.recorder import Recorder
from fptc_tui.live.watch.script_prior import ScriptPrior
from fptc_tui.live.watch.settings import WatchSettings
from fptc_tui.log import swallowing
from fptc_tui.text import duration, plain

_INTERRUPTED = 130
_DISK_FULL = "It could not write its output or a file: the disk is full, or a quota is reached."


def _exit_status(error: BaseException) -> int:
    if isinstance(error, SystemExit):
        return error.code % 256 if isinstance(error.code, int) else int(error.code is not None)
    return _INTERRUPTED if isinstance(error, KeyboardInterrupt) else 1


def _submission_of(settings: WatchSettings) -> Submission | None:
    with swallowing("reading the job's submission", StoreError):
        return Store(settings.store).submissions.find_open(settings.job_id)
    return None


class _WatchedRun:
    def __init__(self, settings: WatchSettings, script: Script) -> None:
        self._settings, self._write, self._pid = settings, writer_to(sys.stderr), os.getpid()
        self._submission = _submission_of(settings)
        allocation = self._submission.allocation if self._submission else None
        self._record = JobRecord(
            settings.store, settings.name, settings.deadline, settings.job_id, allocation, script.subject
        )
        self._prior = ScriptPrior(settings, script)
        self._monitor: Monitor | None = None
        self.exit_status = 0

    def _say(self, message: str) -> None:
        self._write(f"fptc-tui: {plain(message)}\n")

    def _rehearsing(self) -> None:
        self._say(f"Rehearsing {self._settings.name} first, for at most {duration(self._settings.budget)}.")
        with swallowing("listing the job", StoreError):
            self._record.update(Progress(0.0, current="rehearsing"), [])

    def begin(self) -> None:
        settings, expected = self._settings, None
        try:
            self._record.update(Progress(0.0), [])
        except StoreError as error:
            self._say(f"This job will not be listed. {error}")
        with swallowing("finding what the script is expected to take"):
            priced = self._submission and PriorEstimate.decoded(self._submission.prospect)
            expected = self._prior.find(self._say, self._rehearsing, priced or None)
        root = Step("", "script", recorder=Recorder(Store(settings.store), settings.name, self._say))
        root.loops = LoopFollower(root, expected.outline if expected else None)
        monitor = Monitor(root, self._record, lambda: expected, display_for(settings.name), self._say)
        self._monitor = root.monitor = monitor
        monitor.deadlines += (
            [Deadline(settings.name, settings.deadline, monitor.progress)] if settings.deadline else []
        )
        roots.append(root)
        cursor.step = root
        install(LISTENER)
        monitor.start(quietly=False)

    def fail(self, error: BaseException) -> None:
        self.exit_status = _exit_status(error)
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
            self._record.cause = _DISK_FULL

    def end(self) -> None:
        if os.getpid() != self._pid:
            return
        with swallowing("flushing the script's output"):
            for stream in (sys.stdout, sys.stderr):
                stream.flush()
        with swallowing("ending the job"):
            if not (monitor := self._monitor):
                self._record.end(Progress(0.0), [], "failed", self.exit_status)
                return
            monitor.root.loops.close()
            if not self.exit_status:
                self._prior.keep(monitor.root.ended, time.monotonic() - monitor.root.began)
            monitor.stop(not self.exit_status, self.exit_status)


@hidden
def main(loaded: set[str]) -> None:
    """Run the script. `loaded` are the modules that Python had imported before ours."""
    settings = WatchSettings.read(sys.argv[1:])
    script = find_program(settings.script, settings.arguments)
    watch = _WatchedRun(settings, script)
    atexit.register(watch.end)  # the first, so it runs after the script's own, and after its threads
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
