"""The options of `predict` and `plan`. Their work is in `asking` and `scripts`, which import scikit-learn."""

from collections.abc import Iterable
from typing import Any

import click
from click.core import ParameterSource

from fptc_tui.cli.common import COUNT, DURATION, choice, host_option, json_option, options, store_option
from fptc_tui.cli.data import reading_options
from fptc_tui.errors import InputError
from fptc_tui.predict.options import METHODS, VARIABLES, may_probe
from fptc_tui.text import plain

_MODEL_HELP = "logreg, forest, a scikit-learn class name, a dotted path, or your own as module:name."
_FOR_A_SCRIPT = "script", "trust", "allow_network"
_FOR_ANY_ANSWER = "budget", "deadline", "format_", "as_json"
question_options = options(
    click.option(
        "--prepare", is_flag=True, help="Give your own model the encoded matrix, not the table as read."
    ),
    click.option(
        "--param", "params", metavar="KEY=VALUE", multiple=True, help="A parameter of the model. Repeats."
    ),
    click.option("--grid", metavar="KEY=A,B,C", multiple=True, help="Ask about a grid search. Repeats."),
    click.option(
        "--cv", type=click.IntRange(2, 10**6), metavar="N", help="The folds of the search. Default: 5."
    ),
    click.option("--method", type=choice(*METHODS), default="auto", show_default=True),
    click.option(
        "--budget", type=DURATION, help="A hard limit on predicting, once the data is read. A script's is 2m."
    ),
    click.option("--name", help="Learn only from the fits that were tracked under this name."),
    host_option,
)


def _start_helper(arguments: dict[str, Any]) -> None:
    """Now, so that it imports scikit-learn while we do."""
    if arguments["data"] and may_probe(arguments["method"]) and not arguments["host"]:
        from fptc_tui.predict.helper.link import LINK

        LINK.start()


def _refuse(names: Iterable[str], why: str) -> None:
    context = click.get_current_context()
    for option in context.command.params:
        if option.name in names and context.get_parameter_source(option.name) is ParameterSource.COMMANDLINE:
            raise InputError(f"{option.opts[0]} {why}.")


@click.command()
@click.argument("words", nargs=-1, metavar="[DATA | -- ARGS]")
@click.option("--model", help=_MODEL_HELP)
@question_options
@click.option("--rows", type=COUNT, metavar="N", help="Of the shape; or, with DATA, grow it to this many.")
@click.option("--features", type=COUNT, metavar="V", help="Of the shape.")
@click.option("--classes", type=click.IntRange(2, 10**6), metavar="M", help="Of the shape. Default: 2.")
@click.option("--deadline", type=DURATION, help="Exit with 3 if the upper bound misses it.")
@click.option(
    "--format", "format_", type=choice("text", "sbatch"), default="text", help="sbatch prints Slurm's limits."
)
@click.option("--script", metavar="FILE", help="Rehearse a Python script, with the ARGS that follow `--`.")
@click.option("--trust", is_flag=True, help="Rehearse even where the kernel cannot confine the script.")
@click.option("--allow-network", is_flag=True, help="Let the rehearsed script make TCP connections.")
@options(json_option, reading_options, store_option)
def predict(words: tuple[str, ...], **arguments: Any) -> int:
    """Say how long a fit will take, from DATA or from a shape alone; or how long a script will."""
    if arguments["as_json"] and arguments["format_"] == "sbatch":
        raise InputError("--json and --format sbatch both want standard output. Choose one.")
    if arguments["script"] is not None:
        wanted = {name: arguments.pop(name) for name in (*_FOR_A_SCRIPT, *_FOR_ANY_ANSWER)}
        _refuse(arguments, "does not go with --script. A script's own options go after `--`")
        from fptc_tui.cli import scripts

        return scripts.predict(words, **wanted)
    _refuse(_FOR_A_SCRIPT, "is for --script")
    if arguments["model"] is None:
        raise click.UsageError("Missing option '--model', or '--script'.")
    if len(words) > 1:
        raise click.UsageError(f"Got unexpected extra argument ({plain(words[1])})")
    arguments = {name: value for name, value in arguments.items() if name not in _FOR_A_SCRIPT}
    _start_helper(arguments := arguments | {"data": next(iter(words), None)})
    from fptc_tui.cli import asking

    return asking.predict(**arguments)


@click.command()
@click.argument("data")
@click.option("--model", required=True, help=_MODEL_HELP)
@question_options
@click.option("--deadline", type=DURATION, required=True, help="Such as 90s, 15m or 2h.")
@click.option(
    "--vary", type=choice(*VARIABLES), default="rows", show_default=True, help="What to find the most of."
)
@options(json_option, reading_options, store_option)
def plan(**arguments: Any) -> int:
    """Find the most rows, trees or iterations that meet a deadline. Exits with 3 if nothing does."""
    _start_helper(arguments)
    from fptc_tui.cli import asking

    return asking.plan(**arguments)


COMMANDS = [predict, plan]
