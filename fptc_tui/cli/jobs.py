"""`jobs`, `stop` and `prune`."""

import time
from contextlib import suppress
from datetime import datetime

import click

from fptc_store.jobs import KEPT_JOBS
from fptc_tui.cli.common import (
    COUNT,
    DURATION,
    Parsed,
    json_option,
    open_store,
    options,
    show,
    show_json,
    store_option,
)
from fptc_tui.errors import InputError
from fptc_tui.text import counted, duration, parse_duration, plain, size


def _parse_since(text: str) -> float:
    """Read a moment from a date, or from how long ago it was."""
    with suppress(InputError):
        return time.time() - parse_duration(text)
    try:
        return datetime.fromisoformat(text.strip().replace("/", "-")).timestamp()
    except (ValueError, OverflowError):
        raise InputError(
            f"{text!r} is neither a duration such as 30d nor a date such as 2026-01-31."
        ) from None


@click.command()
@click.argument("which", metavar="[JOB]", required=False)
@click.option("--name", help="Only the jobs with this name.")
@click.option("--since", type=Parsed("when", _parse_since), help="Only those that ran since, as in 30d.")
@click.option(
    "--limit", type=COUNT, help="List this many of the ended jobs. Default: 20, or all with --since."
)
@options(json_option, store_option)
def jobs(which: str | None, name: str | None, since: float | None, limit: int | None, as_json: bool) -> None:
    """List this machine's and the cluster's jobs. JOB, an id or a name, shows one in full."""
    from fptc_tui.report import jobs as report

    is_search = (which, name, since) != (None, None, None)
    limit = limit or (report.MOST_ENDED if (which, since) == (None, None) else KEPT_JOBS)
    found = report.current_jobs(open_store(), max(limit, KEPT_JOBS) if is_search else limit)
    found = [job for job in found if name is None or job.name == plain(name)]
    live = [job for job in found if job.state in report.LIVE]
    found = live + [job for job in found[len(live) :] if job.updated >= (since or 0)][:limit]
    found = found if which is None else report.named(found, which)[:1]
    if as_json:
        show_json({"jobs": list(map(report.document, found))})
    elif not found:
        show("No job matches." if is_search else report.NO_JOBS)
    else:
        if which is None:
            from fptc_tui.report.as_rich import print_table

            print_table(report.jobs_table(found))
        for job in found if which is not None else live:
            show(*report.detail_lines(job), "")


@click.command()
@click.argument("which", metavar="JOB")
@store_option
def stop(which: str) -> None:
    """End a running job and all that it started, or cancel a queued one. JOB is an id or a name."""
    from fptc_tui.report import jobs as report
    from fptc_tui.service import stopping

    found = report.named(report.current_jobs(store := open_store(), KEPT_JOBS), which)
    job, *others = [each for each in found if each.state in report.LIVE] or found[:1]
    if others:
        ids = ", ".join(each.id for each in (job, *others))
        raise InputError(f"{which!r} names several jobs that have not ended. Give one of their ids: {ids}.")
    stopping.stop(store, job)
    show(f"Stopped {job.name} (job {job.id}).")


@click.command()
@click.option("--older-than", "age", type=DURATION, default="30d", help="Since they ended. Default: 30d.")
@click.option("--dry-run", is_flag=True, help="Only list what would be removed.")
@store_option
def prune(age: float, dry_run: bool) -> None:
    """Remove ended jobs and their logs. Their runs stay in `history`, and so do all timings and fits."""
    from fptc_tui.report import as_rich
    from fptc_tui.report.jobs import MOST_ENDED, jobs_table
    from fptc_tui.service import pruning

    old = pruning.ended_before(store := open_store(), age)
    logs = f", with {size(count)} of logs" if (count := pruning.log_bytes(store, old)) else ""
    told = f"{counted(len(old), 'job')} that ended over {duration(age)} ago{logs}."
    if not dry_run:
        pruning.remove(store, old)
    elif old:
        as_rich.print_table(jobs_table(sorted(old, key=lambda job: -job.updated)[:MOST_ENDED]))
    show(f"Would remove {told}" if dry_run else f"Removed {told}")


COMMANDS = [jobs, stop, prune]
