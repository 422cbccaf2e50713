"""The page behind `?`."""

from rich.table import Table
from rich.text import Text

_SECTIONS = {
    "Everywhere": {
        "0 … 5": "Home, Predict, Jobs, History, Study, Host",
        "x  X": "Export the answers, or the study; choose the format and place",
        "t  :": "Light or dark; the command palette",
        "q": "Quit. Jobs go on, and so can the study",
    },
    "Predict": {
        "n  r": "Ask about one model or several; rehearse a script",
        "i": "What if: other rows, trees, cores or deadline, priced at once",
        "l  b": "The ways to meet the deadline; the sbatch lines",
        "f  Space": "Go to the tree of where the time goes; fold a branch",
        "w  u": "Really run the script, watched; submit it to Slurm",
        "g  d": "The graph or the text, on a small screen; delete the answer",
    },
    "Jobs": {
        "/  l": "Filter the jobs; follow a job's log",
        "s  r  d": "Stop a job; run it again; delete it",
    },
    "History": {"r  f  g": "The whole runs; the tracked fits; the graph, on a small screen"},
    "Study": {
        "6 … 9": "Its progress, tables, figures and past runs",
        "c  e": "Calibrate on synthetic data; evaluate on real datasets",
        "p": "Pause or resume. It also outlives the app and the connection",
        "[  ]": "The previous or next table",
        "a  m": "In Tables, change what the ANOVA tests; the summary",
    },
    "Any table": {
        "arrows": "Move and scroll; Tab goes to the next part of the screen",
        "o  O": "Sort by the next column; reverse the order",
        "Enter": "Open the row: its raw timings, a run, or a comparison",
    },
    "Forms": {
        "↑ ↓ Tab": "Move between the fields; Tab also reaches Browse",
        "← →": "Change a choice, or accept a suggestion",
        "Enter Esc": "Go ahead; go back",
    },
    "Symbols": {
        "F": "The paper's complexity of a fit, from its shape and Q or s",
        "ω": "Seconds for each unit of F. The paper holds that only the host sets it",
        "Q  s": "The iterations of logreg; the trees of the forest",
    },
}


def help_text() -> Table:
    table = Table.grid(padding=(0, 2))
    for number, (heading, keys) in enumerate(_SECTIONS.items()):
        table.add_row(Text(("\n" if number else "") + heading, style="bold underline"))
        for key, meaning in keys.items():
            table.add_row(Text(key, style="bold"), Text(meaning))
    return table
