"""Spreadsheets, through calamine."""

from pathlib import Path

import numpy as np
import pandas as pd
from python_calamine import CalamineWorkbook

from fptc_tui.data.layout import HEAD_ROWS, find_layout
from fptc_tui.data.options import ReadOptions
from fptc_tui.data.spelling import decimal_mark, tidy
from fptc_tui.data.stream import check_archive, check_size
from fptc_tui.data.table import DataTable
from fptc_tui.errors import InputError, suggest

_BYTES_PER_CELL = 64  # a Python object and its references


def _as_typed(cell: object) -> object:
    """Return a cell as it was typed. A workbook keeps every number as a float, even a column's name."""
    return int(cell) if isinstance(cell, float) and cell.is_integer() else cell


def read_workbook(path: Path, options: ReadOptions) -> DataTable:
    check_archive(path, growth=2)
    book = CalamineWorkbook.from_path(path)
    names = [name for name in book.sheet_names if name.casefold() == (options.sheet or name).casefold()]
    if not names:
        raise InputError(
            f"it has no sheet {options.sheet!r}. {suggest(options.sheet or '', book.sheet_names)}"
        )
    sheet = max(map(book.get_sheet_by_name, names), key=lambda sheet: sheet.height * sheet.width)
    check_size(_BYTES_PER_CELL * sheet.height * sheet.width)
    left = sheet.start[1] if sheet.start else 0
    rows = [row[left:] for row in sheet.to_python(skip_empty_area=False)]
    head = [list(map(_as_typed, row)) for row in rows[: (options.skip_rows or 0) + HEAD_ROWS]]
    layout = find_layout(head, options)
    frame = pd.DataFrame(rows[layout.start :], columns=layout.names, dtype=object)
    notes = layout.notes
    if len(names) > 1:
        notes.insert(0, f"Read the largest of {len(names)} sheets, {sheet.name!r} (see --sheet).")
    # Only numbers that were typed as text show how the author spells them.
    typed = (tidy(cell) for row in head[layout.start :] for cell in row if isinstance(cell, str))
    return DataTable(
        frame.mask(frame == "", np.nan).infer_objects(),
        layout.names,
        notes,
        decimal=options.decimal or decimal_mark(typed),
        has_header=layout.has_header,
    )
