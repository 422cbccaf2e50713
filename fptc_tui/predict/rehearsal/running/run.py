"""The rehearsal of a call or a script, to its end or to whatever stops it."""

import os
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from fptc_tui.analysis import priors
from fptc_tui.instrument.script import Script
from fptc_tui.instrument.stack import place_of
from fptc_tui.measure.memory import ChildrenMeter, PeakMeter, high_water
from fptc_tui.predict.core.estimate import Stop
from fptc_tui.predict.core.machine import Machine
from fptc_tui.predict.core.work import Part, Steps, Work
from fptc_tui.predict.rehearsal import loading
from fptc_tui.predict.rehearsal.context import TraceContext
from fptc_tui.predict.rehearsal.pricing.aggregation import aggregate
from fptc_tui.predict.rehearsal.running import gpu
from fptc_tui.predict.rehearsal.running.blocked import BlockedLog
from fptc_tui.predict.rehearsal.running.children import Children
from fptc_tui.predict.rehearsal.running.conditions import doubts
from fptc_tui.predict.rehearsal.running.ending import run_to_the_end, stop_reason
from fptc_tui.predict.rehearsal.running.line_profiler import LineProfiler
from fptc_tui.predict.rehearsal.sampling import compiling
from fptc_tui.predict.rehearsal.trace import leaves, trains
from fptc_tui.tree import Place
from fptc_tui.warning import CodedWarning

_SKIPPED = "its training did not run, behind a comparison that may be of a stand-in's score"
_LOOP = CodedWarning(
    "chosen-by-score",
    "The loop at {}:{} ends by a comparison that may be of a stand-in's score, so the interval is wide.",
)
_EXPLAINED = CodedWarning(
    "stand-ins-explained", "SHAP was timed on stand-ins, and takes far longer on the real models."
)
_RUNNING_SHARE = 0.8  # of the time limit; probes have the rest
_REPORTING_SHARE = 0.01
_IMPORT_SCIKIT_LEARN = {"sklearn", "skorch", "transformers", "keras", "statsmodels"}
_NUMPY_SHARE = 0.2  # of the time of our own imports


class RehearsalRun:
    """One rehearsal of a call or a script.

    `report` gets the Work so far, while the code runs. `importing` is what our own imports took.
    """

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
        self._context = TraceContext(
            machine, now + _RUNNING_SHARE * (deadline - now), on_progress=self._progress
        )
        self._profiler, self._meter, self._report_at = LineProfiler(self._context, tell), PeakMeter(), now
        self._blocked, self._sandbox, self._children = blocked, blocked.sandbox, ChildrenMeter()
        self._context.look_at_children = self._children.look
        self.stop: Stop | None = None
        self.error: BaseException | None = None  # that stopped the code

    @property
    def _stood_in(self) -> bool:
        return any(trains(item) for item, _ in leaves(self._context.root))

    def _own(self, seconds: float) -> list[Part]:
        if isinstance(self._code, Script) and self._context.root.items:
            name, importing = "Python and scikit-learn's import", self._importing
            if (
                not (
                    self._context.conventional_classes
                    or self._code.imported_packages() & _IMPORT_SCIKIT_LEARN
                )
                and self._context.cuts
            ):
                name, importing = "Python and NumPy's import", _NUMPY_SHARE * importing
            start = Part(name, Work(importing, growth=0, evidence="measured"), kind="code")
            return [*self._profiler.parts(seconds), start]
        return self._profiler.parts(seconds)

    def _settled(self) -> Iterator[Steps]:
        peak = high_water() if isinstance(self._code, Script) else self._meter.peak()
        held = self._context.settings.without_held(peak) + self._children.peak
        return aggregate(self._context, held, self._deadline, self._own)

    def _progress(self) -> None:
        """Report the Work so far, for a run that has to be killed."""
        if (start := time.monotonic()) > self._report_at and self._context.root.items:
            self._report(replace(next(self._settled()), complete=False))
            self._report_at = start + (time.monotonic() - start) / _REPORTING_SHARE

    def _run(self) -> None:
        children, ours = Children(), os.getpid()
        children.follow()
        compiling.install()
        loading.keep_offline(self._sandbox)
        code = (
            partial(self._code, compiler=compiling.compile_sampled)
            if isinstance(self._code, Script)
            else self._code
        )
        self._context.on_no_gpu = partial(gpu.report_none, self._context, self._blocked)
        try:
            with self._profiler.sampling(), self._context.open():
                run_to_the_end(code)
        except BaseException as error:
            self.error = error
        if os.getpid() != ours:  # a child that the code forked has reached its end too
            status = self.error.code if isinstance(self.error, SystemExit) else self.error
            os._exit(status if isinstance(status, int) else bool(status))
        # Asked even after a stop, as the supervisor has then reported all that came before.
        running = self._sandbox.running()
        if self.error and (
            reason := stop_reason(
                self.error, self._stood_in, self._blocked.harmful(), self._context.sampled_loops
            )
        ):
            self.stop = Stop(reason, *place_of(self.error) or ())
        for trouble in children.troubles({} if self.stop else running):
            self._blocked.add(*trouble)
        self._blocked.close()
        self._context.root.own = max(self._context.root.own - self._sandbox.added_seconds(), 0)
        if self._sandbox.network == "loading" and self._sandbox.is_open and not self.stop:
            self._context.warn(loading.NEVER_ENDED)

    def _weigh_conditions(self) -> None:
        context = self._context
        for doubt in (
            doubts(context.lines_run) if self._stood_in and not (self.stop or self._blocked.harmful()) else ()
        ):
            if doubt.skipped:
                self.stop = self.stop or Stop(_SKIPPED, *doubt.place)
            elif doubt.place not in context.loops_priced_to_limit:
                context.root.spread = priors.SCORED_LOOP_SPREAD
                context.warn(_LOOP.format(Path(doubt.place[0]).name, doubt.place[1]))
        if "shap" in sys.modules and context.settings.held:
            context.complete = False
            context.warn(_EXPLAINED)

    def works(self) -> Iterator[Steps]:
        """Run the code, and then give ever better Work. `stop` is set before the first."""
        self._run()
        self._weigh_conditions()
        self._context.complete &= self.stop is None
        return self._settled()
