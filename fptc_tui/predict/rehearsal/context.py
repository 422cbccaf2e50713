"""A rehearsal under way: its clock, its trace, and where in the user's code it is."""

import math
import os
import sys
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

from fptc_tui.analysis.tuning import Verdicts
from fptc_tui.instrument.events import GpuQuery
from fptc_tui.instrument.iteration import Device
from fptc_tui.instrument.registry import started_device
from fptc_tui.instrument.stack import places_of
from fptc_tui.measure.memory import ChildrenMeter
from fptc_tui.predict.core.machine import Machine
from fptc_tui.predict.options import effort_factor
from fptc_tui.predict.rehearsal.held_models import HeldModels
from fptc_tui.predict.rehearsal.leaves.marks import Marks
from fptc_tui.predict.rehearsal.scores.gates import GateFacts
from fptc_tui.predict.rehearsal.trace import Block, Fit, Item, Timed
from fptc_tui.tree import Place
from fptc_tui.warning import CodedWarning

if TYPE_CHECKING:
    from fptc_tui.predict.rehearsal.leaf_settings import LeafSettings

_RUNNING_SHARE = 0.015  # of the work, that optional repeats may take
_RUNNING_FLOOR = 0.4
_MEASURING_REST = 30
_IN_A_THREAD = CodedWarning(
    "fit-in-thread", "Fits in the code's own threads ran for real. Use joblib to have them rehearsed."
)


class OutOfTime(BaseException):
    """Ends code at the time limit. No `except Exception` of the user's may swallow it.

    With a reason, it ends code that would never reach its end or cannot be priced.
    """


class TooLong(BaseException):
    """Ends a fit that was only tried."""


class Counts(NamedTuple):
    trainings: int
    steps: int
    predictions: int
    cuts: int


@dataclass
class Scope:
    """An open block."""

    block: Block
    site: Hashable = None
    model: Any = None  # the composite whose method it is
    threads: int = 1  # that are left to each leaf in it
    rival: bool = False  # it is one candidate or trial among others
    ensemble: bool = False  # it fits a composite's members, which are no rivals
    is_real_fit: bool = False
    is_explaining: bool = False
    verdicts: Verdicts | None = None  # of the pruner, if it is a study's trial
    loops: int = 0  # parallel ones, so far
    step_names: dict[Any, list[tuple[str, Any]]] | None = None
    target: Block | None = (
        None  # that takes what runs: its block, or a part of a loop. None in a skipped turn
    )


