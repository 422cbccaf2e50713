"""LaTeX, as a fragment to \\input."""

from collections.abc import Iterable, Sequence

from fptc_tui.report.table import Table
from fptc_tui.text import plain

_ESCAPES = str.maketrans(
    {
        **{mark: "\\" + mark for mark in "&%$#_{}"},
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "|": r"\textbar{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        # After \\ or \item, these would be read as part of the command.
        **{mark: "{" + mark + "}" for mark in "[]*"},
        "ω": r"$\omega$",
        "η": r"$\eta$",
        "²": r"\textsuperscript{2}",
        "×": r"$\times$",
        "√": r"$\surd$",
        "–": "--",
        "≤": r"$\leq$",
        "→": r"$\to$",
    }
)


def escape(text: str) -> str:
    return plain(text).translate(_ESCAPES)


def _row(cells: Iterable[str]) -> str:
    return " & ".join(map(escape, cells)) + r" \\"


def latex(facts: Sequence[tuple[str, str]], tables: Sequence[Table]) -> str:
    lines = [r"% Needs \usepackage{longtable}", r"\begin{description}"]
    lines += [rf"\item[{escape(name)}] {escape(value)}" for name, value in facts]
    lines.append(r"\end{description}")
    for table in tables:
        alignment = "".join("r" if column.format else "l" for column in table.columns)
        lines += [
            "",
            *([escape(table.lead)] if table.lead else []),
            rf"\begin{{longtable}}{{{alignment}}}",
            rf"\caption{{{escape(table.title)}}} \\",
            r"\hline",
        ]
        lines += [_row(column.name for column in table.columns), r"\hline"]
        lines += [
            *(_row(table.show(row)) for row in table.rows),
            r"\hline",
            r"\end{longtable}",
            escape(table.note),
        ]
    return "\n".join(lines) + "\n"
