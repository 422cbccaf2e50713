"""The options that send work to a Slurm partition, and a wait that no signal ends untidily."""

import signal
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import click

from fptc_tui.cli.common import DURATION, options, refuse, say
from fptc_tui.cli.defaults import project_defaults
from fptc_tui.errors import InputError
from fptc_tui.predict.options import MOST_CORES
from fptc_tui.slurm.placement import NAMED_OPTIONS, QUEUE_LIMIT_SECONDS, Placement, read_options

CANCELLED = "Interrupted. No job is left in the queue."
cores_option = click.option(
    "--cores", type=click.IntRange(1, MOST_CORES), metavar="N", help="Answer for this many cores."
)
slurm_options = options(
    click.option(
        "--partition", metavar="P", multiple=True, help="Do the work on a node of this Slurm partition."
    ),
    *(click.option(f"--{name}", metavar="NAME", help=f"Slurm's --{name}.") for name in NAMED_OPTIONS),
    click.option("--sbatch", metavar="KEY[=VALUE]", multiple=True, help="Another sbatch option. Repeats."),
    click.option(
        "--setup",
        metavar="LINE",
        multiple=True,
        help="A shell line to run first, such as `module load`. Repeats.",
    ),
    click.option("--queue-limit", type=DURATION, help="Give up after this long in the queue. Default: 10m."),
)


def take_placements(arguments: dict[str, Any], has_defaults: bool = False) -> list[Placement]:
    """Return one for each partition, and take Slurm's options out of `arguments`."""
    given = {
        name: arguments.pop(name) for name in ("partition", *NAMED_OPTIONS, "sbatch", "setup", "queue_limit")
    }
    if not given["partition"]:
        refuse(given, "needs --partition")
    elif not has_defaults:
        given |= project_defaults(arguments.get("script"), ("account", "setup"))
    setup = tuple(line.replace("\r\n", "\n") for line in given["setup"] if line.strip())
    if not all(line.replace("\n", "").replace("\t", "").isprintable() for line in setup):
        raise InputError("--setup holds a control character, which a batch script cannot.")
    names = [name.strip() for each in given["partition"] for name in each.split(",")]
    if "" in names:
        raise InputError("--partition needs a name. `sinfo` lists them.")
    typed = [*given["sbatch"], *(f"{name}={given[name]}" for name in NAMED_OPTIONS if given[name])]
    limit = given["queue_limit"] or QUEUE_LIMIT_SECONDS
    return [Placement(name, read_options(typed), limit, setup) for name in dict.fromkeys(names)]


@contextmanager
def interruptible(farewell: str, signals: Iterable[int] = (signal.SIGTERM, signal.SIGHUP)) -> Iterator[None]:
    """Have these signals act as Ctrl-C does, so that the block can cancel its jobs."""
    heeded = [number for number in signals if signal.getsignal(number) != signal.SIG_IGN]
    before = {number: signal.signal(number, signal.default_int_handler) for number in heeded}
    try:
        yield
    except KeyboardInterrupt:
        say(farewell)
        raise click.Abort from None
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
