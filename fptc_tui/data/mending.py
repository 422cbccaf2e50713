"""The seams of joined exports, and sentences that have spilled out of their cells."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from fptc_tui.data.free_text import is_free_text
from fptc_tui.data.spelling import tidy
from fptc_tui.data.table import DataTable
from fptc_tui.errors import InputError
from fptc_tui.text import counted

MOST_TITLE_LINES = 5
_SAME_NAMES = 0.8  # of a header's cells; others may have been renamed or read as missing


def _spelled(cell: object) -> str:
    return tidy(cell).strip('\ufeff"')  # a joined file brings its byte order mark along


def repeats_header(row: Iterable[object], names: Sequence[str]) -> bool:
    named = [(_spelled(cell), tidy(name)) for cell, name in zip(row, names, strict=False)]
    named = [(cell, name) for cell, name in named if not name.startswith("column ")]
    return sum(cell == name for cell, name in named) >= max(_SAME_NAMES * len(named), 2)


def is_title(filled: int, width: int) -> bool:
    return filled <= min(2, width / 2)


def _naming_rows(table: DataTable) -> Any:
    """Return the positions of the rows whose first named cell is a column's name."""
    first = table.frame[next(name for name in table.names if not table.is_nameless(name))]
    names = set(map(tidy, table.names))
    if first.dtype.kind != "O":
        return []
    return np.flatnonzero(first.isin([cell for cell in first.dropna().unique() if _spelled(cell) in names]))


def drop_seams(table: DataTable) -> None:
    """Drop a header that comes again, with the titles above it."""
    frame, names = table.frame, table.names
    if table.sparse is not None or not table.has_header or all(map(table.is_nameless, names)):
        return
    kept, headers = np.ones(len(frame), dtype=bool), 0
    for at in _naming_rows(table):
        row = frame.iloc[at]
        if not repeats_header(row, names):
            if set(map(_spelled, row)) == set(map(tidy, names)):
                raise InputError(
                    f"data row {frame.index[at] + 1} is a second header, with the columns in another order. "
                    "Save the two parts with one order."
                )
            continue
        headers, kept[at] = headers + 1, False
        for above in range(at - 1, max(at - 1 - MOST_TITLE_LINES, -1), -1):
            if not is_title(frame.iloc[above].count(), len(names)):
                break
            kept[above] = False
    if headers:
        titles = int(frame[~kept].notna().any(axis=1).sum()) - headers
        table.keep_rows(kept)
        above_it = f" and {counted(titles, 'title line')}" if titles else ""
        table.notes.append(f"Skipped {counted(headers, 'repeated header')}{above_it}, as from joined files.")


def rejoin_spills(table: DataTable) -> None:
    """Join an unquoted sentence that has run on into the nameless columns at a header's end."""
    frame, names = table.frame, list(table.frame.columns)
    spilled: list[str] = []
    while (
        table.has_header and names and table.is_nameless(names[-1]) and frame[names[-1]].isna().mean() > 0.5
    ):
        spilled.insert(0, names.pop())
    if not (spilled and names and is_free_text(frame[names[-1]])):
        return
    rows = frame[spilled].notna().any(axis=1)
    parts = frame.loc[rows, [names[-1], *spilled]]
    frame.loc[rows, names[-1]] = [", ".join(map(str, cells.dropna())) for _, cells in parts.iterrows()]
    table.frame, table.names = frame[names], names
    table.notes.append(f"Rejoined {counted(int(rows.sum()), 'cell')} of {names[-1]!r}, split at a separator.")
