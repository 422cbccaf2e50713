"""Commands that show what is stored."""

import sys
from pathlib import Path

import click

from fptc_tui.cli.common import (
    choice,
    confirm_overwrite,
    host_option,
    json_option,
    open_store,
    options,
    say,
    show,
    show_json,
    store_option,
)
from fptc_tui.errors import InputError
from fptc_tui.measure.host import change_notice, find_host
from fptc_tui.report import export


@click.command()
@click.option(
    "--format", "format_", type=choice(*export.SUFFIXES), help="Default: by the suffix of -o, else markdown."
)
@click.option("-o", "--output", type=click.Path(path_type=Path), help="Write to this file.")
@click.option("--figures", type=choice("svg", "png"), help="Also save the figures, linked from the Markdown.")
@click.option(
    "--run", "runs", metavar="ID", multiple=True, help="Show this run in place of the latest. Repeats."
)
@click.option("--intercept", is_flag=True, help="Add each line's intercept to its predictions.")
@options(host_option, json_option, store_option)
def report(
    format_: str | None,
    output: Path | None,
    figures: str | None,
    runs: tuple[str, ...],
    intercept: bool,
    host: str | None,
    as_json: bool,
) -> None:
    """Print or save the study's tables, of finished and partial runs alike."""
    from fptc_tui.report import as_rich, tables
    from fptc_tui.report.study import analyse

    for_a_reader = not (format_ or output or as_json) and sys.stdout.isatty()
    format_ = "json" if as_json else format_ or export.format_of(output or Path())
    if figures and not (output and format_ == "markdown"):
        raise InputError("--figures saves images beside a Markdown file. Name it, as in -o report.md.")
    store = open_store()
    study = analyse(store.results(find_host(store, host)), runs, intercept)
    if host is None and (notice := change_notice(store)):
        say(notice)
    if output:
        confirm_overwrite(output)
        export.write_file(output, export.render(study, format_, output, figures))
        say(f"Wrote {output}")
    elif for_a_reader and (found := tables.study_tables(study)):
        show(*(f"{name}: {value}" for name, value in tables.facts(study)), "")
        for table in found:
            as_rich.print_table(table)
    else:
        click.echo(export.render(study, format_), nl=False)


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


@click.command()
@click.option("--name", help="Only the fits that were tracked under this name.")
@options(host_option, json_option, store_option)
def history(name: str | None, host: str | None, as_json: bool) -> None:
    """Show tracked real fits against their predictions, and any drift."""
    from fptc_tui.report import as_rich, terminal_plot
    from fptc_tui.report.history import NO_HISTORY, history_of

    store = open_store()
    fits = [fit for fit in store.journal.read(find_host(store, host).fingerprint) if name in (None, fit.name)]
    found = history_of(fits)
    if as_json:
        show_json(found.document())
    elif not fits:
        show(NO_HISTORY)
    else:
        as_rich.print_table(found.table())
        if sys.stdout.isatty() and len(fits) > 1:
            terminal_plot.print_figure(found.figure(fits[-1].name))


COMMANDS = [report, runs, history]
