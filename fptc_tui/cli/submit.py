"""`submit`: from its options to a request."""

import re
from typing import Any

import click

from fptc_tui.cli.cluster import CANCELLED, interruptible, slurm_options, take_placements
from fptc_tui.cli.common import (
    DURATION,
    Parsed,
    as_python_takes_it,
    open_store,
    options,
    program_arguments,
    sandbox_options,
    say,
    store_option,
    typed_options,
    unattended_options,
)
from fptc_tui.cli.defaults import project_defaults
from fptc_tui.cli.predict import script_request
from fptc_tui.errors import InputError
from fptc_tui.predict.options import MOST_CORES
from fptc_tui.service.requests import Feedback, SubmitRequest
from fptc_tui.text import parse_duration, parse_memory

_LONGEST_SECONDS = 365 * 86400
_MOST_RETRIES = 10
_FOR_THE_JOB = "seconds", "memory_bytes", "name", "no_rehearsal", "notify", "quiet", "retries"


def parse_time_limit(text: str) -> float:
    """Read a duration of ours, or any of sbatch's forms, in which a bare number is minutes."""
    if found := re.fullmatch(r"(?:(\d{1,9})-)?(\d{1,9}(?::\d{1,9}){0,2})", text.strip(), re.A):
        amounts = [int(amount) for amount in found[2].split(":")]
        units = (3600, 60, 1) if found[1] or len(amounts) == 3 else (60, 1)
        seconds: float = int(found[1] or 0) * 86400 + sum(a * b for a, b in zip(amounts, units, strict=False))
    elif re.fullmatch(r"[\d.]+", text.strip()):
        seconds = 60 * parse_duration(text)
    else:
        seconds = parse_duration(text)
    if not 0 < seconds <= _LONGEST_SECONDS:
        raise InputError(
            f"{text!r} is no time limit from a minute to a year. Write it like 90m or 1-12:00:00."
        )
    return seconds


def _warnings_only(line: str) -> None:
    if line.startswith("Warning"):
        say(line)


def _parse_memory_limit(text: str) -> int:
    return 0 if re.fullmatch(r"0+[kmgt]?", text.strip().lower()) else parse_memory(text)


_MEMORY = Parsed("size", _parse_memory_limit, lambda count: f"{count // 1024}K")


@click.command(context_settings={"allow_interspersed_args": False})
@slurm_options
@click.option(
    "--cores", type=click.IntRange(1, MOST_CORES), metavar="N", help="Default: as many as pay their way."
)
@click.option(
    "--time",
    "seconds",
    type=Parsed("limit", parse_time_limit, "{:f}s".format),
    help="In place of the predicted.",
)
@click.option("--mem", "memory_bytes", type=_MEMORY, help="In place of the predicted; 0 for all of a node's.")
@click.option("--dry-run", is_flag=True, help="Price it, and only print the batch script.")
@click.option("--wait", is_flag=True, help="Follow it to its end. Ctrl-C cancels it.")
@click.option("--name", help="For the job and its fits. Default: the script's.")
@click.option("--deadline", type=DURATION, help="Warn as soon as it is likely to run longer than this.")
@click.option("--budget", type=DURATION, help="The most that the rehearsal may take. Default: 2m.")
@click.option(
    "--no-rehearsal", is_flag=True, help="Queue it at once, with --time or an earlier run's limits."
)
@click.option(
    "--retries",
    type=click.IntRange(0, _MOST_RETRIES),
    default=0,
    metavar="N",
    help="After a time or memory limit, queue it again with twice as much. It must be safe to run twice.",
)
@unattended_options
@sandbox_options
@options(store_option, program_arguments)
def submit(dry_run: bool, wait: bool, is_module: bool, **given: Any) -> int:
    """Price a script on a Slurm node, and queue it with fitting limits. All after SCRIPT is the script's."""
    queue_limit = given["queue_limit"]
    given["script"], given["arguments"] = as_python_takes_it(is_module, given["script"], given["arguments"])
    given |= project_defaults(given["script"])
    if not given["partition"]:
        raise click.UsageError("Missing option '--partition'. It goes before the script.")
    placement, *others = take_placements(given, has_defaults=True)
    if others:
        raise InputError("A job goes to one partition. `predict --script` compares several.")
    if ours := next((key for key in placement.options if key == "time" or key.startswith("mem")), None):
        raise InputError(f"Give {ours} as --{ours.partition('-')[0]}, so that it can be checked.")
    if dry_run and wait:
        raise InputError("--dry-run queues nothing to --wait for. Choose one.")
    if dry_run and given["retries"]:
        raise InputError("--retries needs a second job, which --dry-run does not print. Choose one.")
    from fptc_tui.cli import submitted
    from fptc_tui.service import queueing, submitting

    own = {name: given.pop(name) for name in _FOR_THE_JOB}
    own["options"] = typed_options("wait", "is_module")
    request = SubmitRequest(rehearsal=script_request(**given), placement=placement, **own)
    store, tell = open_store(), _warnings_only if request.quiet else say
    with interruptible(CANCELLED):
        prepared = submitting.prepare(store, request, Feedback(tell))
        if dry_run:
            submitted.show_script(prepared)
            return 0
    with interruptible(CANCELLED, signals=()):  # a hang-up from now on leaves the job queued
        submission = queueing.queue_job(prepared, tell)
    if not request.quiet:
        submitted.show_queued(submission)
    return submitted.wait_for(store, submission, queue_limit, request.quiet) if wait else 0


COMMANDS = [submit]
