"""A parallel loop, whose tasks are followed into its threads and processes."""

import sys
from collections.abc import Callable, Iterator, Sized
from dataclasses import astuple, dataclass
from operator import getitem
from typing import Any

from fptc_tui import imports
from fptc_tui.instrument.counting import Count
from fptc_tui.instrument.events import LoopCall, LoopPlan, Task, label_of
from fptc_tui.instrument.hiding import UNSEEN, hidden
from fptc_tui.instrument.hooks import hook_classes
from fptc_tui.instrument.models import classes_in, is_model
from fptc_tui.instrument.registry import counter_of_task
from fptc_tui.instrument.stack import called_function
from fptc_tui.live.following.candidates import expected_parts
from fptc_tui.live.following.fits import Following, caption_of, parent_here
from fptc_tui.live.following.worker_reports import ReportReceiver
from fptc_tui.live.steps import Expected, Step
from fptc_tui.log import swallowing
from fptc_tui.tree import Kind

_BRIEF_SECONDS = 0.1
_IN_A_WORKER = "fptc_tui.live.following.workers", "ReportingTask"


@dataclass(frozen=True)
class TaskLabel:
    """A task, as its worker knows it too."""

    name: str
    caption: str
    users: bool  # it is the user's own code
    function: str = ""
    brief: bool = False  # too quick to be worth following inside
    kind: Kind = "task"
    is_candidate: bool = False

    def step(self) -> Step:
        reader = counter_of_task(self.function)
        step = Step(self.name, self.kind, caption=self.caption, reader=reader, is_users_task=self.users)
        step.sealed, step.is_candidate = bool(reader) or self.brief, self.is_candidate
        return step


class FollowedTask(Following):
    def __init__(self, parent: Step, label: TaskLabel) -> None:
        self._parent, self._label = parent, label

    def make(self) -> Step:
        return self._parent.begin(self._label.step())


class _TaskFunction:
    """Stands for a task's function. Only by being pickled does it learn that it goes to another process."""

    def __init__(self, function: Callable[..., Any], label: TaskLabel, loop: "_FollowedLoop") -> None:
        self._function, self._label, self._loop = function, label, loop

    @hidden
    def __call__(self, /, *arguments: Any, **keywords: Any) -> Any:
        with UNSEEN, FollowedTask(self._loop.step, self._label):
            return self._function(*arguments, **keywords)

    def __reduce__(self) -> Any:
        with swallowing("opening a socket for the workers' reports", OSError, RuntimeError):
            task = self._function, astuple(self._label), self._loop.receiver.address()
            return imports.make, (imports.own_imports.path, *_IN_A_WORKER, *task)
        self._loop.count_only()
        return getitem, ([self._function], 0)


class _FollowedLoop(Following):
    """A loop's step, which also takes the place of the loop's tasks."""

    step: Step

    def __init__(self, call: LoopCall) -> None:
        self._call, self._plan, self.ready = call, LoopPlan(), False
        self._is_whole = True  # its tasks are all that its step does

    def _expect(self) -> None:
        step = self.step
        plan = self._plan = self._call.plan(step.model)
        self._is_whole = not plan.search and (step.kind == "loop" or plan.tasks == "alike")
        if plan.search:
            step.expected = expected_parts(plan.search)
        elif plan.tasks == "members":
            step.expected = {name: Expected(shared=True) for name, _ in step.unnamed}
        elif plan.count and self._is_whole:
            step.expected = {"task": Expected(plan.count, 1.0, shared=True, kind="task")}

    def make(self) -> Step | None:
        (parent, place), call, made = parent_here(), self._call, None
        if not parent or call.is_lazy:
            return None
        if parent.is_fit and type(parent.model).__module__.startswith("sklearn."):
            if call.is_users or "Pipeline" in type(parent.model).__name__:
                return None
            self.step = parent
        elif call.is_users or call.trains:
            name = called_function() if parent.runs_users_code else call.caller
            made = self.step = parent.begin(
                Step(name, "loop", place=place, caption=caption_of(name, parent, place))
            )
        else:  # such as a forest's `predict`
            return None
        self.receiver, self._parent, self.ready = ReportReceiver(self.step), parent, True
        with swallowing("finding what a loop will run"):
            self._expect()
        return made

    def __exit__(self, kind: object, *details: object) -> None:
        if self.ready:
            with swallowing("closing the socket for the workers' reports"):
                self.receiver.close()
        super().__exit__(kind, *details)

    def count_only(self) -> None:
        total = self._plan.count if self._is_whole else None
        self.step.reader = lambda *_: Count(self._plan.unit, self._call.completed(), total)
        self.step.sealed = True

    def _label(self, number: int, task: Task) -> TaskLabel:
        (function, arguments, keywords), plan = task, self._plan
        name, caption = "task", str(Count(plan.unit, number, plan.count)) if plan.count != 1 else ""
        brief = self.step.last_seconds < _BRIEF_SECONDS and self._is_whole
        if plan.search and (candidate := self._call.candidate_of(task)):
            params, position, fold = candidate
            brief = self.step.last_seconds < _BRIEF_SECONDS and fold > 0  # a new candidate may be slow
            name = label_of(params)
            caption = f"{Count('candidate', position, len(plan.search.candidates))}, fold {fold + 1}"
        elif own := self.step.name_for(next(filter(is_model, (*arguments, *keywords.values())), None)):
            name = caption = own
        called = getattr(function, "__name__", "")
        return TaskLabel(name, caption, self._call.is_users, called, brief, is_candidate=bool(plan.search))

    def _followed(self, number: int, task: Task) -> Task:
        step, call = self.step, self._call
        if not number:
            step.workers = min(call.running_workers(), self._plan.count or sys.maxsize)
        if number < 2:
            for kind in set(classes_in([*task[1], *task[2].values()])):
                hook_classes([kind])
                self._parent.fitted[kind] += 1
        elif candidate := call.candidate_of(task):
            hook_classes(classes_in(candidate[0]))
        if not call.is_local() or (step.has_quick_parts and self._is_whole):
            self.count_only()
        return task if step.sealed else (_TaskFunction(task[0], self._label(number, task), self), *task[1:])

    @hidden
    def __iter__(self) -> Iterator[Task]:
        with UNSEEN:
            for number, task in enumerate(self._call.tasks):
                with swallowing("following a task"):
                    task = self._followed(number, task)
                yield task


class _SizedLoop(_FollowedLoop):
    """One whose tasks have a length, which joblib's own messages then give."""

    def __len__(self) -> int:
        return len(self._call.tasks)  # type: ignore[arg-type]


@hidden
def follow(call: LoopCall) -> Any:
    loop = (_SizedLoop if isinstance(call.tasks, Sized) else _FollowedLoop)(call)
    with loop:
        return call.run_tasks(loop) if loop.ready else call.run()
