"""Which models are stand-ins. Nothing is put on a model, since the code may save it."""

import weakref
from collections.abc import Hashable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from fptc_tui.predict.rehearsal.trace import Setting

Value = TypeVar("Value")


class ByObject(Generic[Value]):
    """Values that last as long as their objects, which need be neither hashable nor comparable."""

    def __init__(self) -> None:
        self._known: dict[int, tuple[weakref.ref[Any], Value]] = {}

    def get(self, thing: Any) -> Value | None:
        reference, value = self._known.get(id(thing), (None, None))
        return value if reference and reference() is thing else None

    def set(self, thing: Any, value: Value) -> None:
        known, key = self._known, id(thing)
        with suppress(TypeError):  # it allows no weak reference
            known[key] = weakref.ref(thing, lambda _: known.pop(key, None)), value

    def discard(self, thing: Any) -> None:
        self._known.pop(id(thing), None)


@dataclass(frozen=True)
class Mark:
    setting: Setting  # that it stands for
    rounds: int | None = None  # the trees that the real one would have
    share: float = 1.0  # of the real model, for one member of an ensemble
    is_grown: bool = False  # it has all its rounds


def _kind(model: Any) -> Hashable:
    """Return what a copy of a fitted model has in common with it."""
    params = ((key, value) for key, value in model.get_params(deep=False).items() if key != "n_jobs")
    return type(model), *(f"{key}={value}" for key, value in params if isinstance(value, int | float | str))


class Marks:
    def __init__(self) -> None:
        self._own: ByObject[Mark | bool] = ByObject()
        self._by_kind: dict[Hashable, Mark] = {}
        self.transformers: ByObject[tuple[float, float]] = ByObject()  # seconds for a row, and their spread
        self.boosters: ByObject[tuple[int, float]] = ByObject()  # rounds that ran, and that were meant

    def add(self, model: Any, mark: Mark) -> None:
        self._own.set(model, mark)
        if mark.share == 1:
            self._by_kind[_kind(model)] = mark

    def note_real(self, model: Any) -> None:
        self._own.set(model, False)

    def of_own(self, model: Any) -> Mark | None:
        return found if isinstance(found := self._own.get(model), Mark) else None

    def of(self, model: Any) -> Mark | None:
        """Return a stand-in's mark, which also serves for its copies, as when it is saved and loaded."""
        if self._own.get(model) is None and self._by_kind:
            self._own.set(model, self._by_kind.get(_kind(model), False))
        return self.of_own(model)
