"""A call of an estimator's `fit`, or of a booster's own `train`, as a step."""

import sys
import time
from collections.abc import Callable
from contextlib import suppress
from types import FrameType
from typing import Any

from fptc_tui.live.counters import READERS, reader_of
from fptc_tui.live.held import named_parts
from fptc_tui.live.hiding import UNSEEN, hidden
from fptc_tui.live.steps import Expected, Step, cursor, line_name, roots
from fptc_tui.predict.core.work import Place
from fptc_tui.predict.rehearsal.places import is_users


def users_place() -> Place | None:
    """None in a library's own threads, and in our own trial fits."""
    frame: FrameType | None = sys._getframe()
    while frame and not frame.f_globals.get("__name__", "").startswith("fptc_tui.predict."):
        if is_users(frame.f_code.co_filename):
            return frame.f_code.co_filename, frame.f_lineno
        frame = frame.f_back
    return None


def parent_here(model: Any = None) -> tuple[Step | None, Place | None]:
    """The step that a call belongs to, if it is followed, and its line in the user's code."""
    parent = cursor.step or next(
        (
            root
            for root in roots[::-1]
            if root.kind == "script" or (model is not None and root.model is model)
        ),
        None,
    )
    if not parent or parent.sealed:
        return None, None
    if not parent.runs_users_code:
        return parent, None
    place = users_place()
    # An installed package may track its own fits, and a task may be a model's bound `fit`.
    followed = place or (parent.kind == "block" and parent.model is model) or (parent.kind == "code")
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
            with suppress(Exception):
                self._step = self.make()
                cursor.step = self._step or self._outer
        return self._step

    def __exit__(self, kind: object, *_: object) -> None:
        if step := self._step:
            cursor.step = self._outer
            with suppress(Exception):
                step.end(now := time.monotonic())
                parent = step.parent
                if parent and parent.kind == "fit" and not parent.expected and parent.has_quick_parts:
                    parent.sealed = True
                if self._record and not kind:
                    self._record(now - step.began)


class Fitting(Following):
    def __init__(self, model: Any, method: str, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> None:
        self._model, self._method, self._arguments, self._keywords = model, method, arguments, keywords

    def make(self) -> Step | None:
        model, kind = self._model, type(self._model)
        parent, place = parent_here(model)
        if not parent or (parent.kind == "fit" and parent.model is model):
            return None
        parent.fitted[kind] += 1
        given = dict(zip(("X", "y", "more"), self._arguments, strict=False)) | self._keywords
        X, y = given.pop("X", None), given.pop("y", None)
        parent.given_more |= (more := any(value is not None for value in given.values()))
        refit = "refit" if "refit" in parent.expected else None
        name = refit or parent.name_for(model) or f"{kind.__name__}.{self._method}"
        step = Step(name, "fit", place=place, model=model, reader=reader_of(kind), unnamed=named_parts(model))
        step.sealed = step.reader is not None
        step.caption = "" if parent.kind in ("task", "block") else caption_of(name, parent, place)
        if any(base.__name__ == "Pipeline" for base in kind.__mro__) and model.memory is None:
            step.expected = {name: Expected() for name, _ in step.unnamed}
        if parent.recorder:
            self._record = parent.recorder(model, place, X, y, more)
        step.began = time.monotonic()
        return parent.begin(step)


class Training(Following):
    def __init__(self, library: str, function: str) -> None:
        self._library, self._name = library, f"{library}.{function}"

    def make(self) -> Step | None:
        parent, place = parent_here()
        if not parent:
            return None
        caption, reader = caption_of(self._name, parent, place), READERS[self._library]
        return parent.begin(Step(self._name, "fit", place=place, caption=caption, reader=reader, sealed=True))


@hidden
def train(original: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Any:
    with UNSEEN, Training(original.__module__.partition(".")[0], original.__name__):
        return original(*arguments, **keywords)
