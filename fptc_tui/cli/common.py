"""Options and output that several commands share."""

import sys
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import click
from click.core import ParameterSource

from fptc_store import Store
from fptc_tui.errors import InputError
from fptc_tui.instrument.programs.installed import MODULE_FLAG
from fptc_tui.masking import mask_text
from fptc_tui.measure.process import process_age
from fptc_tui.predict.options import MOST_ROWS
from fptc_tui.report.export import json_text
from fptc_tui.text import parse_counts, parse_duration, plain

Function = TypeVar("Function", bound=Callable[..., Any])
COUNT = click.IntRange(1, MOST_ROWS)


class Parsed(click.ParamType):  # type: ignore[type-arg]
    def __init__(self, name: str, parse: Callable[[str], Any], write: Callable[[Any], str] = str) -> None:
        self.name, self._parse, self.write = name, parse, write

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        try:
            return self._parse(value)
        except InputError as error:
            self.fail(str(error), param, ctx)


DURATION = Parsed("duration", parse_duration, "{:f}s".format)
COUNTS = Parsed("A,B,...", parse_counts)


def choice(*names: str) -> "click.Choice[str]":
    return click.Choice(names, case_sensitive=False)


def options(*decorators: Callable[[Any], Any]) -> Callable[[Function], Function]:
    def apply(function: Function) -> Function:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return apply


def _remember_store(context: click.Context, _: click.Parameter, path: str | None) -> None:
    if path:
        context.meta["store"] = path


# On the group and on each command, so that it may stand before the command's name or after it.
store_option = click.option(
    "--store",
    metavar="DIR",
    expose_value=False,
    callback=_remember_store,
    help="Where results are kept. Default: $FPTC_STORE, else your data folder.",
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON document.")
sandbox_options = options(
    click.option("--trust", is_flag=True, help="Rehearse even where only a part of the sandbox can be had."),
    click.option(
        "--allow-loading",
        is_flag=True,
        help="Let the rehearsal use the network until its first training step.",
    ),
    click.option("--allow-network", is_flag=True, help="Let the rehearsal use the network to its end."),
)
# What follows is read as Python would: the module, and then the module's own arguments.
program_arguments = options(
    click.option("-m", "is_module", is_flag=True, help="SCRIPT is a module, to run as `python -m` does."),
    click.argument("script"),
    click.argument("arguments", nargs=-1, type=click.UNPROCESSED),
)
unattended_options = options(
    click.option(
        "--notify",
        metavar="COMMAND",
        help="Run this when it is late, done, failed, lost or slower than usual, with JSON as its input.",
    ),
    click.option("--quiet", is_flag=True, help="Print nothing of ours unless something is wrong."),
)
host_option = click.option(
    "--host", metavar="HOST", help="Another host in the store, by label or fingerprint."
)


def as_python_takes_it(
    is_module: bool, script: str, arguments: tuple[str, ...]
) -> tuple[str, tuple[str, ...]]:
    """Return the first word that Python would be given, and the others."""
    if not is_module:
        return script, arguments
    return MODULE_FLAG, (script, *arguments[arguments[:1] == ("--",) :])


def command_start() -> float:
    """Return when the user began to wait, on `time.monotonic`. Python's own start is a part of that."""
    return time.monotonic() - process_age() if _is_whole_process() else time.monotonic()


def _is_whole_process() -> bool:
    main = getattr(sys.modules["__main__"], "__file__", None) or ""
    return Path(main).name == "fptc-tui" or "fptc_tui" in Path(main).parts[-3:-1]


def refuse(names: Iterable[str], why: str) -> None:
    """Raise an InputError if one of these parameters was typed."""
    context = click.get_current_context()
    for option in context.command.params:
        if option.name in names and context.get_parameter_source(option.name) is ParameterSource.COMMANDLINE:
            raise InputError(f"{option.opts[0]} {why}.")


def typed_options(*left_out: str) -> tuple[str, ...]:
    """Return the command's options that were typed, as words that would give them again."""
    context, words = click.get_current_context(), list[str]()
    for option in context.command.params:
        is_typed = context.get_parameter_source(option.name or "") is ParameterSource.COMMANDLINE
        if isinstance(option, click.Option) and is_typed and option.name in context.params.keys() - left_out:
            value = context.params[option.name]
            values = value if option.multiple else [value]
            write = option.type.write if isinstance(option.type, Parsed) else str
            words += [option.opts[0] + ("" if option.is_flag else f"={write(each)}") for each in values]
    return tuple(words)


def open_store() -> Store:
    """Return the command's store. Damaged files that were passed over are named when the command ends."""
    context = click.get_current_context()
    store = Store(context.meta.get("store"))

    @context.call_on_close
    def name_damage() -> None:
        for line in store.database.damage():
            say(f"Warning: {line}")

    return store


def say(line: str) -> None:
    """Print to standard error, which a hang-up may have taken away."""
    with suppress(OSError):
        print(plain(mask_text(line)), file=sys.stderr, flush=True)


def show(*lines: str) -> None:
    for line in lines:
        click.echo(plain(line))


def show_json(document: object) -> None:
    click.echo(json_text(document), nl=False)


def confirm_overwrite(path: Path) -> None:
    """Ask before a file is replaced, where someone can answer. A script gets its file."""
    if path.is_file() and sys.stdin and sys.stdin.isatty() and sys.stderr.isatty():
        click.confirm(f"Overwrite {plain(str(path))}?", abort=True, err=True)
