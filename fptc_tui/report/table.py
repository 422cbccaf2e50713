"""A table of plain values, apart from how it is shown."""

from dataclasses import dataclass, field
from typing import Any

from fptc_store import Timing
from fptc_tui.text import plain


class Amount(str):
    """A text that sorts by its value."""

    value: float

    def __new__(cls, text: str, value: float) -> "Amount":
        amount = super().__new__(cls, text)
        amount.value = value
        return amount


Cell = str | float | None
UNDEFINED = "n/a"


@dataclass(frozen=True)
class Column:
    name: str
    format: str = ""  # a format specification for numbers; empty for text

    def show(self, cell: Cell) -> str:
        if cell is None:
            return UNDEFINED
        if isinstance(cell, str):
            return plain(cell)
        if self.format == ".3g" and 999.5 <= abs(cell) < 1e7:
            return f"{cell:,.0f}"
        return format(cell, self.format)


@dataclass
class Table:
    title: str
    columns: list[Column]
    note: str = ""
    rows: list[list[Cell]] = field(default_factory=list)
    sources: list[Any] = field(default_factory=list)  # what each row was made from, for the app to open
    lead: str = ""  # what it shows, said above it

    def add(self, *cells: Cell, source: Any = None) -> None:
        self.rows.append(list(cells))
        self.sources.append(source)

    def show(self, row: list[Cell]) -> list[str]:
        return [column.show(cell) for column, cell in zip(self.columns, row, strict=True)]


def columns(*specifications: str) -> list[Column]:
    """Make columns from `name` for text, or `name:format` for numbers."""
    return [Column(*specification.split(":")) for specification in specifications]


def timings_table(title: str, timings: list[Timing]) -> Table:
    names = "round:d", "rows:,d", "features:,d", "Q or s:,d", "seconds:.4g", "CPU s:.3g", "load:.1f", "notes"
    table = Table(title, columns(*names))
    for t in sorted(timings, key=lambda timing: timing.key):
        note = t.failure or ("hit max_iter" if t.hit_max_iter else "")
        table.add(t.round, t.rows, t.features, t.count, t.seconds, t.cpu_seconds, t.load, note)
    return table
