"""`%%predict` and `%%track`, for a running notebook or IPython."""

import linecache
import shlex
from collections.abc import Iterator
from itertools import count
from types import CodeType
from typing import Any

import click
from IPython.core.error import UsageError

from fptc_tui.api import rehearse
from fptc_tui.cli.common import DURATION, Parsed, options, sandbox_options
from fptc_tui.errors import InputError
from fptc_tui.instrument.programs.cells import CodeCell
from fptc_tui.instrument.programs.notebook import LiveCell
from fptc_tui.live.tracking import track_cell
from fptc_tui.predict.core.estimate import Estimate
from fptc_tui.text import parse_scale

_PREDICT = options(
    click.option("--budget", type=DURATION),
    click.option("--cores", type=int),
    click.option("--scale", type=Parsed("factor", parse_scale), default="1"),
    sandbox_options,
)
_TRACK = options(click.option("--name"), click.option("--deadline", type=DURATION), click.option("--store"))
_numbers = count(1)


def _read(name: str, accepted: Any, line: str) -> dict[str, Any]:
    command = click.command(name, add_help_option=False)(accepted(lambda: None))
    try:
        return command.make_context(name, shlex.split(line)).params
    except (click.ClickException, ValueError) as error:
        known = ", ".join(each.opts[0] for each in command.params)
        raise UsageError(
            f"%%{name}: {getattr(error, 'format_message', error.__str__)()} It takes {known}."
        ) from None


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names_in(constant)
        elif isinstance(constant, str):  # the argument of a magic, or of `DataFrame.query`
            yield from "".join(each if each.isalnum() or each == "_" else " " for each in constant).split()


class CellMagics:
    def __init__(self, shell: Any) -> None:
        self._shell = shell

    def predict(self, line: str, text: str) -> Estimate:
        """Say how long this cell will take, and leave the notebook's variables as they are.

        It takes --budget, --cores, --scale, --trust, --allow-loading and --allow-network.
        """
        cell, known = CodeCell("this cell", f"\n{text}"), self._shell.user_ns
        code = compile(cell.python(self._shell.transform_cell), cell.file, "exec")
        used = {name for name in _names_in(code) if name in known and name not in self._shell.user_ns_hidden}
        try:
            # A function that is made there brings the globals that the notebook's own functions will share.
            call = LiveCell(cell, {name: known[name] for name in used}, eval("lambda: None", known))
            return rehearse(call, **_read("predict", _PREDICT, line))
        except InputError as error:
            raise UsageError(str(error)) from None

    def track(self, line: str, text: str) -> None:
        """Run this cell, show its time left, and record it. It takes --name, --deadline and --store."""
        given, python = _read("track", _TRACK, line), self._shell.transform_cell(text)
        file, python = f"tracked cell {next(_numbers)}", f"\n{python}"
        linecache.cache[file] = 0, None, python.splitlines(keepends=True), file
        code = compile(python, file, "exec", dont_inherit=True)
        with track_cell(code, text, **given):
            exec(code, self._shell.user_ns)


def register(shell: Any) -> None:
    magics = CellMagics(shell)
    for name in ("predict", "track"):
        shell.register_magic_function(getattr(magics, name), "cell", name)
