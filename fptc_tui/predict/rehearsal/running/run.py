"""The rehearsal of a call or a script, to its end or to whatever stops it."""

import os
import time
from collections.abc import Callable, Iterator
from functools import partial

from msgspec.structs import replace

from fptc_tui.instrument.programs.notebook import LiveCell, Notebook
from fptc_tui.instrument.script import Hooks, Script
from fptc_tui.instrument.stack import place_of
from fptc_tui.log import swallowing
from fptc_tui.measure.contention import LoadMeter
from fptc_tui.measure.memory import PeakMeter, high_water
from fptc_tui.predict.core.estimate import Stop
from fptc_tui.predict.core.work import Part, Steps
from fptc_tui.predict.rehearsal import loading, trackers
from fptc_tui.predict.rehearsal.context import TraceContext
from fptc_tui.predict.rehearsal.order import RehearsalOrder
from fptc_tui.predict.rehearsal.pricing.aggregation import aggregate
from fptc_tui.predict.rehearsal.running import gpu, own_code
from fptc_tui.predict.rehearsal.running.blocked import BlockedLog
from fptc_tui.predict.rehearsal.running.children import Children
from fptc_tui.predict.rehearsal.running.ending import run_to_the_end, stop_reason
from fptc_tui.predict.rehearsal.running.line_profiler import LineProfiler
from fptc_tui.predict.rehearsal.sampling import compiling
from fptc_tui.predict.rehearsal.scores.other_side import gate_before_unseen_training
from fptc_tui.tree import Place, line_name
from fptc_tui.warning import CodedWarning

_NOT_INSTALLED = CodedWarning("install-skipped", "This install{} was skipped, and is not priced: {}")
_RUNNING_SHARE = 0.8  # of the time limit; probes have the rest
_REPORTING_SHARE = 0.01


class RehearsalRun:
    """One rehearsal of a call or a script.

    `report` gets the Work so far, while the code runs.
    """

    def __init__(
        self,
        code: Callable[[], object],
        order: RehearsalOrder,
        blocked: BlockedLog,
        report: Callable[[Steps], object],
        tell: Callable[[Place], object],
    ) -> None:
        self._code, self._deadline, self._report, now = code, order.deadline, report, time.monotonic()
        self._context = TraceContext(
            order.machine,
            now + _RUNNING_SHARE * (order.deadline - now),
            on_progress=self._progress,
            whole_seconds=order.whole_seconds,
            scores_poorly=order.scores_poorly,
            effort=order.effort,
        )
        self._ends: list[Part] = []
        self.unseen_gate: Place | None = None  # behind which there is training that has not run
        self._profiler, self._meter, self._report_at = LineProfiler(self._context, tell), PeakMeter(), now
        self._blocked, self._sandbox = blocked, blocked.sandbox
        self._load = LoadMeter()
        self.stop: Stop | None = None
        self.error: BaseException | None = None  # that stopped the code

    def _own(self, seconds: float) -> list[Part]:
        return [*own_code.by_line(self._context, seconds), *self._ends]

    def _settled(self) -> Iterator[Steps]:
        context = self._context
        peak = high_water() if isinstance(self._code, Script) else self._meter.peak()
        held = (context.settings.without_held(peak) if context.has_leaves else peak) + context.children.peak
        fixed = min(self._profiler.imported_bytes, held) if isinstance(self._code, Script) else 0
        return (
            replace(each, fixed_bytes=fixed, load=self._load.slowdown())
            for each in aggregate(context, held, self._deadline, self._own)
        )

    def _skip_install(self, command: str) -> None:
        place = self._context.place()
        self._context.warn(_NOT_INSTALLED.format(f" at {line_name(place)}" if place else "", command[:200]))

    def _prepared(self) -> Callable[[], object]:
        """Have the code's loops and gates rewritten as it runs."""
        code = self._code
        compiling.install()
        if isinstance(code, Script):
            with swallowing("reading the program's modules"):
                compiling.read(code.own_syntax())
        else:
            compiling.rewrite_loaded()
        hooks = Hooks(compiler=compiling.compile_sampled, on_install=self._skip_install)
        return partial(code, hooks) if isinstance(code, Script | LiveCell) else code

    def _progress(self) -> None:
        """Report the Work so far, for a run that has to be killed."""
        if (start := time.monotonic()) > self._report_at and self._context.root.items:
            self._report(replace(next(self._settled()), complete=False))
            self._report_at = start + (time.monotonic() - start) / _REPORTING_SHARE

    def _run(self) -> None:
        children, ours = Children(), os.getpid()
        children.follow()
        loading.keep_offline(self._sandbox)
        trackers.keep_offline()
        self._context.on_no_gpu = partial(gpu.report_none, self._context, self._blocked)
        try:
            with self._profiler.sampling(), self._context.open():
                with self._context.untimed():
                    start, code = time.perf_counter(), self._prepared()
                if isinstance(self._code, Notebook):  # reading it has imported what runs it
                    self._ends.append(own_code.fixed_part("IPython's start", time.perf_counter() - start))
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
                self.error, self._context.stand_ins > 0, self._blocked.harmful(), self._context.sampled_loops
            )
        ):
            self.stop = Stop(reason, *place_of(self.error) or ())
        for trouble in children.troubles({} if self.stop else running):
            self._blocked.add(*trouble)
        self._blocked.close()
        self._context.root.own = max(self._context.root.own - self._sandbox.added_seconds(), 0)
        if self._sandbox.network == "loading" and self._sandbox.is_open and not self.stop:
            self._context.warn(loading.NEVER_ENDED)

    def works(self) -> Iterator[Steps]:
        """Run the code, and then give ever better Work. `stop` is set before the first."""
        self._run()
        self._ends += [own_code.start_and_exit()] if isinstance(self._code, Script) else []
        self.unseen_gate = gate_before_unseen_training(self._context)
        trackers.note_those_used(self._context)
        self._context.complete &= self.stop is None
        return self._settled()
