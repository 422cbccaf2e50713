"""pandas, for the count of a loop over groups or over a column's values."""

from collections.abc import Callable, Iterator
from typing import Any

from fptc_tui.instrument.adapter import Adapter
from fptc_tui.instrument.events import ItemsListed, IterationStart
from fptc_tui.instrument.hiding import UNSEEN, hidden


class GroupsStart(IterationStart):
    def counted(self, iterator: Any) -> tuple[Any, Callable[[], tuple[int, int | None] | None]]:
        total, begun = self.arguments[0].ngroups, [0]

        @hidden
        def groups() -> Iterator[Any]:
            with UNSEEN:
                for begun[0], group in enumerate(iterator, 1):
                    yield group

        return groups(), lambda: (begun[0], total)


ADAPTER = Adapter(
    "pandas",
    oldest="2.2",
    module="pandas",
    functions={"core.groupby.groupby.BaseGroupBy.__iter__": GroupsStart, "Series.unique": ItemsListed},
)
