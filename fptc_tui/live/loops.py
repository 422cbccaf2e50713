"""joblib's `Parallel`, whose tasks are followed into its threads and processes."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sized
from contextlib import suppress
from dataclasses import astuple, dataclass
from operator import getitem
from types import FrameType
from typing import Any, Literal

from fptc_tui import imports
from fptc_tui.live.counters import READERS
from fptc_tui.live.expecting import search_parts, task_count
from fptc_tui.live.fits import Following, caption_of, parent_here
from fptc_tui.live.held import classes_in, is_model
from fptc_tui.live.hiding import UNSEEN, hidden
from fptc_tui.live.listening import Listener
from fptc_tui.live.rounds import Count
from fptc_tui.live.steps import Expected, Step
from fptc_tui.predict.rehearsal.places import called_function, is_users

Task = tuple[Callable[..., Any], tuple[Any, ...], dict[str, Any]]
_BRIEF_SECONDS = 0.1
_PLUMBING = "fptc_tui.live.", "sklearn.utils.parallel"
_TRAINING = "sklearn.model_selection.", "sklearn.inspection."
_LOCAL_BACKENDS = "LokyBackend", "MultiprocessingBackend", "ThreadingBackend", "SequentialBackend"
# Their one loop is all of their fit.
_ALIKE_TASKS = "OneVs", "OutputCode", "MultiOutput", "Bagging", "CalibratedClassifierCV"
_NAMED_TASKS = "Voting", "FeatureUnion", "ColumnTransformer"


def _caller() -> FrameType:
    frame = sys._getframe()
    while frame.f_back and frame.f_globals.get("__name__", "").startswith(_PLUMBING):
        frame = frame.f_back
    return frame


@dataclass(frozen=True)
class About:
    """A task, as its worker knows it too."""

    name: str
    caption: str
    function: str
    users: bool
    brief: bool = False  # too quick to be worth following inside

    def step(self) -> Step:
        reader = READERS.get(self.function)
        kind: Literal["code", "task"] = "code" if self.users else "task"
        return Step(self.name, kind, caption=self.caption, reader=reader, sealed=bool(reader) or self.brief)


class Running(Following):
    def __init__(self, parent: Step, about: About) -> None:
        self._parent, self._about = parent, about

    def make(self) -> Step:
        return self._parent.begin(self._about.step())


class _Followed:
    """A task's function. Only by being pickled does it learn that it goes to another process."""

    def __init__(self, function: Callable[..., Any], about: About, loop: "_Loop") -> None:
        self._function, self._about, self._loop = function, about, loop

    @hidden
    def __call__(self, /, *arguments: Any, **keywords: Any) -> Any:
        with UNSEEN, Running(self._loop.step, self._about):
            return self._function(*arguments, **keywords)

    def __reduce__(self) -> Any:
        with suppress(OSError, RuntimeError):  # no socket or no thread to be had
            task = self._function, astuple(self._about), self._loop.listener.address()
            return imports.make, (imports.own_imports.path, "fptc_tui.live.workers", "Reporting", *task)
        self._loop.count_only()
        return getitem, ([self._function], 0)


