"""`watch`."""

import os
import subprocess
import sys
import time
from typing import Any
from uuid import uuid4

import click

from fptc_store import Store, folder
from fptc_tui.cli.common import (
    DURATION,
    as_python_takes_it,
    open_store,
    program_arguments,
    sandbox_options,
    show,
    store_option,
    typed_options,
    unattended_options,
)
from fptc_tui.cli.defaults import project_defaults
from fptc_tui.errors import FptcError
from fptc_tui.instrument.programs.finding import checked_program
from fptc_tui.live.watch.settings import SUBMISSION, WatchSettings
from fptc_tui.sandbox.protection import network_of

_STARTING_SECONDS = 20


def _detach(settings: WatchSettings, store: Store) -> None:
    with store.registry.claim(
        settings.job_id
    ):  # a job that could be neither listed nor logged is not started
        store.registry.withdraw(settings.job_id)
    with store.registry.new_log(settings.job_id) as log:
        python, *words = settings.command()
        streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
        # Unbuffered, so that the log's tail is current.
        line, environment = [python, "-u", *words], settings.environment()
        process = subprocess.Popen(line, env=environment, start_new_session=True, **streams)  # type: ignore[call-overload]
    deadline = time.monotonic() + _STARTING_SECONDS
    while (
        all(
            job.id != settings.job_id
            for job in (store.slurm_registry if folder.slurm_job() else store.registry).unended()
        )
        and time.monotonic() < deadline
    ):
        if (status := process.poll()) is not None:
            if status:
                raise FptcError(f"{settings.name} ended at once, with status {status}. See {log.name}")
            break
        time.sleep(0.02)
    if settings.quiet:
        return
    show(
        f"Started {settings.name} as job {settings.job_id} (pid {process.pid}). "
        "Follow it with `fptc-tui jobs`.",
        f"Its output goes to {log.name}",
    )


@click.command(context_settings={"allow_interspersed_args": False})
@click.option("--name", help="For the job and its fits. Default: the script's.")
@click.option("--deadline", type=DURATION, help="Warn as soon as it is likely to take longer than this.")
@click.option("--detach", is_flag=True, help="Run it in the background, with its output in a log.")
@click.option(
    "--budget", type=DURATION, default="60s", help="The most that a rehearsal may take. Default: 60s."
)
@click.option("--no-rehearsal", is_flag=True, help="Start at once, even with no earlier run to go by.")
@unattended_options
@sandbox_options
@store_option
@program_arguments
def watch(
    is_module: bool,
    script: str,
    arguments: tuple[str, ...],
    detach: bool,
    budget: float,
    no_rehearsal: bool,
    trust: bool,
    allow_loading: bool,
    allow_network: bool,
    quiet: bool,
    **given: Any,
) -> None:
    """Run a script, a notebook or a Python command, unchanged, and show its time left.

    All that follows SCRIPT is its own.
    """
    script, arguments = as_python_takes_it(is_module, script, arguments)
    title = checked_program(script, arguments).title
    store, script = open_store(), os.path.expanduser(script)  # noqa: PTH111 (it stays as it was typed)
    rehearsal = None if no_rehearsal else budget, trust, network_of(allow_network, allow_loading)
    submitted = os.environ.pop(SUBMISSION, "")  # it names this job, and none that the script starts
    job_id = submitted if submitted.isalnum() and store.submissions.find_open(submitted) else uuid4().hex[:12]
    given |= {} if job_id == submitted else project_defaults(script)  # `submit` has settled those
    settings = WatchSettings(
        script,
        arguments,
        given["name"] or title,
        str(store.path),
        job_id,
        given["deadline"],
        *rehearsal,
        given["notify"],
        quiet,
        typed_options("detach", "is_module"),
    )
    if detach:
        _detach(settings, store)
    else:
        os.execve(sys.executable, settings.command(), settings.environment())


COMMANDS = [watch]
