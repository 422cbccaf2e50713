"""A report's table on screen: sortable, with its note, and with rows that open."""

import textwrap
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from rich.cells import cell_len
from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Vertical
from textual.message import Message
from textual.widgets import DataTable, Static

from fptc_tui.report.table import Amount, Cell, Table
from fptc_tui.ui.widgets.dialogs import literal

_WIDEST_CELL = 60
_NARROWEST_TEXT = 10
_MOST_LINES = 3
_PADDING = 2


def _widths(table: Table, names: list[str], rows: list[list[str]], room: int) -> list[int]:
    """Choose the columns' widths."""
    # To fit the room, the names wrap first, then text between its words, and then long words are cut short.
    widths, floors = [], []
    for i, (name, column) in enumerate(zip(names, table.columns, strict=True)):
        cell = min(max((cell_len(row[i]) for row in rows), default=0), _WIDEST_CELL)
        word = max((len(word) for row in rows for word in row[i].split()), default=0)
        texts = (cell, cell, cell) if column.format else (cell, max(word, _NARROWEST_TEXT), _NARROWEST_TEXT)
        widths.append(max(cell, cell_len(name)))
        floors.append([max(each, _two_lines(name)) for each in texts])
    for stage in zip(*floors, strict=True) if room else ():
        for _ in range(sum(widths) + _PADDING * len(widths) - room):
            slack = [width - floor for width, floor in zip(widths, stage, strict=True)]
            widths[slack.index(max(slack))] -= max(slack) > 0
    return widths


def _two_lines(name: str) -> int:
    """Return the least width at which a name takes no more than two lines."""
    breaks = (at for at, mark in enumerate(name) if mark == " ")
    return min((max(at, len(name) - at - 1) for at in breaks), default=len(name))


def _cell(text: str, numeric: bool, width: int) -> Text:
    if cell_len(text) > width:
        text = textwrap.fill(text, width, max_lines=_MOST_LINES, placeholder="…", break_long_words=False)
    return Text(text, justify="right" if numeric else "left", no_wrap=True, overflow="ellipsis")


def _height(cells: list[Text]) -> int:
    return 1 + max((cell.plain.count("\n") for cell in cells), default=0)


class TableView(Vertical):
    BINDINGS = [Binding("o", "sort", "Sort"), Binding("O", "reverse", "Reverse", show=False)]

    @dataclass
    class Opened(Message):
        row: list[Cell]
        source: Any

    class Moved(Message):
        """The cursor is on another row."""

    def __init__(self, table: Table | None = None, id: str | None = None, quiet: bool = False) -> None:
        """A `quiet` one leaves the footer's room to its tab."""
        super().__init__(id=id)
        self.table = table or Table("", [])
        self.grid: DataTable[Text] = DataTable(cursor_type="row", zebra_stripes=True)
        self._lead, self._note = Static(classes="lead"), Static(classes="note")
        self._room = 0
        if quiet:
            self._bindings.key_to_bindings["o"] = [Binding("o", "sort", show=False)]
        self._order: list[int] = []
        self._sorted_by: int | None = None
        self._reverse = False

    def compose(self) -> ComposeResult:
        yield self._lead
        yield self.grid
        yield self._note

    def on_mount(self) -> None:
        self._fill()

    def on_resize(self) -> None:
        if (room := self.size.width - 1) != self._room and room > 0:  # one is the scroll bar's
            self._room = room
            self._fill()

    def show(self, table: Table) -> None:
        """Show a table. The same table with new rows keeps its order and its cursor."""
        before, self.table = self.table, table
        if table.title != before.title:
            self._sorted_by, self._reverse = None, False
            self._fill(keep_place=False)
        elif (table.rows, table.note, table.lead, table.columns) != (
            before.rows,
            before.note,
            before.lead,
            before.columns,
        ):
            self._fill()

    @property
    def current(self) -> tuple[list[Cell], Any] | None:
        """The row under the cursor, and its source."""
        if not self._order:
            return None
        index = self._order[min(self.grid.cursor_row, len(self._order) - 1)]
        return self.table.rows[index], self.table.sources[index]

    def move_to(self, wanted: Callable[[Any], bool]) -> None:
        """Move to the first row whose source is wanted."""
        rows = (row for row, index in enumerate(self._order) if wanted(self.table.sources[index]))
        self.grid.move_cursor(row=next(rows, self.grid.cursor_row))

    def _sorted(self) -> list[int]:
        rows, column = self.table.rows, self._sorted_by
        if column is None:
            return sorted(range(len(rows)), reverse=self._reverse)
        cells = ((i, row[column]) for i, row in enumerate(rows) if row[column] is not None)
        values: dict[int, Any] = {i: cell.value if isinstance(cell, Amount) else cell for i, cell in cells}
        undefined = [i for i in range(len(rows)) if i not in values]
        return sorted(values, key=values.__getitem__, reverse=self._reverse) + undefined

    def _fill(self, keep_place: bool = True) -> None:
        table, grid = self.table, self.grid
        place = (grid.cursor_row, grid.scroll_x, grid.scroll_y) if keep_place else (0, 0, 0)
        self._order = self._sorted()
        numeric = [bool(column.format) for column in table.columns]
        grid.clear(columns=True)
        mark = "▼" if self._reverse else "▲"
        names = [
            column.name + (mark if i == self._sorted_by else "") for i, column in enumerate(table.columns)
        ]
        rows = [table.show(table.rows[i]) for i in self._order]
        widths = _widths(table, names, rows, self._room)
        header = list(map(_cell, names, numeric, widths))
        grid.header_height = _height(header)
        for label, width in zip(header, widths, strict=True):
            grid.add_column(label, width=width)
        for row in rows:
            cells = list(map(_cell, row, numeric, widths))
            grid.add_row(*cells, height=_height(cells))
        self._lead.update(literal(table.lead))
        self._lead.display = bool(table.lead)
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
