"""Commands that show what is stored."""

import sys
from functools import partial
from pathlib import Path

import click

from fptc_tui.cli.common import (
    choice,
    confirm_overwrite,
    host_option,
    json_option,
    open_store,
    options,
    refuse,
    say,
    show,
    store_option,
)
from fptc_tui.errors import InputError
from fptc_tui.measure.host import change_notice, find_host
from fptc_tui.report import export


@click.command()
@click.option("--about", type=choice("study", "predictions"), default="study", show_default=True)
@click.option(
    "--format", "format_", type=choice(*export.SUFFIXES), help="Default: by the suffix of -o, else markdown."
)
@click.option("-o", "--output", type=click.Path(path_type=Path), help="Write to this file.")
@click.option("--figures", type=choice("svg", "png"), help="Also save the figures, linked from the Markdown.")
@click.option(
    "--run", "runs", metavar="ID", multiple=True, help="Show this run in place of the latest. Repeats."
)
@click.option("--answer", metavar="ID", help="Of predictions, give this one in full. `last` is the latest.")
@click.option("--intercept", is_flag=True, help="Add each line's intercept to its predictions.")
@options(host_option, json_option, store_option)
def report(
    about: str,
    format_: str | None,
    output: Path | None,
    figures: str | None,
    runs: tuple[str, ...],
    answer: str | None,
    intercept: bool,
    host: str | None,
    as_json: bool,
) -> None:
    """Print or save the study's tables, of finished and partial runs alike; or the answers of `predict`."""
    from fptc_tui.report import as_rich, tables
    from fptc_tui.report.predictions import Predictions
    from fptc_tui.report.study import analyse
    from fptc_tui.report.ticket import Ticket, find_answer

    for_a_reader = not (format_ or output or as_json) and sys.stdout.isatty()
    format_ = "json" if as_json else format_ or export.format_of(output or Path())
    if figures and not (output and format_ == "markdown"):
        raise InputError("--figures saves images beside a Markdown file. Name it, as in -o report.md.")
    store = open_store()
    if about == "predictions" or answer is not None:
        refuse(("figures", "runs", "intercept"), "is for the study")
        kept = (
            Predictions.of(store, find_host(store, host), every_host=host is None)
            if answer is None
            else Ticket.of(store, find_answer(store, answer))
        )
        render, facts, built = partial(export.render_predictions, kept, format_), kept.facts(), kept.tables
    else:
        study = analyse(store.results(find_host(store, host)), runs, intercept)
        render, facts = partial(export.render, study, format_, output, figures), tables.facts(study)
        built = partial(tables.study_tables, study)
        if host is None and (notice := change_notice(store)):
            say(notice)
    if output:
        confirm_overwrite(output)
        export.write_file(output, render())
        say(f"Wrote {output}")
    elif for_a_reader and ((found := built()) or answer):
        show(*(f"{name}: {value}" for name, value in facts), "")
        for table in found:
            as_rich.print_table(table)
    else:
        click.echo(render(), nl=False)


@click.command()
@store_option
def runs() -> None:
    """List every stored run, for `report --run`."""
    from fptc_tui.report import as_rich, hosts

    table = hosts.runs_table(open_store())
    if table.rows:
        as_rich.print_table(table)
    else:
        show("No runs yet. Start with `fptc-tui calibrate`.")


COMMANDS = [report, runs]
