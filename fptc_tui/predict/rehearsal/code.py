"""The rehearsal of a call or a script, to its end or to whatever stops it."""

import os
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from pathlib import Path

from msgspec.structs import replace

from fptc_tui.measure.memory import PeakMeter, high_water
from fptc_tui.measure.process import cause_of
from fptc_tui.predict.core.estimate import Stop
from fptc_tui.predict.core.machine import Machine
from fptc_tui.predict.core.work import Part, Place, Steps, Work
from fptc_tui.predict.probing.denials import was_denied
from fptc_tui.predict.rehearsal.bill import leaves, trains
from fptc_tui.predict.rehearsal.conditions import doubts
from fptc_tui.predict.rehearsal.places import place_of
from fptc_tui.predict.rehearsal.settling import settle
from fptc_tui.predict.rehearsal.stage import OutOfTime, Stage
from fptc_tui.predict.rehearsal.watcher import Watcher
from fptc_tui.predict.script import Script

OUT_OF_TIME = "the rehearsal reached its time limit. If the code does end, allow a larger budget"
_DENIED = ". A rehearsal may not write outside its scratch folder, nor use the network unless that is allowed"
_BY_STAND_IN = ". That may be for its models being stand-ins, which are small and score badly"
_SKIPPED = "its training did not run, behind a comparison that may be of a stand-in's score"
_LOOP = "The loop at {}:{} ends by a comparison that may be of a stand-in's score, so the interval is wide."
_LOOP_SPREAD = 1.5
_EXPLAINED = "SHAP was timed on stand-ins, and takes far longer on the real models."
_RUNNING_SHARE = 0.8  # of the time limit; probes have the rest
_REPORTING_SHARE = 0.01


def _exit_reason(leaving: SystemExit) -> str:
    *_, (frame, _) = traceback.walk_tb(leaving.__traceback__)
    usage = frame.f_globals.get("__name__") == "argparse" and frame.f_locals.get("message")
    said = usage or (None if isinstance(leaving.code, int) else leaving.code)
    return f"it exited, saying: {str(said).strip()}" if said else f"it exited with status {leaving.code}"


def _reason(error: BaseException, stood_in: bool) -> str | None:
    """None for a good end."""
    if isinstance(error, OutOfTime):
        return OUT_OF_TIME
    if isinstance(error, SystemExit):
        return _exit_reason(error)[:300].rstrip(".") + _BY_STAND_IN * stood_in if error.code else None
    if isinstance(error, EOFError) and "reading a line" in str(error):
        return "it waits for input, and a rehearsal has none"
    hint = _DENIED if was_denied(error) else _BY_STAND_IN * stood_in
    return cause_of(error).rstrip(".: ") + hint


def _end_by_raising() -> None:
    """`os._exit` would take the bill along. A forked child still needs the real one."""
    ours, leave = os.getpid(), os._exit
    os._exit = lambda status: sys.exit(status) if os.getpid() == ours else leave(status)


class Performance:
    """`report` gets the Work so far, while the code runs. `importing` is what our own imports took."""

    def __init__(
        self,
        code: Callable[[], object],
        machine: Machine,
        deadline: float,
        importing: float,
        report: Callable[[Steps], object],
        tell: Callable[[Place], object],
    ) -> None:
        self._code, self._deadline, self._importing, self._report = code, deadline, importing, report
        now = time.monotonic()
        self._stage = Stage(machine, now + _RUNNING_SHARE * (deadline - now), on_progress=self._progress)
        self._watcher, self._meter, self._report_at = Watcher(self._stage, tell), PeakMeter(), now
        self.stop: Stop | None = None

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
        _end_by_raising()
        before, ours = set(threading.enumerate()), os.getpid()
        try:
            with self._watcher.watching(), self._stage.open():
                self._code()
                for thread in set(threading.enumerate()) - before:
                    if not thread.daemon and "Executor" not in type(thread).__name__ + thread.name:
                        thread.join()
        except BaseException as error:
            if reason := _reason(error, self._stood_in):
                self.stop = Stop(reason, *place_of(error) or ())
        if os.getpid() != ours:  # a child that the code forked has reached its end too
            os._exit(bool(self.stop))

    def _weigh_conditions(self) -> None:
        stage = self._stage
        for doubt in doubts(stage.lines_run) if self._stood_in and not self.stop else ():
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
