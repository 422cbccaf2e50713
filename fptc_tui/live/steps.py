"""The tree of calls that a job is in. The user's threads grow it, and ours only reads it."""

import math
import os
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from fptc_tui.instrument.counting import CounterReader
from fptc_tui.instrument.stack import frame_of, places_of
from fptc_tui.live.eta import Eta
from fptc_tui.live.rounds import Rounds
from fptc_tui.log import swallowing
from fptc_tui.tree import Kind, Node, Place, line_name

READING_SECONDS = 0.1
_QUICK_SECONDS = 0.003
_QUICK_RUNS = 40


@dataclass(frozen=True)
class Expected:
    """A part that a step is known to hold, such as a search's candidate."""

    count: int = 1
    weight: float | None = None  # of one run, against its siblings', where they are alike
    features: dict[str, float] = field(default_factory=dict)  # that it may share with them
    shared: bool = False  # the step's workers take its runs in turn
    kind: Kind = "fit"
    adaptive: bool = False  # a sampler picks its later runs by the scores of the first


@dataclass(frozen=True)
class TaskStatus:
    """A worker process's word on its task."""

    at: float
    left: Eta | None
    current: str


@dataclass(eq=False)
class Step:
    """One run of a node that has begun and not ended. It then goes into its parent's `ended`."""

    name: str
    kind: Kind
    parent: "Step | None" = None
    place: Place | None = None
    caption: str = ""
    model: Any = None
    reader: CounterReader | None = None
    is_users_task: bool = False
    is_candidate: bool = False  # its name is its parameters
    sealed: bool = False  # what it calls is not followed
    began: float = field(default_factory=time.monotonic)
    thread: int = field(default_factory=threading.get_ident)
    workers: int = 1  # how many of its tasks run at once
    time_limit: float | None = None
    expected: dict[str, Expected] = field(default_factory=dict)  # all its parts, or none
    unnamed: list[tuple[str, type]] = field(default_factory=list)  # what it calls the parts yet to begin
    fitted: dict[type, int] = field(default_factory=lambda: defaultdict(int))
    given_more: int = 0  # how many of its fits were given more than X and y
    open: "list[Step]" = field(default_factory=list)
    first_part_at: float | None = None
    last_part_at: float | None = None
    last_seconds: float = math.inf  # of the part that ended last
    status: TaskStatus | None = None
    recorder: Callable[..., Callable[[float], None] | None] | None = None  # of the fits that it calls
    monitor: Any = None  # of the job, at its root
    loops: Any = None  # the follower of the job's loops, at its root
    rounds: Rounds = field(default_factory=Rounds)
    ended: Node = field(default_factory=lambda: Node(""))  # its parts that have

    def begin(self, part: "Step") -> "Step":
        part.parent = self
        self.open.append(part)
        self.first_part_at = self.first_part_at or part.began
        return part

    def end(self, now: float) -> None:
        parent = self.parent
        assert parent
        seconds = (now - self.began) / (parent.workers if self.is_task else 1)
        node = Node.at((self.name, self.place), self.kind, seconds, 1)
        node.runs, node.parts = [seconds], self.ended.parts
        parent.ended.add(node)
        parent.ended.seconds += seconds
        parent.ended.count += 1
        parent.open.remove(self)
        parent.last_part_at, parent.last_seconds = now, now - self.began

    @property
    def is_task(self) -> bool:
        return self.kind in ("task", "trial")

    @property
    def is_fit(self) -> bool:
        return self.kind in ("fit", "refit")

    @property
    def is_one_call(self) -> bool:
        """Whether it does little but make one call, as a tracked block or a library's task does."""
        return self.kind == "block" or (self.is_task and not self.is_users_task)

    @property
    def expects_refit(self) -> bool:
        return bool(self.expected) and next(reversed(self.expected.values())).kind == "refit"

    @property
    def runs_users_code(self) -> bool:
        return self.kind in ("script", "block", "turn") or self.is_users_task

    @property
    def has_quick_parts(self) -> bool:
        """Whether its parts are so quick that following more would cost more than it tells."""
        count = self.ended.count
        return count >= _QUICK_RUNS and self.ended.seconds * self.workers < _QUICK_SECONDS * count

    def name_for(self, model: Any) -> str | None:
        for i, (name, kind) in enumerate(self.unnamed):
            if kind is type(model):
                del self.unnamed[i]
                return name
        return None

    def walk(self) -> "Iterator[Step]":
        yield self
        for part in list(self.open):
            yield from part.walk()

    def read_counters(self) -> None:
        for step in self.walk():
            if step.reader:
                with swallowing(f"reading the counter of {step.name}, whose loop may not have begun"):
                    now, frame = time.monotonic(), frame_of(step.thread)
                    step.rounds.see(step.reader(frame, step.model, now - step.began), now)
        if self.loops:
            with swallowing("reading the loops that are running"):
                self.loops.look()

    def current(self) -> list[str]:
        """List what is running, down the parts that began first."""
        if self.status:
            inner = [self.status.current]
        elif parts := self.open[:1]:
            inner = parts[0].current()
        elif self.kind == "script" and (places := places_of(frame_of(self.thread))):
            inner = [line_name(places[0])]
        else:
            inner = [str(self.rounds.count or "")]
        loops = self.loops.caption() if self.loops and not self.loops.step else ""
        return list(filter(None, [self.caption, loops, *inner]))


class _Cursor(threading.local):
    step: Step | None = None


cursor = _Cursor()
roots: list[Step] = []  # of this process's jobs


def _leave_in_child() -> None:
    cursor.step = None
    roots.clear()


os.register_at_fork(after_in_child=_leave_in_child)
