"""Where the table starts among a file's first rows, and whether it has a header."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from fptc_tui.data.options import ReadOptions
from fptc_tui.data.spelling import MISSING, NO_NUMBER, decimal_mark, is_number_or_date, tidy
from fptc_tui.data.table import LABEL_NAMES, column_names
from fptc_tui.errors import InputError
from fptc_tui.text import counted

HEAD_ROWS = 200
_EDGE = 40  # of a wide row, this many cells at each end are evidence enough
Row = Sequence[object]


@dataclass(frozen=True)
class Layout:
    start: int  # the index of the first row of data
    names: list[str]
    has_header: bool
    decimal: str | None
    notes: list[str]


def _edges(row: Row, width: int) -> list[str]:
    cells = [*row, *[""] * (width - len(row))][:width]
    return [tidy(cell) for cell in (cells if width <= 2 * _EDGE else [*cells[:_EDGE], *cells[-_EDGE:]])]


def _is_filled(cell: str) -> bool:
    return cell not in MISSING and cell not in NO_NUMBER


class _Head:
    """The rows that are not empty, judged by the later ones, which are surely data."""

    def __init__(self, rows: Sequence[Row], options: ReadOptions) -> None:
        self.rows = {i: row for i, row in enumerate(rows) if any(str(cell).strip() for cell in row)}
        if not self.rows:
            raise InputError("it is empty.")
        later = list(self.rows)[len(self.rows) // 3 :]
        self.width = Counter(len(self.rows[i]) for i in later).most_common(1)[0][0]
        self.cells = {i: _edges(row, self.width) for i, row in self.rows.items()}
        body = [self.cells[i] for i in later if len(self.rows[i]) == self.width]
        columns = [[cell for cell in column if _is_filled(cell)] for column in zip(*body, strict=True)]
        used = {i: cells for i, cells in enumerate(columns) if 4 * len(cells) >= len(body)}  # no stray cells
        self.numeric = [i for i, cells in used.items() if 2 * sum(map(is_number_or_date, cells)) > len(cells)]
        self.used = len(used)
        self._label_names = {*LABEL_NAMES, *([tidy(options.target)] if options.target else [])}

    def filled(self, index: int) -> int:
        return sum(cell != "" for cell in self.cells[index])

    def words_for_numbers(self, index: int) -> int:
        cells = (self.cells[index][i] for i in self.numeric)
        return sum(_is_filled(cell) and not is_number_or_date(cell) for cell in cells)

    def names_a_label(self, index: int) -> bool:
        return any(
            cell in self._label_names and not is_number_or_date(cell) and not self._recurs(index, column)
            for column, cell in enumerate(self.cells[index])
        )

    def _recurs(self, index: int, column: int) -> bool:
        cell = self.cells[index][column]
        return any(other[column] == cell for i, other in self.cells.items() if i > index)

    def is_data(self, index: int) -> bool:
        if len(self.rows[index]) != self.width or self.filled(index) <= min(2, self.used / 2):
            return False
        numbers = sum(is_number_or_date(self.cells[index][i]) for i in self.numeric)
        return not self.numeric or numbers > self.words_for_numbers(index)

    def is_header_though_like_data(self, index: int) -> bool:
        """Say whether a row is the header, though it looks like data."""
        # Names may be numbers (0, 1, 2 or years), and all the columns may be words.
        cells = self.cells[index]
        if self.names_a_label(index) or self.words_for_numbers(index):
            return True
        if not self.numeric:
            return not any(self._recurs(index, column) for column, cell in enumerate(cells) if cell)
        counting = [cell for cell in cells[:_EDGE] if cell]
        return len(counting) > 2 and counting == [str(i) for i in range(len(counting))]

    def header_above(self, first: int) -> int | None:
        """Find the row that is most like names, among titles, group names, names and units."""
        above = [
            i
            for i in self.rows
            if i < first and abs(len(self.rows[i]) - self.width) <= 1 and 2 * self.filled(i) > self.used
        ]
        above = [i for i in above[-2:] if i == above[-1] or len(self.rows[i]) == self.width]
        return max(
            above, key=lambda i: (self.names_a_label(i), len(set(self.cells[i]) - {""}), i), default=None
        )


def _names(head: _Head, header: int) -> list[str]:
    row, below = list(head.rows[header]), [cells for i, cells in head.cells.items() if i > header]
    if len(row) == head.width - 1:
        if not any(cells[-1] for cells in below):
            row.append("")  # only the data rows end in a separator
        elif len({cells[0] for cells in below}) == len(below):
            row.insert(0, "")  # R leaves its row names without a heading
    elif len(row) == head.width + 1 and not str(row[-1]).strip():
        row.pop()
    if len(row) != head.width:
        raise _mismatch(head, header)
    return column_names(row)


def _mismatch(head: _Head, index: int) -> InputError:
    return InputError(
        f"its rows are ragged: line {index + 1} has {counted(len(head.rows[index]), 'cell')} and the rows "
        f"below have {head.width:,}. Mend that line, or give --separator, or --skip-rows if it is a title."
    )


def _check_titles(head: _Head, first: int) -> None:
    """Refuse lines that only look like titles."""
    # A row of short cells right above headerless data is a ragged row or header, not a title.
    above = head.rows.get(first - 1, [])
    is_comment = bool(above) and str(above[0]).startswith(("#", "%"))
    if len(above) > 2 and not is_comment and all(0 < len(str(cell).split()) <= 2 for cell in above):
        raise _mismatch(head, first - 1)


def find_layout(rows: Sequence[Row], options: ReadOptions) -> Layout:
    skipped = options.skip_rows or 0
    head = _Head([() if i < skipped else row for i, row in enumerate(rows)], options)
    if head.width < 2:
        raise InputError(
            "it has one column only. If its cells are separated, name the mark with --separator."
        )
    top = next(iter(head.rows))
    first = next((i for i in head.rows if head.is_data(i)), top)
    header = None
    if options.header and options.skip_rows is not None:
        header = top
    elif options.header is not False:
        header = head.header_above(first)
        if head.names_a_label(first) or (
            header is None and (options.header or head.is_header_though_like_data(first))
        ):
            header = first
    if header is None:
        _check_titles(head, first)
        start, names = top if options.skip_rows is not None else first, column_names([""] * head.width)
    else:
        start, names = header + 1, _names(head, header)
    notes = [] if header is not None else ["No header was found, so columns go by position (see --header)."]
    if titles := sum(i < (start if header is None else header) for i in head.rows):
        notes.append(f"Skipped {counted(titles, 'line')} above the table.")
    below = head.cells.get(start, [])
    if header is not None and start < first and below and len(head.rows[start]) == head.width:
        complete = all(below[i] for i in range(len(below)) if i not in head.numeric)
        if not any(map(is_number_or_date, below)) and (not complete or head.words_for_numbers(start) > 1):
            notes.append(f"Skipped line {start + 1}, a row of units below the header.")
            start += 1
    decimal = options.decimal or decimal_mark(
        c for i, cells in head.cells.items() if i >= start for c in cells
    )
    return Layout(start, names, header is not None, decimal, notes)
