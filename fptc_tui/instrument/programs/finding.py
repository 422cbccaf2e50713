"""From what the user typed to the program that it names."""

import os
import shutil
import sys
from pathlib import Path

from fptc_tui.errors import InputError
from fptc_tui.instrument.programs.installed import MODULE_FLAG, Command, Module
from fptc_tui.instrument.programs.notebook import Notebook
from fptc_tui.instrument.script import Script


def _command(name: str) -> str | None:
    """Find a command on the PATH, or else beside this Python, whose environment may not be activated."""
    return shutil.which(name) or shutil.which(name, path=Path(sys.executable).parent)


def find_program(name: str, arguments: tuple[str, ...] = ()) -> Script:
    """Return the program, without running any of it. `name` is a file, a command, or `-m`."""
    if name == MODULE_FLAG:
        if not arguments:
            raise InputError("Name a module after -m, such as project.train.")
        return Module.named(arguments[0], arguments[1:])
    path = Path(name).expanduser()
    if path.suffix.lower() == ".sh":
        raise InputError(f"{name} is no Python script. Name the one that it runs.")
    try:
        is_file = path.is_file()
    except OSError as error:
        raise InputError(f"{name} cannot be read: {error.strerror}.") from error
    if is_file:
        kind = Notebook if path.suffix.lower() == ".ipynb" else Script
        # It stays as it was typed, which is what the script finds in `sys.argv`.
        return kind(os.path.expanduser(name), arguments)  # noqa: PTH111
    if path.name == name and (command := _command(name)):
        return Command(command, arguments)
    raise InputError(f"There is no script {name!r}.")


def checked_program(name: str, arguments: tuple[str, ...] = ()) -> Script:
    """Return the program, or raise an InputError that says why it cannot run."""
    return find_program(name, arguments).checked()
