"""All the tables as one rectangular CSV at full precision. The first column names each row's table."""

import csv
import io
from collections.abc import Sequence

from fptc_tui.report.table import Cell, Table, columns
from fptc_tui.text import plain


def _inert(cell: Cell) -> Cell:
    """Quote a cell that starts like a formula. A spreadsheet would run text that starts like a formula."""
    if not isinstance(cell, str):
        return cell
    return "'" + plain(cell) if cell.lstrip().startswith(("=", "+", "-", "@")) else plain(cell)


def csv_text(facts: Sequence[tuple[str, str]], tables: Sequence[Table]) -> str:
    notes = [(table.title, table.note) for table in tables if table.note]
    notes += [(f"{table.title}: finding", table.lead) for table in tables if table.lead]
    tables = [
        *tables,
        Table("About", columns("fact", "value"), rows=[list(fact) for fact in (*facts, *notes)]),
    ]
    names = dict.fromkeys(column.name for table in tables for column in table.columns)
    text = io.StringIO()
    writer = csv.DictWriter(text, ["table", *names], lineterminator="\n")
    writer.writeheader()
    for table in tables:
        for row in table.rows:
            cells = {column.name: _inert(cell) for column, cell in zip(table.columns, row, strict=True)}
            writer.writerow({"table": table.title, **cells})
    return text.getvalue()
