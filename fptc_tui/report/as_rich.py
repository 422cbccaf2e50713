"""Tables for a terminal. Cells are `Text`, so that no name is read as markup."""

from rich import box
from rich.console import Console
from rich.table import Table as RichTable
from rich.text import Text

from fptc_tui.report.table import Table
from fptc_tui.text import plain


def print_table(table: Table) -> None:
    shown = RichTable(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, collapse_padding=True)
    for column in table.columns:
        shown.add_column(Text(column.name), justify="right" if column.format else "left", overflow="fold")
    for row in table.rows:
        shown.add_row(*map(Text, table.show(row)))
    console = Console()
    if not console.is_terminal:
        console.width = 1000  # a pipe gets each row on one line
    console.print(
        Text(table.title, style="bold"),
        *([Text(plain(table.lead))] if table.lead else []),
        shown,
        Text(plain(table.note) + ("\n" if table.note else ""), style="dim"),
    )
