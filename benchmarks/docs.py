"""Write the tables of the README and the manual from the stored results, between their pairs of marks."""

import re
from pathlib import Path

from benchmarks import (
    cores,
    live,
    loops,
    nightly,
    options,
    overhead,
    planning,
    predict_tables,
    public,
    rehearsal,
    sandbox,
    scale,
    submitting,
    watching,
)
from benchmarks.common import ROOT
from benchmarks.unseen import report as unseen

_MARKED = re.compile(r"(<!-- (\w+): written by benchmarks\.docs -->\n).*?(<!-- end -->)", re.S)


def pages() -> dict[Path, str]:
    benchmarks = (
        unseen,
        predict_tables,
        overhead,
        planning,
        options,
        rehearsal,
        public,
        scale,
        sandbox,
        live,
        loops,
        watching,
        nightly,
        cores,
        submitting,
    )
    tables = {name: text for each in benchmarks for name, text in each.tables().items()}
    return {
        path: _MARKED.sub(lambda found: f"{found[1]}\n{tables[found[2]]}\n{found[3]}", path.read_text())
        for path in (ROOT / "README.md", *(ROOT / "docs").glob("*.md"))
    }


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text)
