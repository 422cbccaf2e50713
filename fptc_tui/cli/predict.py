"""`predict` and `plan`: from their options to a request."""

import sys
from contextlib import nullcontext
from itertools import takewhile
from typing import Any

import click

from fptc_tui.cli.cluster import CANCELLED, cores_option, interruptible, slurm_options, take_placements
from fptc_tui.cli.common import (
    COUNT,
    DURATION,
    Parsed,
    as_python_takes_it,
    choice,
    command_start,
    host_option,
    json_option,
    open_store,
    options,
    refuse,
    sandbox_options,
    say,
    store_option,
)
from fptc_tui.cli.data import reading_options, reading_progress, take_reading
from fptc_tui.errors import InputError
from fptc_tui.instrument.programs.finding import checked_program
from fptc_tui.predict.options import METHODS, VARIABLES
from fptc_tui.sandbox.protection import network_of
from fptc_tui.service.requests import Feedback, ModelRequest, PlanRequest, ScriptRequest
from fptc_tui.slurm.placement import Placement
from fptc_tui.text import parse_effort, parse_scale, plain

_MODEL_HELP = "logreg, forest, a scikit-learn class name, a dotted path, or your own as module:name. Repeats."
_FOR_A_SCRIPT = "script", "module", "trust", "allow_loading", "allow_network", "show_output"
_FOR_ANY_ANSWER = "budget", "deadline", "cores", "effort"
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
    cores_option,
    host_option,
    slurm_options,
)

script_options = options(
    click.option(
        "--script",
        metavar="FILE",
        help="Rehearse a script, a notebook or a Python command. ARGS follow `--`.",
    ),
    click.option("-m", "module", metavar="MODULE", help="Rehearse a module, as `python -m` would run it."),
    sandbox_options,
    click.option("--show-output", is_flag=True, help="Pass all that the script prints to standard error."),
)


def _ask(request: ModelRequest | ScriptRequest, placements: list[Placement]) -> list[Any]:
    from fptc_tui.service.asking import ask

    with interruptible(CANCELLED) if placements else nullcontext():
        return ask(open_store(), request, placements, Feedback(say, reading_progress))


def _typed_words() -> list[str]:
    """Return the words after `predict`, without what the app adds."""
    words = sys.argv[sys.argv.index("predict") + 1 :] if "predict" in sys.argv else []
    return words[1:] if words[:1] == ["--json"] else words


def script_request(
    script: str, arguments: tuple[str, ...], allow_network: bool, allow_loading: bool, **others: Any
) -> ScriptRequest:
    network = network_of(allow_network, allow_loading)
    program = checked_program(script, arguments)
    return ScriptRequest(script=program, words=(script, *arguments), network=network, **others)


def _script_request(words: tuple[str, ...], arguments: dict[str, Any]) -> ScriptRequest:
    wanted = {name: arguments.pop(name) for name in (*_FOR_A_SCRIPT, *_FOR_ANY_ANSWER, "scale")}
    refuse(arguments, "does not go with --script. A script's own options go after `--`")
    script, module = wanted.pop("script"), wanted.pop("module")
    if script is not None and module is not None:
        raise InputError("--script and -m both name the code. Choose one.")
    first, rest = as_python_takes_it(script is None, module if script is None else script, words)
    return script_request(first, rest, started=command_start(), **wanted)


def _is_about_a_script(arguments: dict[str, Any]) -> bool:
    return arguments["script"] is not None or arguments["module"] is not None


def _only_data(words: tuple[str, ...], arguments: dict[str, Any]) -> str | None:
    """Check the words of a question about models, and return its DATA."""
    refuse(_FOR_A_SCRIPT, "is for --script")
    if not arguments["models"]:
        raise click.UsageError("Missing option '--model', or '--script'.")
    if len(words) > 1:
        raise click.UsageError(f"Got unexpected extra argument ({plain(words[1])})")
    return next(iter(words), None)


def _model_request(words: tuple[str, ...], arguments: dict[str, Any], with_curve: bool) -> ModelRequest:
    data = _only_data(words, arguments)
    if data and (arguments["features"] or arguments["classes"]):
        raise InputError(
            "--features and --classes describe a shape, and DATA has its own. Give one or the other."
        )
    if not data and not (arguments["rows"] and arguments["features"]):
        raise InputError("Give DATA, or a shape with --rows N and --features V.")
    own = {name: value for name, value in arguments.items() if name not in _FOR_A_SCRIPT}
    return ModelRequest(data=data, reading=take_reading(own), with_curve=with_curve, **own)


class _PredictCommand(click.Command):
    """For a table `--scale` is a flag, which standardises it. For a script it takes a factor."""

    _FACTOR = click.Option(["--scale"], type=Parsed("factor", parse_scale))

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        own = takewhile(lambda word: word != "--", args)
        ctx.meta["is_script"] = any(word.startswith(("--script", "-m")) for word in own)
        return super().parse_args(ctx, args)

    def get_params(self, ctx: click.Context) -> list[click.Parameter]:
        is_script = ctx.meta.get("is_script")
        return [
            self._FACTOR if is_script and each.name == "scale" else each for each in super().get_params(ctx)
        ]


