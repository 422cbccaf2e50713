"""A report in any format, and files written whole."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from fptc_store.folder import write_export
from fptc_tui.errors import FptcError, InputError

if TYPE_CHECKING:
    from fptc_tui.report.predictions import Predictions
    from fptc_tui.report.study import Study
    from fptc_tui.report.table import Table
    from fptc_tui.report.ticket import Ticket

SUFFIXES = {"markdown": ".md", "csv": ".csv", "latex": ".tex", "json": ".json"}


def json_text(document: object) -> str:
    """Write JSON. msgspec writes null for NaN and infinity."""
    return msgspec.json.format(msgspec.json.encode(document)).decode() + "\n"


def format_of(path: Path) -> str:
    return next((name for name, suffix in SUFFIXES.items() if suffix == path.suffix.lower()), "markdown")


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except (FileNotFoundError, IsADirectoryError, NotADirectoryError) as error:
        raise InputError(
            f"Cannot write {path}: {error.strerror}. Name a file in a folder that exists."
        ) from error
    except OSError as error:
        raise FptcError(f"Cannot write {path}: {error.strerror}. Choose another place.") from error


def write_file(path: Path, text: str) -> None:
    """Write an export. A failure leaves the file that was there."""
    with _writing(path):
        if path.exists() and not path.is_file():
            path.write_bytes(text.encode())  # a pipe or a device must not be replaced
        else:
            write_export(path.resolve(), text.encode())


def _written(about: str, facts: list[tuple[str, str]], tables: "list[Table]", format_: str) -> str:
    from fptc_tui.report import as_csv, as_latex, as_markdown

    if format_ == "markdown":
        return as_markdown.markdown(about, facts, tables)
    return as_csv.csv_text(facts, tables) if format_ == "csv" else as_latex.latex(facts, tables)


def render(study: "Study", format_: str, path: Path | None = None, figures: str | None = None) -> str:
    """Write the study's report."""
    # With `figures` (svg or png), the images are saved beside `path` and linked.
    from fptc_tui.report import as_json, as_markdown, figure_files, tables
    from fptc_tui.report.figures import study_figures

    if format_ == "json":
        return json_text(as_json.document(study))
    parts = tables.facts(study), tables.study_tables(study)
    if not (path and figures and format_ == "markdown"):
        return _written("study", *parts, format_)
    with _writing(path):
        return as_markdown.markdown(
            "study", *parts, figure_files.save_figures(study_figures(study), path, figures)
        )


def render_predictions(found: "Predictions | Ticket", format_: str) -> str:
    if format_ == "json":
        return json_text(found.document())
    return _written(
        "answer" if hasattr(found, "answer") else "predictions", found.facts(), found.tables(), format_
    )
