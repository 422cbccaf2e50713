"""The rehearsal of a call or a script, to its end or to whatever stops it."""

import os
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from msgspec.structs import replace

from fptc_tui.measure.memory import PeakMeter, high_water
from fptc_tui.predict.core.estimate import Stop
from fptc_tui.predict.core.machine import Machine
from fptc_tui.predict.core.work import Part, Place, Steps, Work
from fptc_tui.predict.rehearsal import gpu, loading
from fptc_tui.predict.rehearsal.bill import leaves, trains
from fptc_tui.predict.rehearsal.blocked import BlockedLog
from fptc_tui.predict.rehearsal.children import Children
from fptc_tui.predict.rehearsal.conditions import doubts
from fptc_tui.predict.rehearsal.ending import run_to_the_end, stop_reason
from fptc_tui.predict.rehearsal.places import place_of
from fptc_tui.predict.rehearsal.settling import settle
from fptc_tui.predict.rehearsal.stage import Stage
from fptc_tui.predict.rehearsal.watcher import Watcher
from fptc_tui.predict.script import Script

_SKIPPED = "its training did not run, behind a comparison that may be of a stand-in's score"
_LOOP = "The loop at {}:{} ends by a comparison that may be of a stand-in's score, so the interval is wide."
_LOOP_SPREAD = 1.5
_EXPLAINED = "SHAP was timed on stand-ins, and takes far longer on the real models."
_RUNNING_SHARE = 0.8  # of the time limit; probes have the rest
_REPORTING_SHARE = 0.01


class Performance:
    """`report` gets the Work so far, while the code runs. `importing` is what our own imports took."""

    def __init__(
        self,
        code: Callable[[], object],
        machine: Machine,
        deadline: float,
        importing: float,
        blocked: BlockedLog,
        report: Callable[[Steps], object],
        tell: Callable[[Place], object],
    ) -> None:
        self._code, self._deadline, self._importing, self._report = code, deadline, importing, report
        now = time.monotonic()
        self._stage = Stage(machine, now + _RUNNING_SHARE * (deadline - now), on_progress=self._progress)
        self._watcher, self._meter, self._report_at = Watcher(self._stage, tell), PeakMeter(), now
        self._blocked, self._sandbox = blocked, blocked.sandbox
        self.stop: Stop | None = None
        self.error: BaseException | None = None  # that stopped the code

    @property
    def _stood_in(self) -> bool:
        return any(trains(item) for item, _ in leaves(self._stage.root))

    def _own(self, seconds: float) -> list[Part]:
        if isinstance(self._code, Script) and self._stage.root.items:
            start = Part(
                "Python and scikit-learn's import", Work(self._importing, growth=0, evidence="measured")
            )
            return [*self._watcher.parts(seconds), start]
        return self._watcher.parts(seconds)

    def _settled(self) -> Iterator[Steps]:
        peak = high_water() if isinstance(self._code, Script) else self._meter.peak()
        return settle(self._stage, self._stage.settings.without_held(peak), self._deadline, self._own)

    def _progress(self) -> None:
        """For a run that has to be killed."""
        if (start := time.monotonic()) > self._report_at and self._stage.root.items:
            self._report(replace(next(self._settled()), complete=False))
            self._report_at = start + (time.monotonic() - start) / _REPORTING_SHARE

    def _run(self) -> None:
        children, ours = Children(), os.getpid()
        children.follow()
        gpu.notice_questions(self._blocked, self._stage.warn)
        if self._sandbox.network == "loading":
            loading.hook_other_libraries()
        try:
            with self._watcher.watching(), self._stage.open():
                run_to_the_end(self._code)
        except BaseException as error:
            self.error = error
        if os.getpid() != ours:  # a child that the code forked has reached its end too
            code = self.error.code if isinstance(self.error, SystemExit) else self.error
            os._exit(code if isinstance(code, int) else bool(code))
        # Asked even after a stop, as the supervisor has then reported all that came before.
        running = self._sandbox.running()
        if self.error and (reason := stop_reason(self.error, self._stood_in, self._blocked.harmful())):
            self.stop = Stop(reason, *place_of(self.error) or ())
        for trouble in children.troubles({} if self.stop else running):
            self._blocked.add(*trouble)
        self._blocked.close()
        self._stage.root.own = max(self._stage.root.own - self._sandbox.added_seconds(), 0)
        if self._sandbox.network == "loading" and self._sandbox.is_open and not self.stop:
            self._stage.warn(loading.NEVER_ENDED)

    def _weigh_conditions(self) -> None:
        stage = self._stage
        for doubt in (
            doubts(stage.lines_run) if self._stood_in and not (self.stop or self._blocked.harmful()) else ()
        ):
            if doubt.skipped:
                self.stop = self.stop or Stop(_SKIPPED, *doubt.place)
            else:
                stage.root.spread = _LOOP_SPREAD
                stage.warn(_LOOP.format(Path(doubt.place[0]).name, doubt.place[1]))
        if "shap" in sys.modules and stage.settings.held:
            stage.complete = False
            stage.warn(_EXPLAINED)

    def works(self) -> Iterator[Steps]:
        """Runs the code. Ever better Work follows, and `stop` is set before the first."""
        self._run()
        self._weigh_conditions()
        self._stage.complete &= self.stop is None
        return self._settled()
