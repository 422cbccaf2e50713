"""What the turns of a loop leave for later code. Skipped turns repeat the results of those that ran."""

from collections import deque
from collections.abc import Iterator, Mapping, Sized
from itertools import cycle, islice
from numbers import Number
from types import FrameType
from typing import Any

from fptc_tui.instrument.stack import is_users
from fptc_tui.instrument.variables import variables_of
from fptc_tui.log import swallowing
from fptc_tui.predict.rehearsal.sampling.facts import LoopFacts
from fptc_tui.predict.rehearsal.sampling.sources import size_of

_CONTAINERS = list, dict, set, deque
_DEEPEST = 3
_WIDEST = 50  # of a container, whose items are looked into
_MOST_OBJECTS = 3000
_MOST_PADDED = 10_000_000


def _is_figure(value: Any) -> bool:
    """Say whether it is a loss, a score or a record of such, and neither data nor a model."""
    if isinstance(value, tuple | list | Mapping) and len(value) <= _WIDEST:
        return all(map(_is_figure, value.values() if isinstance(value, Mapping) else value))
    return value is None or isinstance(value, Number | str) or getattr(value, "ndim", 1) == 0


def _resized(value: Any, rows: int, wanted: int) -> Any:
    """Repeat or drop the rows of a result that has one for each row of its item."""
    if type(value) is tuple:
        return tuple(_resized(each, rows, wanted) for each in value)
    if (
        rows == wanted
        or not (rows and wanted)
        or not isinstance(value, Sized)
        or isinstance(value, Mapping | str)
    ):
        return value
    if (size_of(value, 0) or (len(value) if isinstance(value, list) else 0)) != rows:
        return value
    order = [row % rows for row in range(wanted)]
    return [value[i] for i in order] if isinstance(value, list) else getattr(value, "iloc", value)[order]  # type: ignore[index]


def _is_users_object(value: Any) -> bool:
    code = getattr(getattr(type(value), "__init__", None), "__code__", None)
    return code is not None and (is_users(code.co_filename) or type(value).__module__ == "__main__")


def _variables(frame: FrameType) -> dict[tuple[Any, ...], Any]:
    """Find what a frame can reach, by its path, through containers and the user's own objects."""
    found: dict[tuple[Any, ...], Any] = {}
    level: list[tuple[tuple[Any, ...], Any]] = [
        ((), {key: value for each in variables_of(frame).maps[1::-1] for key, value in each.items()})
    ]
    seen: set[int] = set()
    for depth in range(_DEEPEST + 1):
        holders, level = level, []
        for path, holder in holders:
            inside = vars(holder) if hasattr(holder, "__dict__") and _is_users_object(holder) else holder
            if isinstance(inside, list | tuple | dict) and (not depth or len(inside) <= _WIDEST):
                for key, value in list(inside.items() if isinstance(inside, dict) else enumerate(inside)):
                    if not str(key).startswith("__") and len(found) < _MOST_OBJECTS:
                        found[*path, key] = value
                        if id(value) not in seen:
                            seen.add(id(value))
                            level.append(((*path, key), value))
    return found


class Results:
    def __init__(self, frame: FrameType, facts: LoopFacts) -> None:
        self._frame, self._fresh, self._carried = frame, facts.rebound - facts.carried, facts.carried
        self._latest: dict[int, tuple[Any, int]] = {}  # by statement, with the size of its turn's item
        self._repeated: dict[int, Any] = {}  # the containers that skipped turns add to, by their ids
        self._lengths: dict[tuple[Any, ...], tuple[int, int]] = {}
        self.has_figures, self.has_data = facts.writes_files, facts.fills_a_table
        self._builds_a_table = False
        self.look(0)

    def keep(self, number: int, container: Any, value: Any, size: int) -> None:
        can_repeat = (container is None or isinstance(container, _CONTAINERS)) and not isinstance(
            value, Iterator
        )
        if number not in self._latest:
            self.has_figures, self.has_data = True, self.has_data or not _is_figure(value)
        if can_repeat:
            self._latest[number] = value, size
            self._repeated[id(container)] = container
        elif not (_is_figure(value) or hasattr(container, "__dlpack__")):  # an array at least keeps its shape
            self._builds_a_table = True

    def repeat_last(self, turns: int) -> None:
        """Lengthen the lists for turns that are not even stepped through."""
        for container in self._repeated.values():
            if isinstance(container, list):
                container += container[-1:] * min(turns, _MOST_PADDED)

    def has(self, number: int) -> bool:
        return number in self._latest

    def kept(self, number: int, size: int) -> Any:
        value, rows = self._latest[number]
        return value if rows == size else _resized(value, rows, size)

    def _sized(self) -> Iterator[tuple[tuple[Any, ...], Any, int]]:
        with swallowing("looking for what a loop makes"):
            for path, value in _variables(self._frame).items():
                if path[0] in self._fresh or id(value) in self._repeated:
                    continue
                if isinstance(value, _CONTAINERS):
                    yield path, value, len(value)
                elif path[0] in self._carried or len(path) > 1:
                    yield (
                        path,
                        value,
                        len(value) if isinstance(value, str) and len(path) == 1 else size_of(value, 0),
                    )

    def look(self, turns: float) -> None:
        """Note the length of all that may grow. `turns` have run so far."""
        self._lengths = {path: (id(value), length) for path, value, length in self._sized()}
        self._turns_at_look = turns

    def _grown(self) -> dict[int, tuple[Any, int]]:
        """Return each value that has grown since `look`, with its length then."""
        found = {}
        for path, value, length in self._sized():
            identity, before = self._lengths.get(path, (0, length))
            is_same = identity == id(value) or (len(path) == 1 and path[0] in self._carried)
            if length > before and is_same:
                found[id(value)] = value, before
        return found

    def makes_data(self, lists_too: bool) -> bool:
        """Say whether something has grown since `look` that skipped turns would leave too small."""
        for value, before in self._grown().values():
            if not isinstance(value, list):
                return True
            self.has_figures, self.has_data = True, self.has_data or not _is_figure(value[before])
        return self._builds_a_table or (lists_too and self.has_data)

    def pad(self, turns: float, skipped: float) -> None:
        """Lengthen the lists that called functions have added to, as the skipped turns would have."""
        for value, before in self._grown().values() if turns > self._turns_at_look else ():
            if isinstance(value, list):
                more = round((len(value) - before) * skipped / (turns - self._turns_at_look))
                value.extend(islice(cycle(value[before:]), min(more, _MOST_PADDED)))
