"""Commands that start, watch and stop the study."""

from pathlib import Path
from typing import IO, Any

import click

from fptc_store import Store
from fptc_tui.cli import spreading as on_cluster
from fptc_tui.cli.cluster import slurm_options, take_placements
from fptc_tui.cli.common import (
    COUNT,
    COUNTS,
    choice,
    json_option,
    open_store,
    options,
    refuse,
    say,
    show,
    show_json,
    store_option,
)
from fptc_tui.cli.data import reading_options
from fptc_tui.cli.progress import progress
from fptc_tui.data.options import ReadOptions, source_of
from fptc_tui.errors import InputError
from fptc_tui.slurm import queue
from fptc_tui.slurm.partitions import partitions, require_room
from fptc_tui.slurm.placement import Placement
from fptc_tui.study import control, requests, spreading
from fptc_tui.study.run_state import RunState
from fptc_tui.study.spread import Spread
from fptc_tui.text import counted

detach_option = click.option(
    "--detach", is_flag=True, help="Run in the background, after any run in progress."
)
run_options = options(
    click.option(
        "--model", "models", type=choice(*requests.MODELS), multiple=True, help="Repeats. Default: both."
    ),
    detach_option,
    click.option("--fresh", is_flag=True, help="Start a new run, and keep the old one."),
    slurm_options,
    store_option,
)


def _in_foreground(run_state: RunState, lock: IO[bytes], request: requests.Request | None) -> list[str]:
    """Run one request, or else the whole queue. Returns the sources that were refused."""
    from fptc_tui.study.runner import Runner
    from fptc_tui.study.worker_link import Stopped

    try:
        with progress(plain_every=10) as update:
            runner = Runner(run_state, lock, lambda at, line: update(at.done, at.total, at.summary(), line))
            if request is None:
                runner.drain()
                return []
            refused = runner.run(request).progress.refused
    except Stopped:
        say(spreading.CARRY_ON)
        raise click.Abort from None
    runner.hand_over()
    return refused


def _start(request: requests.Request, detach: bool, placements: list[Placement], nodes: int = 1) -> list[str]:
    run_state = RunState(open_store())
    say(f"The {request.title()} has {request.outline()}.")
    if placements:
        return on_cluster.run(run_state.store, [(request, each, nodes) for each in placements], detach)
    if detach:
        say(control.submit(run_state, request))
        return []
    request, lock = control.claim_for(run_state, request)
    return _in_foreground(run_state, lock, request)


@click.command()
@click.option(
    "--preset",
    type=choice(*requests.PRESETS),
    default="quick",
    show_default=True,
    help="quick takes about a minute, standard 15 minutes, and paper a day or more.",
)
@click.option(
    "--rounds", type=COUNT, metavar="N", help="Repeats of the whole grid. Stored rounds are reused."
)
@click.option("--features", type=COUNTS, help="The feature count of each group.")
@click.option("--rows", type=COUNTS, help="The row counts on each line.")
@click.option("--pool-rows", type=COUNT, metavar="N", help="Rows of the synthetic dataset.")
@click.option("--pool-features", type=COUNT, metavar="N", help="Features of the synthetic dataset.")
@click.option("--trees", type=COUNT, metavar="N", help="Of the forest. Default: 80.")
@click.option("--max-iter", type=click.IntRange(1, 10**9), metavar="N", help="Of logreg. Default: 10000.")
@click.option(
    "--seed", type=click.IntRange(0, 2**32 - 1), metavar="N", help="Of the data and the order of fits."
)
@click.option("--dry-run", is_flag=True, help="Only show the size of the run.")
@click.option(
    "--nodes",
    type=click.IntRange(1, 1000),
    default=1,
    metavar="N",
    help="Of the partition, to spread it over.",
)
@run_options
def calibrate(detach: bool, dry_run: bool, nodes: int, **settings: Any) -> None:
    """Measure this host's slopes on synthetic data (Algorithm 1). The same command again resumes it."""
    if not (placements := take_placements(settings)):
        refuse(["nodes"], "needs --partition")
    rooms = [require_room(partitions(), each.partition).usual_node().memory_bytes for each in placements]
    request = requests.calibration(free_bytes=min(rooms, default=None), **settings)
    if dry_run:
        show(f"The {request.title()} has {request.outline()}.")
    else:
        _start(request, detach, placements, nodes)


