"""A project's defaults, from `[tool.fptc-tui]` in its pyproject.toml. An option that is typed wins."""

import os
import tomllib
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from fptc_tui.errors import InputError, suggest
from fptc_tui.measure.process import working_folder

_KEYS = "name", "deadline", "notify", "partition", "account", "setup"


def _nearest(start: Path) -> Path | None:
    """Find the project's file. A stranger's, as in /tmp, must not choose commands for us to run."""
    trusted = {0, os.getuid(), start.stat().st_uid or os.getuid()}
    files = (folder / "pyproject.toml" for folder in (start, *start.parents))
    return next((file for file in files if os.path.isfile(file) and file.stat().st_uid in trusted), None)  # noqa: PTH113


def _table(file: Path) -> dict[str, Any]:
    try:
        content = file.read_bytes()
        # A project that does not use the table is none of our business, whatever state its file is in.
        document = (
            tomllib.loads(content.decode("utf-8-sig"))
            if b"tool.fptc-tui" in content.replace(b'"', b"")
            else {}
        )
    except (OSError, ValueError) as error:
        raise InputError(f"{file} cannot be read: {error}.") from error
    table = document.get("tool", {}).get("fptc-tui", {})
    if not isinstance(table, dict):
        raise InputError(f"In {file}, tool.fptc-tui must be a table.")
    if unknown := next((key for key in table if key not in _KEYS), None):
        raise InputError(f"[tool.fptc-tui] in {file} has no setting {unknown!r}. {suggest(unknown, _KEYS)}")
    return table


def _converted(option: click.Parameter, value: Any, file: Path) -> Any:
    where = f"In {file}, {option.name}"
    values = value if isinstance(value, list) and option.multiple else [value]
    if not all(
        isinstance(each, str) or (option.name == "deadline" and type(each) in (int, float)) for each in values
    ):
        raise InputError(f"{where} must be text{', or a list of texts' * option.multiple}.")
    try:
        converted = tuple(option.type.convert(str(each), None, None) for each in values)
    except click.BadParameter as error:
        raise InputError(f"{where}: {error.message}") from error
    return converted if option.multiple else converted[0]


def project_defaults(script: str | None = None, keys: tuple[str, ...] = _KEYS) -> dict[str, Any]:
    """Return the defaults for the command's options that were not typed.

    The script's project comes before the working folder's, since cron starts in the home folder.
    """
    context, own = click.get_current_context(), Path(script or "").expanduser().absolute() if script else None
    file = (own and os.path.isfile(own) and _nearest(own)) or _nearest(Path(working_folder()))  # noqa: PTH113
    if not file:
        return {}
    table = _table(file)
    return {
        option.name: _converted(option, table[option.name], file)
        for option in context.command.params
        if option.name in keys
        and option.name in table
        and context.get_parameter_source(option.name) is not ParameterSource.COMMANDLINE
    }
