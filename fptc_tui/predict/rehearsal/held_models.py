"""The fitted models that the code holds at one time. Stand-ins are tiny, so no meter sees what those take."""

import weakref
from collections import Counter
from dataclasses import dataclass
from typing import Any

from fptc_tui.predict.core.work import Work
from fptc_tui.predict.rehearsal.trace import Setting

_BULKY = "forest", "extra trees", "tree"  # other models are small beside what fitting them takes
_FLOAT32_BYTES = 4


@dataclass(eq=False)
class Copies:
    """A stand-in, which is also the result of each task that was counted as its like."""

    setting: Setting
    count: int = 0


class HeldModels:
    def __init__(self) -> None:
        self._alive: dict[int, Copies] = {}
        self._now: Counter[Setting] = Counter()
        self._most: Counter[Setting] = Counter()
        self._size = self._largest = 0.0  # by their rough seconds, since nothing has been probed yet

    def _change(self, copies: Copies, count: int) -> None:
        copies.count += count
        self._now[copies.setting] += count
        self._size += count * copies.setting.rough
        if self._size > 1.01 * self._largest:
            self._largest, self._most = self._size, self._now.copy()

    def _drop(self, key: int) -> None:
        if copies := self._alive.pop(key, None):
            self._change(copies, -copies.count)

    def add(self, model: Any, setting: Setting) -> None:
        from fptc_tui.predict.families.registry import family_of  # which needs scikit-learn

        if family_of(model).name in _BULKY:
            if id(model) not in self._alive:
                weakref.finalize(model, self._drop, id(model))
            self._drop(id(model))
            self._change(self._alive.setdefault(id(model), Copies(setting)), 1)

    def alive(self) -> dict[Copies, int]:
        return {copies: copies.count for copies in list(self._alive.values())}

    def again(self, left_by_a_task: dict[Copies, int]) -> None:
        for copies, count in left_by_a_task.items():
            if copies.count:
                self._change(copies, count)

    def bytes_beside(self, works: dict[Setting, Work]) -> float:
        """Find their memory at the most, without the largest, which the peak of its own fit covers."""
        sizes = {
            setting: max((works[setting].peak_bytes or 0) - _FLOAT32_BYTES * setting.shape.stored, 0)
            for setting in +self._most
            if setting in works
        }
        return sum(self._most[setting] * size for setting, size in sizes.items()) - max(
            sizes.values(), default=0
        )
