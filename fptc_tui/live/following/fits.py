"""A call of an estimator's `fit`, or of another library's training function, as a step."""

import sys
import threading
import time
from collections.abc import Callable
from types import FrameType
from typing import Any

from fptc_tui.instrument.events import EstimatorCall, TrainingCall
from fptc_tui.instrument.hiding import hidden
from fptc_tui.instrument.models import named_parts
from fptc_tui.instrument.registry import counter_of
from fptc_tui.instrument.stack import is_users
from fptc_tui.live.steps import Expected, Step, cursor, roots
from fptc_tui.log import swallowing
from fptc_tui.tree import Place, line_name


def users_place() -> Place | None:
    """Return the user's line that is running, or None in a library's threads and in our own trials."""
    frame: FrameType | None = sys._getframe()
    while frame and not frame.f_globals.get("__name__", "").startswith("fptc_tui.predict."):
        if is_users(frame.f_code.co_filename):
            return frame.f_code.co_filename, frame.f_lineno
        frame = frame.f_back
    return None


def parent_here(model: Any = None) -> tuple[Step | None, Place | None]:
    """Return the step that a call belongs to, if it is followed, and its line in the user's code."""
    parent = cursor.step or next(
        (root for root in roots[::-1] if root.loops or (model is not None and root.model is model)),
        None,
    )
    if not parent or parent.sealed:
        return None, None
    if not parent.runs_users_code:
        return parent, None
    place = users_place()
    if parent.loops and parent.thread == threading.get_ident() and place:
        parent = parent.loops.step_around(sys._getframe()) or parent
    # An installed package may track its own fits, and a task may be a model's bound `fit`.
    followed = place or (parent.kind == "block" and parent.model is model) or parent.is_users_task
    return (parent, place) if followed else (None, None)


def caption_of(name: str, parent: Step, place: Place | None) -> str:
    return f"{line_name(place)} {name}" if place and parent.kind == "script" else name


class Following:
    """Runs the user's call as a step. No fault of ours leaves it."""

    _step: Step | None = None
    _record: Callable[[float], None] | None = None

    def make(self) -> Step | None:
        raise NotImplementedError

    def __enter__(self) -> Step | None:
        self._outer = cursor.step
        if not (self._outer and self._outer.sealed):
            with swallowing("beginning a step"):
                self._step = self.make()
                cursor.step = self._step or self._outer
        return self._step

    def __exit__(self, kind: object, *_: object) -> None:
        if step := self._step:
            cursor.step = self._outer
            with swallowing("ending a step"):
                step.end(now := time.monotonic())
                parent = step.parent
                if parent and parent.is_fit and not parent.expected and parent.has_quick_parts:
                    parent.sealed = True
                if self._record and not kind:
                    self._record(now - step.began)


class _FollowedFit(Following):
    def __init__(self, call: EstimatorCall) -> None:
        self._call = call

    def make(self) -> Step | None:
        call, model, kind = self._call, self._call.model, type(self._call.model)
        parent, place = parent_here(model)
        if not parent or (parent.is_fit and parent.model is model):
            return None
        parent.fitted[kind] += 1
        given = dict(zip(("X", "y", "more"), call.arguments[1:], strict=False)) | call.keywords
        X, y = given.pop("X", None), given.pop("y", None)
        parent.given_more += (more := any(value is not None for value in given.values()))
        name = "refit" if parent.expects_refit else parent.name_for(model) or f"{kind.__name__}.{call.name}"
        step = Step(name, "refit" if parent.expects_refit else "fit", place=place, model=model)
        step.reader, step.unnamed = counter_of(kind), named_parts(model)
        step.sealed = step.reader is not None
        step.caption = "" if parent.is_one_call else caption_of(name, parent, place)
        if any(base.__name__ == "Pipeline" for base in kind.__mro__) and model.memory is None:
            step.expected = {name: Expected() for name, _ in step.unnamed}
        if recorder := (parent.parent if parent.kind == "turn" and parent.parent else parent).recorder:
            self._record = recorder(model, place, X, y, more)
        step.began = time.monotonic()
        return parent.begin(step)


class _FollowedTraining(Following):
    def __init__(self, call: TrainingCall) -> None:
        self._call = call

    def make(self) -> Step | None:
        (parent, place), name = parent_here(), self._call.title
        if not parent:
            return None
        if not name and parent.is_fit:  # it is the loop of the estimator's fit that is running
            parent.reader, parent.sealed = self._call.counter, True
            return None
        step = Step(
            name or self._call.name, "fit", place=place, caption=caption_of(name, parent, place), sealed=True
        )
        step.reader = self._call.counter
        return parent.begin(step)


@hidden
def follow_estimator(call: EstimatorCall) -> Any:
    with _FollowedFit(call):
        return call.run()


@hidden
def follow_training(call: TrainingCall) -> Any:
    with _FollowedTraining(call):
        return call.run()