class _Loop(Following):
    step: Step

    def __init__(self, parallel: Any, tasks: Iterable[Task]) -> None:
        self._parallel, self._tasks = parallel, tasks
        self._candidates: list[str] = []
        self._count: int | None = None
        self.ready, self._unit = False, "task"
        self._whole = True  # its tasks are all that its step does

    def _expect(self, caller: FrameType) -> None:
        step = self.step
        if caller.f_code.co_name == "evaluate_candidates":
            self._candidates, step.expected = search_parts(caller)
            self._whole = False
            return
        self._count = count = task_count(caller, self._tasks)
        self._unit = "fold" if caller.f_code.co_name.startswith("cross_val") else "task"
        kinds = [base.__name__ for base in type(step.model).__mro__]
        self._whole = step.kind == "loop" or any(name.startswith(_ALIKE_TASKS) for name in kinds)
        if any(name.startswith(_NAMED_TASKS) for name in kinds):
            step.expected = {name: Expected(shared=True) for name, _ in step.unnamed}
        elif count and self._whole:
            step.expected = {"task": Expected(count, 1.0, shared=True)}

    def make(self) -> Step | None:
        (parent, place), caller, made = parent_here(), _caller(), None
        if not parent or self._parallel.return_generator:
            return None
        self._users = is_users(caller.f_code.co_filename)
        if parent.kind == "fit" and type(parent.model).__module__.startswith("sklearn."):
            if self._users or "Pipeline" in type(parent.model).__name__:
                return None
            self.step = parent
        elif self._users or caller.f_globals["__name__"].startswith(_TRAINING):
            name = called_function() if parent.runs_users_code else caller.f_code.co_name
            made = Step(name, "loop", place=place, caption=caption_of(name, parent, place))
            self.step = parent.begin(made)
        else:  # such as a forest's `predict`
            return None
        self.listener, self._parent, self.ready = Listener(self.step), parent, True
        with suppress(Exception):  # the library's names have changed, so its tasks come unannounced
            self._expect(caller)
        return made

    def __exit__(self, kind: object, *details: object) -> None:
        if self.ready:
            with suppress(Exception):
                self.listener.close()
        super().__exit__(kind, *details)

    def count_only(self) -> None:
        total = self._count if self._whole else None
        self.step.reader = lambda *_: Count(self._unit, self._parallel.n_completed_tasks, total)
        self.step.sealed = True

    def _about(self, number: int, task: Task) -> About:
        function, arguments, keywords = task
        name, caption = "task", str(Count(self._unit, number, self._count)) if self._count != 1 else ""
        brief = self.step.last_seconds < _BRIEF_SECONDS and self._whole
        if self._candidates:
            (candidate, count), (fold, _) = keywords["candidate_progress"], keywords["split_progress"]
            brief = self.step.last_seconds < _BRIEF_SECONDS and fold > 0  # a new candidate may be slow
            name, caption = (
                self._candidates[candidate],
                f"{Count('candidate', candidate, count)}, fold {fold + 1}",
            )
        elif own := self.step.name_for(next(filter(is_model, (*arguments, *keywords.values())), None)):
            name = caption = own
        return About(name, caption, getattr(function, "__name__", ""), self._users, brief)

    def _followed(self, number: int, task: Task) -> Task:
        from fptc_tui.live.hooks import hook_classes

        step, parallel = self.step, self._parallel
        if not number:
            step.lanes = min(getattr(parallel, "_cached_effective_n_jobs", 1), self._count or sys.maxsize)
        if number < 2:
            for kind in set(classes_in([*task[1], *task[2].values()])):
                hook_classes([kind])
                self._parent.fitted[kind] += 1
        elif self._candidates:
            hook_classes(classes_in(task[2]["parameters"]))
        if type(parallel._backend).__name__ not in _LOCAL_BACKENDS or (step.has_quick_parts and self._whole):
            self.count_only()
        return task if step.sealed else (_Followed(task[0], self._about(number, task), self), *task[1:])

    @hidden
    def __iter__(self) -> Iterator[Task]:
        with UNSEEN:
            for number, task in enumerate(self._tasks):
                with suppress(Exception):
                    task = self._followed(number, task)
                yield task


class _SizedLoop(_Loop):
    """joblib's own messages give the number of tasks where it has one."""

    def __len__(self) -> int:
        return len(self._tasks)  # type: ignore[arg-type]


@hidden
def follow(original: Callable[..., Any], parallel: Any, iterable: Iterable[Task]) -> Any:
    loop = (_SizedLoop if isinstance(iterable, Sized) else _Loop)(parallel, iterable)
    with UNSEEN, loop:
        return original(parallel, loop if loop.ready else iterable)
