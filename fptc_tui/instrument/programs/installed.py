"""Programs that are found by name: a module, as with `python -m`, and a Python command on the PATH."""

import os
import re
import runpy
import sys
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from fptc_tui.errors import InputError
from fptc_tui.instrument.hiding import UNSEEN, hidden
from fptc_tui.instrument.programs.project import module_file, package_paths
from fptc_tui.instrument.registry import ADAPTERS
from fptc_tui.instrument.script import Hooks, Script, packages_in
from fptc_tui.instrument.stack import take_as_users

MODULE_FLAG = "-m"
# pip writes the interpreter on the second line where its path is too long for the first.
_INTERPRETER = re.compile(rb"#!(?:/bin/sh\n'''exec')? *['\"]?([^\n]*?python[^\s/'\"]*)(?=[\s'\"]|$)")


def _take_packages_as_users(names: Collection[str], folder: str) -> None:
    """Have a project's code count as the user's own, even where pip has installed it."""
    libraries = {*sys.stdlib_module_names, *(each.package for each in ADAPTERS)}
    take_as_users(path for name in names if name not in libraries for path in package_paths(name, folder))


@dataclass(frozen=True)
class Module(Script):
    """`path` is the file that runs, which for a package is its `__main__.py`."""

    module: str

    @classmethod
    def named(cls, name: str, arguments: tuple[str, ...]) -> "Module":
        if not re.fullmatch(r"[\w-]+(\.[\w-]+)*", name) or name.endswith(".py"):
            raise InputError(f"{name!r} is no name of a module. Write it like project.train, with no .py.")
        folder = str(Path.cwd())
        if not (file := module_file(name, folder)) and not module_file(f"{name}.__main__", folder):
            raise InputError(f"There is no module {name!r}, in this folder or installed.")
        if not file or file.endswith("/__init__.py"):
            file = module_file(f"{name}.__main__", folder)
        if not file:
            raise InputError(f"{name} is a package with no __main__.py. Name one of its modules.")
        return cls(file, arguments, name)

    @property
    def title(self) -> str:
        return self.module

    @property
    def import_folder(self) -> str:
        return str(Path.cwd())

    def claim(self) -> None:
        _take_packages_as_users([self.module.partition(".")[0]], self.import_folder)

    @hidden
    def __call__(self, hooks: Hooks = Hooks()) -> None:
        """Run it as `python -m` does. Its source is compiled by the import system."""
        self._become_main([MODULE_FLAG, self.module, *self.arguments], hooks)
        del sys.argv[1]
        with UNSEEN:
            runpy._run_module_as_main(self.module)  # type: ignore[attr-defined]


@dataclass(frozen=True)
class Command(Script):
    def checked(self) -> Self:
        with self._readable(), Path(self.path).open("rb") as file:
            found = _INTERPRETER.match(file.read(4096))
        if not found:
            raise InputError(f"{self.path} is no Python program. Name the script or the module that it runs.")
        folder = Path(interpreter := os.fsdecode(found[1])).parent
        if " " not in interpreter and folder.resolve() != Path(sys.executable).parent.resolve():
            raise InputError(
                f"{self.title} runs in another environment, that of {interpreter}. Install fptc-tui there."
            )
        return super().checked()

    def claim(self) -> None:
        # One that pip has made imports its project and nothing else. Any other holds its own code.
        if len(own := packages_in(self.syntax()[self.path]) - sys.stdlib_module_names) == 1:
            _take_packages_as_users(own, self.import_folder)
