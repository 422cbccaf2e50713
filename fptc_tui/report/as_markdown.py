"""GitHub Markdown."""

import re
from collections.abc import Sequence
from urllib.parse import quote

from fptc_tui.report.table import Table
from fptc_tui.text import plain

# Markup, and what GitHub would turn into a link, a mention or an emoji.
_SPECIAL = re.compile(r"[\\`*\[\]<>|&~$#@!]|(?<![^\W_])_|_(?![^\W_])|:(?=[/a-z+-])|(?<=www)\.")
_TITLES = {
    "study": "FPTC study",
    "predictions": "Predicted training times",
    "answer": "Predicted training time",
}
_WHEN_EMPTY = {
    "study": "No results yet. Run `fptc-tui calibrate`, then `fptc-tui evaluate`.",
    "predictions": "No answers yet. Ask with `fptc-tui predict`.",
}


def escape(text: str) -> str:
    return _SPECIAL.sub(r"\\\g<0>", plain(text))


def table_lines(table: Table) -> list[str]:
    rows = [[column.name for column in table.columns], *map(table.show, table.rows)]
    lines = ["| " + " | ".join(map(escape, row)) + " |" for row in rows]
    lines.insert(1, "|" + "|".join("---:" if column.format else "---" for column in table.columns) + "|")
    return lines


def markdown(
    about: str,
    facts: Sequence[tuple[str, str]],
    tables: Sequence[Table],
    images: Sequence[tuple[str, str]] = (),
) -> str:
    """Write a report. `images` are titles with relative paths."""
    lines = [f"# {_TITLES[about]}", "", *(f"- **{escape(name)}**: {escape(value)}" for name, value in facts)]
    for table in tables:
        lines += ["", f"## {table.title}", "", *([escape(table.lead), ""] if table.lead else [])]
        lines += [*table_lines(table), *(["", escape(table.note)] if table.note else [])]
    if not tables and about in _WHEN_EMPTY:
        lines += ["", _WHEN_EMPTY[about]]
    if images:
        lines += ["", "## Figures"]
    for title, path in images:
        lines += ["", f"![{escape(title)}]({quote(path)})"]
    return "\n".join(lines) + "\n"
