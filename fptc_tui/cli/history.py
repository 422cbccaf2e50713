"""`history`."""

import sys

import click

from fptc_tui.cli.common import (
    COUNT,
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
from fptc_tui.measure.host import find_host
from fptc_tui.text import counted

DRIFTED = 3
_SHOWN = 30


@click.command()
@click.option("--name", help="Only the runs and the fits that have this name.")
@click.option("--limit", type=COUNT, help=f"Show this many of the latest. Default: {_SHOWN}; all in JSON.")
@click.option("--all", "every", is_flag=True, help="Show every run and fit.")
@click.option("--check", is_flag=True, help="Exit with 3 if a job has drifted, or its latest run was late.")
@click.option("--accept", is_flag=True, help="Take the drift as the new normal, and predict from there on.")
@options(host_option, json_option, store_option)
def history(
    name: str | None,
    limit: int | None,
    every: bool,
    check: bool,
    accept: bool,
    host: str | None,
    as_json: bool,
) -> int:
    """Show the runs of your jobs and your tracked fits, against their usual times."""
    from fptc_tui.report import as_rich, terminal_plot
    from fptc_tui.report.history import NO_HISTORY, History, history_of
    from fptc_tui.report.job_runs import RunHistory, run_history

    store, most = open_store(), None if every else limit or (None if as_json else _SHOWN)
    where = find_host(store, host)

    def gathered() -> tuple[RunHistory, History]:
        return run_history(store, name, most, where if host else None), history_of(store, where, name, most)

    runs, fits = gathered()
    is_empty = not (runs.shown or fits.total)
    if name is not None and is_empty and (check or accept):  # a mistyped name would pass for ever
        raise InputError(
            f"No run or fit is tracked under the name {name!r}. `fptc-tui history` lists the names."
        )
    if accept:
        names = {each.run.name for each in runs.drifted} | {job[-1].fit.name for job in fits.drifted}
        runs.accept(store)
        fits.accept(store)
        say(f"Accepted the drift of {counted(len(names), 'job')}.")
        runs, fits = gathered()
    has_drifted = bool(runs.drifted or fits.drifted)
    if as_json:
        told = {"runs": runs.document(), "drift": has_drifted, "warnings": fits.warnings() + runs.warnings()}
        show_json(fits.document() | told)
    elif is_empty:
        show(NO_HISTORY)
    else:
        for table in (fits.table(), runs.table()):
            if table.rows:
                as_rich.print_table(table)
        if sys.stdout.isatty() and len(runs.shown) > 1:
            terminal_plot.print_figure(runs.figure(runs.shown[-1].run.name))
        elif sys.stdout.isatty() and len(fits.fits) > 1:
            terminal_plot.print_figure(fits.figure(fits.fits[-1][0].fit.name))
        show(*runs.warnings())
    return DRIFTED if check and (has_drifted or runs.late) else 0


COMMANDS = [history]