@click.command()
@click.argument("data", nargs=-1)
@click.option(
    "--runs",
    type=COUNT,
    metavar="N",
    default=requests.DEFAULT_RUNS,
    show_default=True,
    help="Fits of each model on each dataset. The paper used 100.",
)
@options(run_options, reading_options)
def evaluate(
    data: tuple[str, ...], runs: int, models: tuple[str, ...], detach: bool, fresh: bool, **reading: Any
) -> int:
    """Time real fits, to test the slopes (Algorithm 2). The same command again resumes it.

    DATA is files, folders, sklearn:NAME or openml:NAME. The default is scikit-learn's bundled sets.
    """
    placements = take_placements(reading)
    request = requests.evaluation(data, models, runs, ReadOptions(**reading), fresh)
    refused = set(_start(request, detach, placements))
    # A folder may hold other things; a file that was named must be usable.
    named = {source_of(Path(name).expanduser().absolute()) for name in data} | set(data)
    return InputError.exit_status if refused & named or refused >= set(request.sources) else 0


def _cluster_runs() -> list[dict[str, Any]]:
    spreads = Spread.unfinished(open_store())
    entries = queue.entries() if spreads else {}
    runs: list[dict[str, Any]] = [
        {"title": each.title, "state": each.state(entries)}
        | {key: getattr(each.progress(), key) for key in ("done", "total", "eta_seconds")}
        for each in spreads
    ]
    for spread, run in zip(spreads, runs, strict=True):
        if run["state"] == "done":
            spreading.gather(spread)
    return runs


@click.command()
@options(json_option, store_option)
def status(as_json: bool) -> None:
    """Show the progress of the run on this host, and of those on its cluster."""
    found, cluster = RunState(open_store()).status(), _cluster_runs()
    pane, queued = found.current, [entry.request.title() for entry in found.queue[1:]]
    if as_json:
        counts = {
            "done": pane.done,
            "total": pane.total,
            "eta_seconds": pane.eta_seconds if found.queue else None,
        }
        running = {"pid": pane.pid if found.state == "running" else None, "error": pane.error}
        show_json(
            {
                "state": found.state,
                **counts,
                "title": pane.title or None,
                "queued": queued,
                **running,
                "cluster": cluster,
            }
        )
        return
    show(
        *(
            f"{run['state'].capitalize()}: {run['title']}, {run['done']:,} of {run['total']:,} fits."
            for run in cluster
        )
    )
    if found.state == "idle":
        show(
            ("Idle on this host." if cluster else "Idle.")
            + (f" Last: {pane.title}, {pane.done:,} of {pane.total:,} fits." if pane.title else "")
        )
    else:
        show(
            f"{found.state.capitalize()}: {pane.title}, {pane.summary()}",
            *(f"Then: {title}" for title in queued),
        )
        if found.state == "paused":
            show(*filter(None, [pane.error]), "Carry on with `fptc-tui resume`.")


def _jobs_hint(store: Store) -> list[str]:
    """Point a user who may have meant a script to the command for that."""
    posted = *store.registry.unended(), *store.slurm_registry.unended()
    live = {job.id for job in posted if job.state == "running"} | {
        job.id for job in store.submissions.latest(0)
    }
    hint = "This command is for the study. To end a job that `fptc-tui jobs` lists, use `fptc-tui stop JOB`."
    return [hint] if live else []


@click.command()
@store_option
def pause() -> None:
    """Stop the runs on this host and on its cluster, keeping their results."""
    stopped = control.pause(RunState(store := open_store()))
    for spread in Spread.unfinished(store):
        stopped |= bool(spread.tasks_in(queue.entries()))
        spreading.stop(spread)
    hint = _jobs_hint(store)
    idle = "No study is running." if hint else "Nothing is running."
    show("Paused. Carry on with `fptc-tui resume`." if stopped else idle, *hint)


@click.command()
@options(detach_option, store_option)
def resume(detach: bool) -> None:
    """Carry on with all the paused and queued work."""
    run_state = RunState(open_store())
    terms = [each.terms for each in Spread.unfinished(run_state.store) if not each.progress().finished]
    if terms:
        waits = not (detach or run_state.entries())
        on_cluster.run(
            run_state.store, [(each.request, each.placement, each.nodes) for each in terms], not waits
        )
        if not run_state.entries():
            return
    lock = control.release_all(run_state)
    if lock is None:
        say(control.who_is_running(run_state))
    elif detach:
        say(f"Resumed in the background (pid {control.spawn_runner(run_state, lock)}).")
    else:
        _in_foreground(run_state, lock, None)


@click.command()
@store_option
def cancel() -> None:
    """Stop, and forget the unfinished work. Its timings are kept."""
    spreads = Spread.unfinished(store := open_store())
    for spread in spreads:
        spreading.stop(spread)
        spreading.forget(spread)
    show(
        f"Cancelled {counted(control.cancel(RunState(store)) + len(spreads), 'request')}.", *_jobs_hint(store)
    )


COMMANDS = [calibrate, evaluate, status, pause, resume, cancel]
