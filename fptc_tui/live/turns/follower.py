"""The loops that a job's main thread is in, read again and again from its frames."""

import ast
import threading
import time
from collections import ChainMap
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from types import CodeType, FrameType
from typing import Any

from fptc_tui.instrument.counting import Count
from fptc_tui.instrument.registry import open_bars
from fptc_tui.instrument.stack import frame_of, is_users
from fptc_tui.instrument.variables import variables_of
from fptc_tui.live.eta import Eta
from fptc_tui.live.forecast.time_left import left_of
from fptc_tui.live.forecast.turn_pace import TurnPace
from fptc_tui.live.steps import Step
from fptc_tui.live.turns import later
from fptc_tui.live.turns.position import Position, against
from fptc_tui.live.turns.source import Limit, SourceLoop, Surroundings, has_loops, starts_a_loop, surroundings
from fptc_tui.tree import Node, line_name

_Frames = list[tuple[list[FrameType], Surroundings]]
_COMPREHENSIONS = "<listcomp>", "<dictcomp>", "<setcomp>", "<genexpr>"
_WAITING_SECONDS = 0.05  # of the user's thread, for ours
_MOST_SHOWN = 3
_FEW_TURNS = 10  # an inner loop with no name and no more is not shown


@dataclass(eq=False)
class _Level:
    """One run of a loop."""

    loop: SourceLoop
    position: Position
    count: Count | None = None
    limits: dict[Limit, TurnPace] = field(default_factory=dict)


def _chained(counts: list[Count]) -> Count | None:
    return replace(counts[0], inner=_chained(counts[1:])) if counts else None


