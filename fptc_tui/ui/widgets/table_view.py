"""A report's table on screen: sortable, with its note, and with rows that open."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Vertical
from textual.message import Message
from textual.widgets import DataTable, Static

from fptc_tui.report.table import Cell, Table
from fptc_tui.ui.widgets.dialogs import literal

_WIDEST_CELL = 60


def _cell(text: str, numeric: bool) -> Text:
    cell = Text(text, justify="right" if numeric else "left")
    cell.truncate(_WIDEST_CELL, overflow="ellipsis")
    return cell


class TableView(Vertical):
    BINDINGS = [Binding("o", "sort", "Sort"), Binding("O", "reverse", "Reverse", show=False)]

    @dataclass
    class Opened(Message):
        row: list[Cell]
        source: Any

    class Moved(Message):
        """The cursor is on another row."""

    def __init__(self, table: Table | None = None, id: str | None = None) -> None:
        super().__init__(id=id)
        self.table = table or Table("", [])
        self.grid: DataTable[Text] = DataTable(cursor_type="row", zebra_stripes=True)
        self._note = Static(classes="note")
        self._order: list[int] = []
        self._sorted_by: int | None = None
        self._reverse = False

    def compose(self) -> ComposeResult:
        yield self.grid
        yield self._note

    def on_mount(self) -> None:
        self._fill()

    def show(self, table: Table) -> None:
        """The same table with new rows keeps its order and its cursor."""
        before, self.table = self.table, table
        if table.title != before.title:
            self._sorted_by, self._reverse = None, False
            self._fill(keep_place=False)
        elif (table.rows, table.note) != (before.rows, before.note):
            self._fill()

    @property
    def current(self) -> tuple[list[Cell], Any] | None:
        """The row under the cursor, and its source."""
        if not self._order:
            return None
        index = self._order[min(self.grid.cursor_row, len(self._order) - 1)]
        return self.table.rows[index], self.table.sources[index]

    def move_to(self, wanted: Callable[[Any], bool]) -> None:
        """The first row whose source is wanted."""
        rows = (row for row, index in enumerate(self._order) if wanted(self.table.sources[index]))
        self.grid.move_cursor(row=next(rows, self.grid.cursor_row), scroll=False)

    def _sorted(self) -> list[int]:
        rows, column = self.table.rows, self._sorted_by
        if column is None:
            return sorted(range(len(rows)), reverse=self._reverse)
        values: dict[int, Any] = {i: row[column] for i, row in enumerate(rows) if row[column] is not None}
        undefined = [i for i in range(len(rows)) if i not in values]
        return sorted(values, key=values.__getitem__, reverse=self._reverse) + undefined

    def _fill(self, keep_place: bool = True) -> None:
        table, grid = self.table, self.grid
        place = (grid.cursor_row, grid.scroll_x, grid.scroll_y) if keep_place else (0, 0, 0)
        self._order = self._sorted()
        numeric = [bool(column.format) for column in table.columns]
        grid.clear(columns=True)
        for i, column in enumerate(table.columns):
            mark = ("▼" if self._reverse else "▲") * (i == self._sorted_by)
            grid.add_column(_cell(column.name + mark, numeric[i]))
        grid.add_rows(list(map(_cell, table.show(table.rows[i]), numeric)) for i in self._order)
        grid.move_cursor(row=place[0], scroll=False)
        grid.scroll_to(*place[1:], animate=False)
        self._note.update(literal(table.note))
        self._note.display = bool(table.note)

    def action_sort(self) -> None:
        following = 0 if self._sorted_by is None else self._sorted_by + 1
        self._sorted_by = following if following < len(self.table.columns) else None
        self._fill()

    def action_reverse(self) -> None:
        self._reverse = not self._reverse
        self._fill()

    def on_data_table_header_selected(self, event: DataTable.HeaderSelected) -> None:
        self._reverse = self._sorted_by == event.column_index and not self._reverse
        self._sorted_by = event.column_index
        self._fill()

    def on_data_table_row_highlighted(self) -> None:
        self.post_message(self.Moved())

    def on_data_table_row_selected(self) -> None:
        if self.current:
            self.post_message(self.Opened(*self.current))
