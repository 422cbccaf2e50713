"""The options of `predict` and `plan`. Their work is in `asking`, which imports scikit-learn."""

from typing import Any

import click

from fptc_tui.cli.common import COUNT, DURATION, choice, host_option, json_option, options, store_option
from fptc_tui.cli.data import reading_options
from fptc_tui.predict.options import METHODS, VARIABLES, may_probe

question_options = options(
    click.option(
        "--model",
        required=True,
        help="logreg, forest, a scikit-learn class name, a dotted path, or your own as module:name.",
    ),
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
    click.option("--budget", type=DURATION, help="A hard limit on predicting, once the data is read."),
    click.option("--name", help="Learn only from the fits that were tracked under this name."),
    host_option,
)


def _start_helper(arguments: dict[str, Any]) -> None:
    """Now, so that it imports scikit-learn while we do."""
    if arguments["data"] and may_probe(arguments["method"]) and not arguments["host"]:
        from fptc_tui.predict.helper.link import LINK

        LINK.start()


@click.command()
@click.argument("data", required=False)
@question_options
@click.option("--rows", type=COUNT, metavar="N", help="Of the shape; or, with DATA, grow it to this many.")
@click.option("--features", type=COUNT, metavar="V", help="Of the shape.")
@click.option("--classes", type=click.IntRange(2, 10**6), metavar="M", help="Of the shape. Default: 2.")
@click.option("--deadline", type=DURATION, help="Exit with 3 if the upper bound misses it.")
@click.option(
    "--format", "format_", type=choice("text", "sbatch"), default="text", help="sbatch prints Slurm's limits."
)
@options(json_option, reading_options, store_option)
def predict(**arguments: Any) -> int:
    """Say how long a fit will take, from DATA or from a shape alone."""
    _start_helper(arguments)
    from fptc_tui.cli import asking

    return asking.predict(**arguments)


@click.command()
@click.argument("data")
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
