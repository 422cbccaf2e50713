"""What a task is given, as flat values in which two tasks can be compared."""

import functools
import sys
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass, field
from numbers import Real
from types import FunctionType, MethodType, ModuleType
from typing import Any, TypeGuard

from fptc_tui.data.rows import row_count
from fptc_tui.instrument.stack import is_users
from fptc_tui.predict.rehearsal.trace import size_class

_DEEPEST = 9
_WIDEST = 64


def is_number(value: Any) -> TypeGuard[float]:
    return isinstance(value, Real) and not isinstance(value, bool)


def _has_rows(value: Any) -> bool:
    return isinstance(shape := getattr(value, "shape", None), tuple) and bool(shape)


def _is_users(kind: type) -> bool:
    return is_users(getattr(sys.modules.get(kind.__module__), "__file__", None) or "")


def lengths_in(value: Any, depth: int = 2) -> Iterator[int]:
    """Give the lengths of the arrays and tables that a result holds."""
    if _has_rows(value):
        yield row_count(value)
    elif depth and isinstance(value, Mapping | list | tuple):
        yield len(value) if len(value) > _WIDEST else 0
        for item in list(value.values() if isinstance(value, Mapping) else value)[:_WIDEST]:
            yield from lengths_in(item, depth - 1)


@dataclass
class TaskFeatures:
    form: list[Hashable] = field(default_factory=list)  # its code, its classes and the sizes of its data
    values: dict[str, Any] = field(default_factory=dict)  # by path
    lengths: list[int] = field(default_factory=list)  # of its data, exactly

    def add(self, path: str, value: Any, depth: int = _DEEPEST) -> None:
        if value is None or isinstance(value, Real | str | bytes):
            self.values[path] = "nan" if value != value else value
        elif isinstance(value, FunctionType):
            self.form.append(value.__code__)
            self._add_all(path, enumerate(_enclosed(value)), depth - 3)
        elif isinstance(value, MethodType | functools.partial):
            self._add_all(path, enumerate(_bound_in(value)), depth)
        elif _has_rows(value):
            self.form.append((path, *map(size_class, value.shape)))
            self.lengths.append(value.shape[0])
        elif isinstance(value, Mapping | list | tuple | range) and len(value) > _WIDEST:
            self.form.append((path, size_class(len(value))))
            self.lengths.append(len(value))
        elif isinstance(value, Mapping):
            self._add_all(path, value.items(), depth)
        elif isinstance(value, list | tuple | range):
            self._add_all(path, enumerate(value), depth)
        else:
            self._add_object(path, value, depth)

    def _add_object(self, path: str, value: Any, depth: int) -> None:
        self.form.append(value if isinstance(value, type) else type(value))
        if isinstance(value, type | ModuleType) or not hasattr(value, "__dict__"):
            self.values[path] = text if " at 0x" not in (text := repr(value)) else None
            return
        state = vars(value)
        if any(name.endswith("_") and not name.startswith("_") for name in state):
            self.values[path] = f"fitted {id(value)}"
        elif "__wrapped__" in state:
            self.add(path, state["__wrapped__"], depth)
        elif hasattr(value, "get_params") or _is_users(type(value)):
            self._add_all(path, state.items(), depth)
        else:  # a splitter, a scorer, or a library's bookkeeping, which may lead to every other task
            self._add_all(path, (each for each in state.items() if is_number(each[1])), depth)

    def _add_all(self, path: str, items: Any, depth: int) -> None:
        for key, item in items if depth > 0 else ():
            self.add(f"{path}__{key}", item, depth - 1)


def _enclosed(function: FunctionType) -> list[Any]:
    """List a function's defaults and closure, where a lambda made for each task keeps its arguments."""
    found = list(function.__defaults__ or ())
    for cell in function.__closure__ or ():
        try:
            found.append(cell.cell_contents)
        except ValueError:
            continue
    return found


def _bound_in(function: MethodType | functools.partial[Any]) -> tuple[Any, ...]:
    if isinstance(function, MethodType):
        return function.__func__, function.__self__
    return function.func, function.args, function.keywords


def features_of(*given: Any) -> TaskFeatures:
    (features := TaskFeatures()).add("", given)
    return features