class LoopFollower:
    """Makes the outermost loop a step of the job, and keeps the pace of those inside it."""

    def __init__(
        self, root: Step, outline: Node | None = None, block: tuple[CodeType, int] | None = None
    ) -> None:
        """`block` has the code and the line of a `with`, outside which loops do not count."""
        self._root, self.outline, self._block = root, outline, block
        self._levels: list[_Level] = []
        self._pace, self._lock = TurnPace(), threading.Lock()
        self._later: list[later.Stage] | None = None  # None if the loop in hand says nothing of the whole
        self.count: Count | None = None
        self._shown: list[Count] = []
        self._call: Step | None = None  # a search or a study, with loops of training inside it
        self._is_called_back = False
        self.step: Step | None = None

    def _frames(self, frame: FrameType | None) -> _Frames:
        """List the user's frames from the outermost, each with those of its comprehensions."""
        found: _Frames = []
        inner: list[FrameType] = []
        while frame:
            code = frame.f_code
            is_first = self._block is not None and code is self._block[0]
            if is_first or is_users(code.co_filename):
                inner.append(frame)
                if code.co_name not in _COMPREHENSIONS:
                    block = self._block[1] if self._block and is_first else 0
                    found.append((inner, surroundings(inner, block)))
                    inner = []
            elif loop := next((around.loops[0] for _, around in found[::-1] if around.loops), None):
                # A library that has loops of its own may be calling this one again and again.
                is_library = "-packages/" in code.co_filename
                if is_library and has_loops(code) and not (self.outline and self._is_planned(loop)):
                    found, self._is_called_back = [], True
            frame = None if is_first else frame.f_back
        return found[::-1]

    def _read(self, level: _Level, variables: Mapping[str, Any], now: float) -> bool:
        """Update a level, and say whether it is in another turn than before."""
        before, found = level.count, level.position.read(variables)
        level.count = Count(level.loop.unit, *found, level.loop.may_stop) if found else None
        for limit in level.loop.limits:
            if (values := against(limit, variables)) and (
                limit.is_time or not isinstance(level.loop.node, ast.While)
            ):
                level.limits.setdefault(limit, TurnPace()).see(Count("step", *values), now)  # type: ignore[arg-type]
        return bool(before and level.count and before.done != level.count.done)

    def _with_bars(self, levels: list[_Level]) -> list[Count | None]:
        """Let progress bars stand for the loops that have no total, and for those of libraries."""
        counts = [each.count for each in levels]
        totals = [each.total for each in counts if each]
        in_fit = any(each.kind != "turn" for each in self._root.walk() if each is not self._root)
        bars = [each for each in open_bars() if each.total not in totals and not in_fit]
        for index, (level, count) in enumerate(zip(levels, counts, strict=True)):
            if bars and not (count and count.total) and not level.limits:
                unit = bars[0].unit if level.loop.unit == "turn" else level.loop.unit
                counts[index] = replace(bars.pop(0), unit=unit, may_stop=level.loop.may_stop)
        return [*counts, *bars[:1]] if not levels else counts

    def _is_planned(self, loop: SourceLoop) -> bool:
        if not self.outline:
            return True
        alike = (each.place for each in self.outline.parts if each.kind == "turn" and each.name == loop.unit)
        return any(place == loop.place or (place and not starts_a_loop(place)) for place in alike)

    def _begin(self, levels: list[_Level], now: float) -> None:
        """End the step of the outermost loop so far, and begin one for that which is running."""
        if self.step:
            self.step.end(now)
        self.step, self._pace = None, TurnPace()
        if levels and self._is_planned(loop := levels[0].loop) and not self._root.open:
            self.step = self._root.begin(
                Step(loop.unit, "turn", place=loop.place, began=now, thread=self._root.thread)
            )

    def _what_follows(self, frames: _Frames, count: Count) -> list[later.Stage] | None:
        stages: list[later.Stage] = []
        for own, around in frames:
            variables = variables_of(own[-1])
            stages += later.stages(around.later, variables, count)
            if around.loops:
                control = around.loops[0].control
                works = later.trains(around.loops[0].node, variables) or (
                    control and control.only_updates_state()
                )
                return stages if works or not stages else None
        return stages

    def _levels_in(self, frames: _Frames, now: float) -> list[_Level]:
        """Read each loop. One keeps its level while the loops around it stay in their turns."""
        levels, is_same = list[_Level](), True
        for own, around in frames:
            variables: Mapping[str, Any] = ChainMap(*map(variables_of, own if around.loops else ()))
            for loop in around.loops:
                known = self._levels[len(levels) : len(levels) + 1]
                is_same = is_same and bool(known) and known[0].loop is loop
                levels.append(known[0] if is_same else _Level(loop, Position(loop)))
                is_same &= not self._read(levels[-1], variables, now)
        return levels

    def _show(self, counts: list[Count | None]) -> None:
        known = [each for each in counts if each and (each.total or each.done)]
        telling = (each for each in known[1:] if each.unit != "turn" or (each.total or 0) > _FEW_TURNS)
        self._shown = [*known[:1], *telling]
        if self.step and self.step.place:
            self.step.caption = f"{line_name(self.step.place)} {self.caption() or self.step.name}"

    def _look(self, frame: FrameType | None) -> None:
        now, frames = time.monotonic(), self._frames(frame)
        levels = self._levels_in(frames, now)
        counts = self._with_bars(levels)
        has_restarted = counts and counts[0] and self.count and counts[0].done < self.count.done
        if levels[:1] != self._levels[:1] or has_restarted:
            self._begin(levels, now)
            self._later = None
        self._levels, framework = levels, self._framework()
        nested = filter(None, (*counts, framework, framework and framework.inner))
        before, self.count = self.count, _chained(list(nested))
        is_new, is_in_loop = bool(self.count and not before), bool(self.count or levels)
        if self.count and (not counts or counts[0]):
            self._pace.see(self.count, now)
        if not is_in_loop:
            self._pace = TurnPace()
            if self._call not in self._root.open and self._has_loops_inside():
                self._call, is_new = self._root.open[0], True
        if (is_new or self._later is None) and (is_in_loop or self._call in self._root.open):
            self._later = self._what_follows(frames, self.count or Count("", 0, None))
        self._show(counts)

    def _framework(self) -> Count | None:
        """Return the count of a framework's training that the user's own code has called."""
        counts = (each.rounds.count for each in (self.step or self._root).open[:1])
        return next((each for each in counts if each and each.inner), None)

    def _has_loops_inside(self) -> bool:
        has_nets = any(each.rounds.count and each.rounds.count.inner for each in self._root.walk())
        return bool(self._root.open) and (has_nets or self._is_called_back)

    def caption(self) -> str:
        return ", ".join(map(str, self._shown[:_MOST_SHOWN]))

    def look(self) -> None:
        """Read the loops. Their own thread does so too before a fit, so that the fit has its parent."""
        if self._lock.acquire(timeout=_WAITING_SECONDS):
            try:
                self._look(frame_of(self._root.thread))
            finally:
                self._lock.release()

    def step_around(self, frame: FrameType) -> Step | None:
        """Return the step of the loop that a call in the job's own thread lies in."""
        loops = (loop for _, around in self._frames(frame) for loop in around.loops)
        if [next(loops, None)] != [each.loop for each in self._levels[:1]] + [None] * (not self._levels):
            self.look()
        return self.step

    def close(self) -> None:
        if self._lock.acquire(timeout=_WAITING_SECONDS):  # and kept, so that no loop begins after the end
            self._begin([], time.monotonic())

    def _by_limits(self, now: float) -> Iterator[Eta]:
        for index, level in enumerate(self._levels):
            for limit, pace in list(level.limits.items()):
                # A limit inside another loop ends only its own, unless its counter runs on through the turns.
                if (not index or (pace.count and self._is_shared(limit))) and (left := pace.left(None, now)):
                    yield (
                        Eta(left.seconds, 0.98 * left.seconds, 1.02 * left.seconds + 1, True)
                        if limit.is_time
                        else left
                    )

    def _is_shared(self, limit: Limit) -> bool:
        return ast.dump(limit.end) in (ast.dump(each.end) for each in self._levels[0].loop.limits)

    def left(self, by_prior: Eta | None, outline: Node | None, now: float) -> Eta | None:
        """Return the time left of the outermost loop."""
        by_limits = list(self._by_limits(now))
        by_turns = self._pace.with_prior(by_prior, outline, now)
        found = [
            *by_limits,
            *filter(None, [by_turns if self._pace.left(outline, now) or not by_limits else None]),
        ]
        return min(found, key=lambda each: each.seconds, default=None)

    def left_of_job(self, now: float) -> Eta | None:
        """Return the time left of the whole job, by the loop in hand and by what follows it in the source."""
        if self._call and self._call in self._root.open and self._later is not None:
            left = left_of(self._call, None, None, now)
            return left and later.with_later(left, now - self._call.began + left.seconds, self._later)
        if self._later is None or not (left := self.left(None, None, now)):
            return None
        return later.with_later(left, self._pace.whole(None, now) or left.seconds, self._later)
