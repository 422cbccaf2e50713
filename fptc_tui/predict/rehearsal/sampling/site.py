"""What the rewritten code of a loop calls."""

import datetime
import operator
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import repeat
from types import SimpleNamespace
from typing import Any, NamedTuple

from fptc_tui.instrument.hiding import hidden
from fptc_tui.predict.rehearsal.context import TraceContext
from fptc_tui.predict.rehearsal.sampling.branches import Branch
from fptc_tui.predict.rehearsal.sampling.closing import close
from fptc_tui.predict.rehearsal.sampling.facts import LoopFacts
from fptc_tui.predict.rehearsal.sampling.loop_run import LoopRun
from fptc_tui.predict.rehearsal.sampling.sources import ItemSource

_BRIEF_SECONDS = 0.005
_SLOW_SECONDS = 0.05  # of a step, beside which the start of a later epoch is nothing
_BRIEF_RUNS = 3  # in a row, after which a loop is looked at ever more seldom
_LONGEST_REST = 6  # 4 to this power, in runs
_IN_SECONDS = time.time, time.perf_counter, time.monotonic
_IN_NANOSECONDS = time.time_ns, time.perf_counter_ns, time.monotonic_ns
_running: list[LoopRun] = []


class _Pass(NamedTuple):
    """A run of an inner loop, which a skipped outer turn repeats."""

    source: ItemSource
    turns: int
    pace: float


