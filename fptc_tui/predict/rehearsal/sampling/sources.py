"""What a loop iterates over: how many items there are, and how to get past one without making it."""

import inspect
from collections.abc import Iterable, Iterator, Mapping, Sized
from itertools import chain, count, islice, product, repeat
from operator import length_hint
from typing import Any

from fptc_tui.instrument.hiding import hidden
from fptc_tui.instrument.iteration import Batches
from fptc_tui.instrument.loops.syntax import ALIKE_UNITS
from fptc_tui.instrument.registry import batches_of, inside_of_bar
from fptc_tui.log import swallowing

_BUILT_IN: list[Any] = [
    range(0),
    [],
    (),
    {},
    {}.items(),
    {}.values(),
    set(),
    "",
    reversed([0]),
    count(),
    repeat(0),
]
_FREE = {type(iter(each)) for each in _BUILT_IN}  # their items take no time to make
_LONG_LIST = 8  # a shorter one is taken for a record, and not for rows
SHORT_LIST = 12
_LARGEST_GRID = 100_000
UNSKIPPABLE = object()


def size_of(item: Any, depth: int = 2) -> int:
    """Return the rows of the largest table in an item, or 0."""
    if shape := getattr(item, "shape", None) if hasattr(type(item), "__len__") else None:
        return shape[0] if isinstance(shape, tuple) and isinstance(shape[0], int) else 0
    if isinstance(item, list) and len(item) > _LONG_LIST:
        return len(item)
    if depth and isinstance(item, tuple | list | Mapping) and len(item) <= _LONG_LIST:
        values = item.values() if isinstance(item, Mapping) else item
        return max((size_of(each, depth - 1) for each in values), default=0)
    return 0


class ItemSource:
    """An iterator of which only the length may be known. A skipped turn gets the latest item again."""

    def __init__(self, iterator: Iterator[Any], total: int | None, items: Any = None) -> None:
        self.total, self.batches = total, batches_of(iterator)
        self.is_free = type(iterator) in _FREE
        self.is_counter = isinstance(iterator, type(iter(range(0))) | count | repeat)
        self.skipped_size: int | None = None
        self._iterator = iterator
        self._latest: Any = None
        self._numbers: Any = None
        if isinstance(items, range):  # its iterator has rounded its end
            self._numbers = items
        elif self.is_counter and total:
            self._numbers = iterator.__reduce__()[1][0]

    @property
    def is_short_list(self) -> bool:
        """Whether it may hold models or settings, any one of which may be the dear one."""
        return not (self.is_counter or self.batches) and (self.total or 0) <= SHORT_LIST

    def has_alike_turns(self, unit: str) -> bool:
        return unit in ALIKE_UNITS and not (self.is_short_list and self.is_free)

    @hidden
    def fetch(self) -> Any:
        self._latest = next(self._iterator)
        return self._latest

    def skip(self) -> Any:
        """Return a stand-in for the next item, or UNSKIPPABLE."""
        if self.is_free:
            return self.fetch()
        if self.batches:
            self.skipped_size = self.batches.skip()
            return UNSKIPPABLE if self.skipped_size is None else self._latest
        return self._latest

    def size_of(self, item: Any) -> int:
        """Return an item's rows. A number of `range(0, rows, size)` stands for those up to the next."""
        if isinstance(self._numbers, range) and self._numbers.step > 1:
            return min(self._numbers.step, self._numbers.stop - item)
        return 0 if self.is_counter else size_of(item)

    def again(self, turns: int) -> Iterable[Any]:
        """Give stand-ins for all the items of another pass."""
        return self._numbers if isinstance(self._numbers, range) else repeat(self._latest, turns)

    def rest(self) -> Iterator[Any]:
        return self._iterator

    def release(self) -> None:
        """Let go of the iterator, so that a data loader's workers end."""
        self._iterator = iter(())


class _Zipped(ItemSource):
    """`zip`, and `enumerate`, which is a zip with a counter."""

    def __init__(self, parts: list[ItemSource], start: int | None = None) -> None:
        self._parts, self._start = parts, start
        ends = [part.total for part in parts if part.total is not None or not part.is_counter]
        self.total = None if None in ends or not ends else min(filter(None, ends), default=0)
        self.batches: Batches | None = next((part.batches for part in parts if part.batches), None)
        self.is_free, self.is_counter = (
            all(getattr(each, key) for each in parts) for key in ("is_free", "is_counter")
        )
        self.skipped_size = None
        # Those that may refuse come first, so that no counter is moved in vain.
        self._skipping_order = sorted(enumerate(parts), key=lambda pair: not pair[1].batches)

    def fetch(self) -> Any:
        return tuple([part.fetch() for part in self._parts])

    def skip(self) -> Any:
        items: list[Any] = [None] * len(self._parts)
        for position, part in self._skipping_order:
            items[position] = part.skip()
            if items[position] is UNSKIPPABLE:
                return UNSKIPPABLE
            self.skipped_size = part.skipped_size or self.skipped_size
        return tuple(items)

    def size_of(self, item: Any) -> int:
        return max(part.size_of(each) for part, each in zip(self._parts, item, strict=True))

    def again(self, turns: int) -> Iterable[Any]:
        if self._start is not None:
            return enumerate(self._parts[1].again(turns), self._start)
        return zip(*(part.again(turns) for part in self._parts), strict=False)

    def rest(self) -> Iterator[Any]:
        return zip(*(part.rest() for part in self._parts), strict=False)

    def release(self) -> None:
        for part in self._parts:
            part.release()


def _length(items: Any, iterator: Iterator[Any]) -> int | None:
    with swallowing("asking a loop's length, which it may not have"):
        if batches := batches_of(iterator):
            return batches.total
        if type(iterator) in _FREE:
            return None if (left := length_hint(iterator, -1)) < 0 else left
        return len(items) if isinstance(items, Sized) and items is not iterator else None
    return None


def _maker_of(generator: Any) -> Any:
    """Return the object whose `__iter__` has made a generator that has not begun."""
    is_new = inspect.isgenerator(generator) and inspect.getgeneratorstate(generator) == inspect.GEN_CREATED
    return (
        inspect.getgeneratorlocals(generator).get("self")
        if is_new and generator.__name__ == "__iter__"
        else None
    )


@hidden
def _started(items: Any) -> Iterator[Any]:
    return iter(items)


def source_of(items: Any) -> ItemSource:
    """See through `enumerate`, `zip` and progress bars. This starts the iteration."""
    maker = _maker_of(items)
    if (inside := inside_of_bar(items if maker is None else maker)) is not None:
        return source_of(inside)
    if type(items) is enumerate:
        state: Any = items.__reduce__()[1]
        return _Zipped([ItemSource(count(state[1]), None), source_of(state[0])], state[1])
    if type(items) is zip and (parts := items.__reduce__()[1]) and len(set(map(id, parts))) == len(parts):
        return _Zipped(list(map(source_of, parts)))
    if type(items) is product:  # a grid of settings, whose length is worth knowing
        first = list(islice(items, _LARGEST_GRID))
        items = first if len(first) < _LARGEST_GRID else chain(first, items)
    iterator = _started(items)
    return ItemSource(iterator, _length(items if maker is None else maker, iterator), items)
