"""How far a running loop has got, from its variables or from the library that it iterates over."""

import ast
import datetime
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any

from fptc_tui.instrument.loops import syntax
from fptc_tui.live.turns.source import Limit, SourceLoop
from fptc_tui.live.turns.values import length_of, number, value_of
from fptc_tui.tree import Place

Reader = Callable[[], tuple[int, int | None] | None]
Variables = Mapping[str, Any]
_LONGEST_SEARCHED = 100_000
_PLAIN = int, float, str
listed: dict[Place, Sequence[Any] | None] = {}  # the items that a call in each loop's own line has given
readers: dict[Place, Reader] = {}  # of the latest iteration that each line has begun over a library's object


def _as_number(value: Any) -> float:
    if isinstance(value, datetime.datetime):
        return value.timestamp()
    return value.total_seconds() if isinstance(value, datetime.timedelta) else value


def against(limit: Limit, variables: Variables) -> tuple[float, float] | None:
    """Return a counter and its end, unless the limit is switched off or cannot be read."""
    with suppress(LookupError):
        now, end = (_as_number(number(value_of(each, variables))) for each in (limit.counter, limit.end))
        end += limit.is_inclusive and not limit.is_time
        return (now, end) if now <= end < float("inf") and end > 0 else None
    return None


def _total(items: ast.expr, variables: Variables) -> int | None:
    with suppress(LookupError):
        match items:
            case ast.Call(ast.Attribute(ast.Call(keywords=keywords, args=first), "split")):  # KFold(5).split
                named = (each.value for each in keywords if each.arg == "n_splits")
                return number(value_of([*named, *first][0], variables))
            case ast.Call(ast.Attribute(splitter, "split")):
                return number(value_of(ast.Attribute(splitter, "n_splits"), variables))
        return length_of(value_of(items, variables))
    return None


def as_list(items: Any) -> Sequence[Any] | None:
    """Return the items of a sequence in which a loop's variable can be looked up."""
    if type(items) in (range, list, tuple):
        return items
    is_column = (
        type(items).__module__.partition(".")[0] in ("numpy", "pandas") and getattr(items, "ndim", 0) == 1
    )
    if (is_column or type(items) is dict) and len(items) <= _LONGEST_SEARCHED:
        return items.tolist() if is_column else list(items)
    return None


def _index(value: Any, items: Sequence[Any], start: int) -> int | None:
    """Find an item by identity or, for a number or a text, by value."""
    if type(value).__module__ == "numpy" and not value.shape:
        value = value.item()
    if type(items) is range:
        return items.index(value) if type(value) is int and value in items else None
    for index in range(start, min(len(items), start + _LONGEST_SEARCHED)):
        item = items[index]
        if item is value or (type(item) is tuple and item[:1] and item[0] is value):
            return index
        if type(value) in _PLAIN and type(item) in _PLAIN and item == value:
            return index
    return None


class Position:
    """Reads one run of a loop."""

    def __init__(self, loop: SourceLoop) -> None:
        self._loop, self._done = loop, -1
        self._items: Sequence[Any] | None = None
        self._item, self._readings = 0, 0  # the id of the latest, and how often it was seen
        self._misses_turns = False

    def _find_items(self, written: ast.expr, items: ast.expr, variables: Variables) -> Sequence[Any] | None:
        found = listed.get(self._loop.place) if "unique" in syntax.calls_in(items) else None
        with suppress(LookupError):
            found = as_list(value_of(items, variables))
        wrappers = syntax.calls_in(written) - syntax.calls_in(items)
        if found is None or wrappers.isdisjoint({"sorted", "reversed"}):
            return found
        has_key = any(isinstance(each, ast.keyword) for each in ast.walk(written))
        if (
            has_key
            or len(found) > _LONGEST_SEARCHED
            or {type(each) for each in found} not in ({int}, {float}, {str})
        ):
            return None
        return (sorted(found) if "sorted" in wrappers else list(found))[
            :: -1 if "reversed" in wrappers else 1
        ]

    def _by_changes(self, item: Any) -> int | None:
        """Count each new item, which is only right while the turns are slower than our readings."""
        is_new = id(item) != self._item
        self._misses_turns |= is_new and self._readings == 1
        self._item, self._readings = id(item), 1 if is_new else self._readings + 1
        return None if self._misses_turns else self._done + is_new

    def _by_variable(self, target: ast.expr, variables: Variables) -> int | None:
        while isinstance(target, ast.Tuple | ast.List) and target.elts:
            target = target.elts[0]
        item = value_of(target, variables)
        if self._items is None:
            return self._by_changes(item)
        found = (_index(item, self._items, start) for start in {max(self._done, 0): None, 0: None})
        return next((each for each in found if each is not None), None)

    def read(self, variables: Variables) -> tuple[int, int | None] | None:
        """Return the turns that have ended, and their total."""
        if not (header := syntax.header_of(self._loop.node)):
            counters = (against(each, variables) for each in self._loop.limits if not each.is_time)
            return next(((int(done), int(end)) for done, end in filter(None, counters)), None)
        lines = range(self._loop.node.lineno, (header[1].end_lineno or 0) + 1)
        for reader in filter(None, (readers.get((self._loop.file, line)) for line in lines)):
            if found := reader():
                return max(found[0] - 1, 0), found[1]
        target, items, counting = syntax.unwrapped(*header)
        if self._items is None:
            self._items = self._find_items(header[1], items, variables)
        total = _total(items, variables) if self._items is None else len(self._items)
        with suppress(LookupError):
            if counting and isinstance(header[0], ast.Tuple):
                start = [*counting.args[1:], *(each.value for each in counting.keywords), ast.Constant(0)][0]
                done = number(value_of(header[0].elts[0], variables)) - number(value_of(start, variables))
            else:
                done = self._by_variable(target, variables) if total else None
            if isinstance(done, int) and done >= 0:
                self._done = done
                return done, total
        return None