class Site:
    """One loop of the source. `on` says whether the turn in hand really runs."""

    def __init__(self, facts: LoopFacts, outer: "Site | None") -> None:
        self._facts, self._outer = facts, outer
        self.on = self.is_whole = self._is_open = False
        self._run: LoopRun | None = None  # also None while a skipped outer turn steps through it
        self._brief_runs = self._rest = 0
        self._latest: _Pass | None = None
        self._done = 0

    def is_wanted(self) -> bool:
        """Say whether the rewritten loop runs, or the one that the user wrote."""
        if self._outer:
            return self._outer.on or self._latest is not None
        if self._rest:
            self._rest -= 1
            return False
        context = TraceContext.here()
        return context is not None and not self._is_open and context.scope.target is not None

    def _open(self, frame: Any) -> None:
        context = TraceContext.running
        assert context
        self._is_open, self._frame, self._done = True, frame, 0
        self.on, self.is_whole = not self._outer or self._outer.on, False
        if self.on:
            context.loop_lengths.append(None)
            run = self._run = LoopRun(self._facts, context, self, frame)
            is_slow = context.step_seconds > _SLOW_SECONDS
            run.is_warm = is_slow and any(each.facts.name == "epoch" and each.ran for each in _running[-1:])
            _running.append(run)

    def __enter__(self) -> None:
        self._open(sys._getframe(1))

    def __exit__(self, kind: type[BaseException] | None = None, *_: object) -> None:
        run, frame = self._run, self._frame
        self._run, self._frame, self._is_open = None, None, False
        if not run:
            return
        _running.pop()
        run.context.loop_lengths.pop()
        is_brief = time.perf_counter() - run.began < _BRIEF_SECONDS + run.setup_seconds
        if kind and issubclass(kind, Exception | KeyboardInterrupt) and kind is not StopIteration:
            run.end_by_error()
        close(run, _running[-1] if _running else None, frame)
        self._brief_runs = self._brief_runs + 1 if is_brief else 0
        self._rest = (
            4 ** min(self._brief_runs - _BRIEF_RUNS, _LONGEST_REST) if self._brief_runs > _BRIEF_RUNS else 0
        )
        if self._outer and run.source and (turns := run.ran + run.skipped):
            pace = (run.context.traced_seconds - run.clock_at_start) / turns
            self._latest = _Pass(run.source, run.source.total or round(turns), pace)

    def _stepped_through(self) -> Iterator[Any]:
        assert self._latest and TraceContext.running
        (source, turns, pace), context = self._latest, TraceContext.running
        for self._done, item in enumerate(source.again(turns), 1):
            context.traced_seconds += pace
            yield item

    def over(self, items: Any) -> Iterable[Any]:
        return self._run.turns(items) if self._run else self._stepped_through()

    def endless(self) -> Iterable[Any]:
        return self.over(repeat(None))

    def rest(self) -> Iterable[Any]:
        """Give the items that are left, if the loop has turned out to be too tight for us."""
        run = self._run
        return run.source.rest() if run and run.source and run.is_handed_over else ()

    @hidden
    def collect(self, comprehension: Callable[[Iterable[Any]], Any], items: Any) -> Any:
        @hidden
        def all_items() -> Iterator[Any]:
            yield from self.over(items)
            self.is_whole = True
            yield from self.rest()

        self._open(sys._getframe(1))
        try:
            return comprehension(all_items())
        finally:
            self.__exit__()

    def _outermost(self) -> LoopRun:
        run = self._outer._outermost() if self._outer else self._run
        assert run
        return run

    def branch(self, number: int) -> Branch:
        """Return a branch of the outermost loop that steps through this one, which sees all its hits."""
        run, facts = self._outermost(), self._facts.branches[number]
        if facts not in run.branches:
            run.branches[facts] = Branch(facts, run.context, self)
        return run.branches[facts]

    def pass_over(self) -> None:
        if self._run:
            self._run.share -= 1

    def reach_limit(self, is_time: bool, has_worked: bool, is_shared: bool = False) -> None:
        """Have the statements that end the loop really run. A shared limit cuts the outer turn short too."""
        if run := self._run:
            run.share -= not has_worked
            run.count_turn()
            run.timer.end()
            run.ended_by_time |= is_time
        if is_shared and self._outer and (outer := self._outer._run):
            outer.ended_by_time |= is_time
            if run and run.source and run.source.total:
                outer.share = min((run.ran + run.skipped) / run.source.total, 1)
            elif self._latest and not run:
                outer.share = self._done / self._latest.turns
        if run or self._outer:
            self.on = True
            owner = run or self._outermost()
            owner.context.redirect(owner.once)

    def may_end(self, has_worked: bool = True) -> bool:
        """Say whether the loop may end by its results. After skipped turns they are not the real ones."""
        if (run := self._run) and run.is_rough and run.has_limit:
            return False
        if not has_worked:
            self.pass_over()
        return True

    def keep(self, number: int, container: Any, value: Any) -> Any:
        if run := self._run:
            run.results.keep(number, container, value, run.size)
        return value

    def has(self, number: int) -> bool:
        return self._run is not None and self._run.results.has(number)

    def kept(self, number: int) -> Any:
        assert self._run
        return self._run.results.kept(number, self._run.size)

    @staticmethod
    @hidden
    def read_clock(clock: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Any:
        """Call what looks like a clock, and move its reading to the virtual time if it is one."""
        now, context = clock(*arguments, **keywords), TraceContext.running
        if not context:
            return now
        if clock in _IN_SECONDS:
            return now + context.lead()
        if clock in _IN_NANOSECONDS:
            return now + round(1e9 * context.lead())
        is_date = isinstance(now, datetime.datetime) and isinstance(getattr(clock, "__self__", None), type)
        return now + datetime.timedelta(seconds=context.lead()) if is_date else now


class _Sites(list[Any]):
    def __reduce__(self) -> Any:
        """Leave only loops and gates that run as written, in a function that goes to another process."""
        return defaultdict, (
            partial(SimpleNamespace, is_wanted=bool, read_clock=operator.call, compare=operator.call),
        )


SITES = _Sites([Site(LoopFacts("", ("", 0)), None)])  # the first is for reading the clock


def register(facts: LoopFacts) -> int:
    outer = (
        next(
            (each for each in reversed(SITES) if isinstance(each, Site) and each._facts is facts.outer), None
        )
        if facts.outer
        else None
    )
    SITES.append(Site(facts, outer))
    return len(SITES) - 1
