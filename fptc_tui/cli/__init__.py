"""The command line. Each command imports its heavy parts itself, so that `--help` and `status` are quick."""

import gc
import io
import os
import sys

import click

from fptc_store import StoreError
from fptc_tui.cli import data, doctor, history, hosts, jobs, predict, results, runs, submit, watch
from fptc_tui.cli.common import open_store, say, store_option
from fptc_tui.errors import FptcError, InputError

INTERRUPTED = 130


@click.group(invoke_without_command=True, context_settings={"help_option_names": ["-h", "--help"]})
@store_option
@click.version_option(package_name="fptc-tui")
@click.pass_context
def cli(context: click.Context) -> int:
    """How long will this model take to train on this machine? With no command, opens the app."""
    if context.invoked_subcommand:
        return 0
    if not (sys.stdin and sys.stdin.isatty() and sys.stdout.isatty()):
        raise InputError(
            "The app needs a terminal (over SSH, use ssh -t). Without one, use the commands "
            "calibrate, evaluate, status, report and predict. See `fptc-tui --help`."
        )
    gc.disable()  # starting makes many objects and no garbage; `launch` turns it on again
    from fptc_tui.ui.launch import launch

    return launch(open_store())


for module in (runs, results, history, predict, watch, jobs, submit, data, hosts, doctor):
    for command in module.COMMANDS:
        cli.add_command(command)


def _run() -> int:
    try:
        return cli.main(prog_name="fptc-tui", standalone_mode=False) or 0
    except click.ClickException as error:
        error.show()
        return error.exit_code
    except (FptcError, StoreError) as error:
        say(f"Error: {error}")
        return getattr(error, "exit_status", 1)
    except (click.Abort, KeyboardInterrupt):
        return INTERRUPTED


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A cron job's locale is often ASCII.
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    status = _run()
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except OSError:
            # The terminal is gone, and Python's own last flush would change our exit status.
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
    sys.exit(status)