@click.command(
    cls=_PredictCommand, epilog="With --script or -m, --scale N answers for N times the training data."
)
@click.argument("words", nargs=-1, metavar="[DATA | -- ARGS]")
@click.option("--model", "models", multiple=True, help=_MODEL_HELP)
@question_options
@click.option(
    "--effort",
    type=Parsed("share", parse_effort),
    help="The share of the predicted time to spend on predicting, such as 20%. Default: 5%, up to 5 minutes.",
)
@click.option("--rows", type=COUNT, metavar="N", help="Of the shape; or, with DATA, grow it to this many.")
@click.option("--features", type=COUNT, metavar="V", help="Of the shape.")
@click.option("--classes", type=click.IntRange(2, 10**6), metavar="M", help="Of the shape. Default: 2.")
@click.option("--deadline", type=DURATION, help="Exit with 3 if the upper bound misses it.")
@click.option(
    "--format", "format_", type=choice("text", "sbatch"), default="text", help="sbatch prints Slurm's limits."
)
@script_options
@click.option("--no-save", is_flag=True, help="Leave the answer out of the store's list.")
@options(json_option, reading_options, store_option)
def predict(words: tuple[str, ...], as_json: bool, format_: str, no_save: bool, **arguments: Any) -> int:
    """Say how long a fit will take, from DATA or from a shape alone; or how long a script will."""
    from fptc_tui.cli.answers import deliver
    from fptc_tui.service.keeping import keep

    placements = take_placements(arguments)
    if as_json and format_ == "sbatch":
        raise InputError("--json and --format sbatch both want standard output. Choose one.")
    if len(placements) > 1 and format_ == "sbatch":
        raise InputError("--format sbatch gives the lines of one job. Name one partition.")
    count = max(len(placements), 1) * max(len(arguments["models"]), 1)
    is_script = _is_about_a_script(arguments)
    request = _script_request(words, arguments) if is_script else _model_request(words, arguments, as_json)
    answers = _ask(request, placements)
    if not no_save:
        answers = [keep(open_store(), request, each, _typed_words()) for each in answers]
    status = deliver(answers, as_json, format_ == "sbatch", several=count > 1)
    return status if len(answers) == count else 1


def _script_plans(
    words: tuple[str, ...], placements: list[Placement], arguments: dict[str, Any]
) -> list[Any]:
    from fptc_tui.service.results import PlanResult

    del arguments["options"]  # a script's plan is always a list of them
    request = _script_request(words, arguments | {"effort": None, "scale": None})
    return [PlanResult.of_script(each, arguments["deadline"]) for each in _ask(request, placements)]


def _plan_request(words: tuple[str, ...], arguments: dict[str, Any]) -> PlanRequest:
    if not arguments["options"]:
        refuse(("scoring", "ordered"), "is for --options")
    data = _only_data(words, arguments)
    if data is None:
        raise click.UsageError("Missing argument 'DATA'.")
    own = {name: value for name, value in arguments.items() if name not in _FOR_A_SCRIPT}
    return PlanRequest(data=data, reading=take_reading(own), **own)


@click.command()
@click.argument("words", nargs=-1, metavar="[DATA | -- ARGS]")
@click.option("--model", "models", multiple=True, help=_MODEL_HELP)
@question_options
@click.option("--deadline", type=DURATION, required=True, help="Such as 90s, 15m or 2h.")
@click.option(
    "--vary", type=choice(*VARIABLES), default="rows", show_default=True, help="What to find the most of."
)
@click.option("--options", is_flag=True, help="Compare all the ways to meet it, by their times and scores.")
@click.option(
    "--scoring",
    metavar="NAME",
    help="The options' metric, as scikit-learn names it. Default: roc_auc, accuracy or r2.",
)
@click.option(
    "--ordered", is_flag=True, help="The rows are in time order, so score the options on the last ones."
)
@script_options
@options(json_option, reading_options, store_option)
def plan(words: tuple[str, ...], as_json: bool, **arguments: Any) -> int:
    """Find what to change so that a fit or a script meets a deadline. Exits with 3 if nothing does."""
    from fptc_tui.cli.answers import deliver_plans

    placements = take_placements(arguments)
    count = max(len(placements), 1) * max(len(arguments["models"]), 1)
    if _is_about_a_script(arguments):
        plans = _script_plans(words, placements, arguments)
    else:
        plans = _ask(_plan_request(words, arguments), placements)
    status = deliver_plans(plans, as_json, several=count > 1)
    return status if len(plans) == count else 1


COMMANDS = [predict, plan]
