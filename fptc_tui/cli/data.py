"""`inspect`, and the options of every command that reads data."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from fptc_tui.cli.common import choice, json_option, options, say, show, show_json, store_option
from fptc_tui.cli.progress import progress
from fptc_tui.data.options import ReadOptions, expand, path_of
from fptc_tui.errors import InputError
from fptc_tui.report.answers import dataset_lines
from fptc_tui.text import plain

if TYPE_CHECKING:
    from fptc_tui.data.load import Loaded

reading_options = options(
    click.option("--target", metavar="COLUMN", help="The label, by name or position (1 is first, -1 last)."),
    click.option(
        "--task", type=choice("classification", "regression"), help="Override what the label suggests."
    ),
    click.option("--drop", metavar="COLUMN", multiple=True, help="Leave a column out. Repeats."),
    click.option(
        "--keep", metavar="COLUMN", multiple=True, help="Keep a column that looks like an id. Repeats."
    ),
    click.option("--text", metavar="COLUMN", multiple=True, help="Vectorise it as free text. Repeats."),
    click.option(
        " /--no-text", "find_text", default=True, help="Drop the free text that --text does not name."
    ),
    click.option("--scale/--no-scale", default=True, help="Standardise the features (the default)."),
    click.option("--separator", metavar="MARK", help="Between cells: a character, tab or space."),
    click.option("--encoding", metavar="NAME", help="Of a text file. Default: UTF-8."),
    click.option("--header/--no-header", default=None, help="Whether the table starts with column names."),
    click.option("--skip-rows", type=click.IntRange(0, 10**6), metavar="N", help="Lines above the table."),
    click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark."),
    click.option(
        "--dates", type=choice("day-first", "month-first"), help="The order in dates like 01/02/2024."
    ),
    click.option(
        "--missing", metavar="TEXT", multiple=True, help="Another spelling of a missing value. Repeats."
    ),
    click.option("--sheet", metavar="NAME", help="Of a workbook. Default: the largest."),
)


@contextmanager
def reading_progress(source: str) -> Iterator[Callable[[float], None]]:
    name = plain(path_of(source).name)
    with progress(plain_every=3) as update:
        yield lambda share: update(share, 1, f"Reading {name}: {share:.0%}", None)


def _read(source: str, reading: ReadOptions) -> "Loaded":
    from fptc_tui.data.load import load

    with reading_progress(source) as on_share:
        return load(source, reading, None, on_share)


def take_reading(arguments: dict[str, Any]) -> ReadOptions:
    """Take the reading options out of a command's arguments."""
    return ReadOptions(**{name: arguments.pop(name) for name in ReadOptions.__struct_fields__})


def _about(loaded: "Loaded") -> dict[str, Any]:
    return {
        "dataset": loaded.name,
        "rows": loaded.X.shape[0],
        "columns": loaded.columns,
        "features": loaded.X.shape[1],
        "sparse": hasattr(loaded.X, "nnz"),
        "target": loaded.target,
        "task": loaded.task,
        "classes": loaded.classes or None,
        "notes": loaded.notes,
    }


@click.command()
@click.argument("data", nargs=-1, required=True)
@options(reading_options, json_option, store_option)
def inspect(data: tuple[str, ...], as_json: bool, **reading: Any) -> int:
    """Show how DATA is read: its shape, its label, and what was dropped, filled or encoded."""
    sources = [source for name in data for source in expand(name)]
    several = len(sources) > 1 or Path(data[0]).is_dir()
    found, refused = [], []
    for source in sources:
        try:
            found.append(_about(_read(source, ReadOptions(**reading))))
        except InputError as error:
            if not several:
                raise
            refused.append(str(error))
            say(f"Skipped {error}")
    if as_json:
        show_json({"datasets": found, "skipped": refused} if several else found[0])
    else:
        show(*(line for about in found for line in dataset_lines(about)))
    return 0 if found else InputError.exit_status


COMMANDS = [inspect]