@dataclass
class TraceContext:
    machine: Machine
    until: float = math.inf  # on `time.monotonic`
    asked: Any = None  # the one composite that is being estimated, which can start again on fewer rows
    on_progress: Callable[[], object] = lambda: None
    on_no_gpu: Callable[[GpuQuery], object] = lambda _: None
    whole_seconds: float = 0.0  # that the code's training may simply run for, before any of it is cut short
    effort: float | None = None
    attempt_until: float = math.inf  # of the fit that is being tried, on `time.monotonic`
    scores_poorly: bool = False  # gates take the side of a poor model
    looks_at_rounds: bool = False  # the code reads its models' members or curves
    gates: dict[GateFacts, float] = field(
        default_factory=dict
    )  # that have decided, and the virtual time then
    stand_ins: int = 0
    marks: Marks = field(default_factory=Marks)
    # The profiler's seconds, by the line and by whether more data would leave them as they are.
    samples: "defaultdict[tuple[Place, bool], float]" = field(default_factory=lambda: defaultdict(float))
    root: Block = field(default_factory=Block)
    warnings: dict[str, None] = field(default_factory=dict)
    complete: bool = True
    failures: int = 0  # of leaves' fits
    workers_started: bool = False
    ran_in_turn: bool = False  # tasks that would really run side by side
    shortened: tuple[int, float] | None = None  # the latest early-stopping booster's rounds: run, and meant
    # The rounds at which boosters have really stopped early, by their line.
    real_stops: "defaultdict[Place | None, list[int]]" = field(default_factory=lambda: defaultdict(list))
    lines_run: set[Place] = field(default_factory=set)
    composite_classes: dict[type, bool] = field(default_factory=dict)  # as a small fit has shown
    conventional_classes: set[type] = field(default_factory=set)
    call_seconds: dict[object, float] = field(default_factory=dict)  # of real models' predictions of one row
    late_imports: Block = field(default_factory=Block)  # inside loops and tasks, which are counted only once
    transformer_plans: dict[object, Any] = field(default_factory=dict)
    traced_seconds: float = 0.0  # roughly; this is the virtual clock
    branch_seconds: float = 0.0  # the part of that in loops' branches, which are counted apart
    trainings: int = 0  # fits and steps so far
    steps: int = 0  # backward passes so far
    step_seconds: float = 0.0  # of the latest turn that took training steps, with no loop inside
    predictions: int = 0
    cuts: int = 0  # loops so far, of which turns were skipped
    loop_lengths: list[int | None] = field(default_factory=list)  # of those that are running
    sampled_loops: list[Place] = field(default_factory=list)
    doubt_if_training_follows: tuple[str, float] | None = None  # a warning and a spread
    advice: dict[Place | None, str] = field(default_factory=dict)  # warnings, of which a line has only one
    device: Device | None = None
    children: ChildrenMeter = field(default_factory=lambda: ChildrenMeter(_MEASURING_REST))
    running: ClassVar["TraceContext | None"] = None
    adapter_faults: ClassVar[list[str]] = []  # of the libraries that this process has imported

    def __post_init__(self) -> None:
        self.held_models, self._is_abridged, self._left_out = HeldModels(), False, 0.0
        self.scopes = [Scope(self.root, threads=self.machine.cores, target=self.root)]
        self.thread, self.is_paused = threading.get_ident(), False
        self._start = self._mark = time.perf_counter()

    @cached_property
    def settings(self) -> "LeafSettings":
        from fptc_tui.predict.rehearsal.leaf_settings import LeafSettings  # which needs scikit-learn

        return LeafSettings(self.machine)

    @property
    def has_leaves(self) -> bool:
        return "settings" in vars(self)

    @classmethod
    def here(cls) -> "TraceContext | None":
        """Return it, or None in code that runs for real: ours, a leaf's own, and other threads'."""
        context = cls.running
        return (
            context if context and not context.is_paused and context.thread == threading.get_ident() else None
        )

    @classmethod
    def note_real_fit(cls) -> None:
        if (context := cls.running) and not context.is_paused:
            context.warn(_IN_A_THREAD)

    @contextmanager
    def open(self) -> Iterator[None]:
        self._start = self._mark = time.perf_counter()
        TraceContext.running = self
        try:
            yield
        finally:
            TraceContext.running = None
            self.lap()

    @property
    def scope(self) -> Scope:
        return self.scopes[-1]

    def warn(self, warning: str) -> None:
        self.warnings[warning] = None

    def lap(self) -> None:
        """Add the time since the last lap to the own code of the block that takes it."""
        now = time.perf_counter()
        if target := self.scopes[-1].target:
            target.own += now - self._mark
            self.traced_seconds += now - self._mark
        self._mark = now

    def redirect(self, target: Block | None) -> Block | None:
        """Have another block take what runs in this scope, and return the one that did."""
        self.lap()
        scope = self.scopes[-1]
        before, scope.target = scope.target, target
        return before

    @contextmanager
    def redirected(self, target: Block | None) -> Iterator[None]:
        outer = self.redirect(target)
        try:
            yield
        finally:
            self.redirect(outer)

    def lead(self) -> float:
        """Return how far the virtual clock is ahead of the real one."""
        return self.traced_seconds - (self._mark - self._start)

    def wait_for_device(self) -> None:
        if device := self.device or started_device():
            self.device = device
            device.wait()

    def counts(self) -> Counts:
        return Counts(self.trainings, self.steps, self.predictions, self.cuts)

    def outer_turns(self) -> int:
        """Guess how often the innermost running loop is going to run."""
        return math.prod(each or 2 for each in self.loop_lengths[:-1])

    def note_training(self) -> None:
        self.trainings += 1
        if self.doubt_if_training_follows:
            (warning, spread), self.doubt_if_training_follows = self.doubt_if_training_follows, None
            self.root.spread = max(self.root.spread, spread)
            self.warn(warning)

    def fixed_share(self, place: Place) -> float:
        fixed, growing = (self.samples.get((place, is_fixed), 0.0) for is_fixed in (True, False))
        return fixed / (fixed + growing or 1)

    def note_gate(self, gate: GateFacts) -> None:
        self.lap()
        self.gates.setdefault(gate, self.traced_seconds)

    def rounds_meant(self, count: int) -> int | None:
        """Return the real count of rounds, if the code took this one from a booster that we cut short."""
        if self.shortened and count <= 1.3 * self.shortened[0] + 1 < self.shortened[1]:
            return round(self.shortened[1])
        return None

    @property
    def is_whole(self) -> bool:
        """Whether all of the code has really run so far, so that its scores are the real ones."""
        return not self._is_abridged

    @property
    def is_simply_run(self) -> bool:
        """Whether it is whole by design, and not only for having met nothing to stand in for."""
        return self.is_whole and self.whole_seconds > 0

    def may_run(self, seconds: float) -> bool:
        """Say whether the code is still short enough to be simply run, with this much more."""
        return self.is_whole and self.spent() + seconds < self.whole_seconds

    def abridge(self) -> None:
        """Note that something was stood in for, skipped or counted."""
        if self.is_whole and self.whole_seconds:
            self._left_out += self.spent()  # what has really run needs no probe
        self._is_abridged = True

    def spent(self) -> float:
        """Return the seconds of rehearsing, beyond what the code does before and between its fits."""
        return self._mark - self._start - self.root.own - self.late_imports.own - self._left_out

    @property
    def effort_factor(self) -> float:
        """How many times as much as usual each kind of sample may take."""
        return effort_factor(self.effort)

    def can_afford_more(self) -> bool:
        return self.spent() < max(_RUNNING_FLOOR, self.effort_factor * _RUNNING_SHARE * self.traced_seconds)

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Neither intercept nor time what runs inside."""
        if time.monotonic() > self.until:
            raise OutOfTime
        self.lap()
        self.is_paused = True
        try:
            yield
            self.on_progress()
        finally:
            self.is_paused, self._mark = False, time.perf_counter()

    @contextmanager
    def untimed(self) -> Iterator[None]:
        """Run something of ours that is no part of rehearsing, such as an import."""
        start = time.perf_counter()
        with self.paused():
            yield
        self._left_out += self._mark - start

    @contextmanager
    def inside(self, block: Block, **facts: Any) -> Iterator[Block]:
        self.lap()
        (self.scope.target or self.scope.block).items[block] += 1
        self.scopes.append(replace(Scope(block, threads=self.scope.threads, target=block), **facts))
        try:
            yield block
        finally:
            self.lap()
            self.scopes.pop()

    def places(self) -> tuple[Place, ...]:
        self.lines_run.update(found := places_of(sys._getframe()))
        return found

    def place(self) -> Place | None:
        return next(iter(self.places()), None)

    def add(self, item: Item, rough: float | None = None) -> None:
        (self.scope.target or self.scope.block).items[item] += 1
        if rough is not None:
            self.traced_seconds += rough
        elif isinstance(item, Fit | Timed):
            self.traced_seconds += item.work.seconds if isinstance(item, Timed) else item.setting.rough


def _leave_in_child() -> None:
    """Stop tracing in a forked child, whose trace would be lost."""
    # Its fits run for real, and are timed here.
    TraceContext.running = None


os.register_at_fork(after_in_child=_leave_in_child)
