"""The one loader of the user's source: it reads, checks, parses and runs a script."""

import ast
import builtins
import hashlib
import linecache
import os
import re
import sys
import warnings
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from fptc_store import digest
from fptc_tui.errors import InputError
from fptc_tui.imports import own_imports
from fptc_tui.instrument.hiding import UNSEEN, hidden
from fptc_tui.tree import Place

_LARGEST_BYTES = 5_000_000
_OUR_FILE = "<fptc-tui>"
_OUR_PARSING = "ignore", None, Warning, re.compile(_OUR_FILE), 0
_OTHER_KINDS = {
    ".ipynb": "Export it with `jupyter nbconvert --to script`.",
    ".sh": "Name the one that it runs.",
}


def _parse(source: str | bytes) -> ast.Module:
    # Not by `catch_warnings`, which in our thread would undo the filters that the user's is setting.
    filters: Any = warnings.filters
    filters.insert(0, _OUR_PARSING)
    try:
        return ast.parse(source, _OUR_FILE)
    finally:
        with suppress(ValueError):
            filters.remove(_OUR_PARSING)


@hidden
def _compile(source: bytes, file: str) -> CodeType:
    return compile(source, file, "exec", dont_inherit=True)


def line_at(place: Place) -> str:
    return linecache.getline(*place)


def syntax_of(file: str) -> ast.Module:
    """Parse any file of the user's that has run, a notebook's cell included."""
    return _parse("".join(linecache.getlines(file)))


def path_in(argument: str) -> str:
    """Return the path that an argument may name, whether it is `x.csv` or `--data=x.csv`."""
    # A path may have the sign too, as in `data/year=2024/x.csv`.
    return argument if os.path.exists(argument) else argument.split("=", 1)[-1]  # noqa: PTH110


def _size_class(word: str) -> int:
    """Return the power of two of the size of the file that an argument names, or 0."""
    file = path_in(word)
    return os.path.getsize(file).bit_length() if os.path.isfile(file) else 0  # noqa: PTH113, PTH202


@dataclass(frozen=True)
class Script:
    path: str
    arguments: tuple[str, ...]

    @classmethod
    def checked(cls, name: str, arguments: tuple[str, ...]) -> "Script":
        """Load the script of that name, or raise an InputError that says why it cannot run."""
        path = Path(name).expanduser()
        if remedy := _OTHER_KINDS.get(path.suffix.lower()):
            raise InputError(f"{name} is no Python script. {remedy}")
        try:
            if not path.is_file():
                raise InputError(f"There is no script {name!r}.")
            if path.stat().st_size > _LARGEST_BYTES:
                raise InputError(f"{name} is too large for a script: the limit is {_LARGEST_BYTES:,} bytes.")
            script = cls(str(path.absolute()), arguments)
            with warnings.catch_warnings(action="ignore"):
                compile(script.source, name, "exec", dont_inherit=True)
        except InputError:
            raise
        except OSError as error:
            raise InputError(f"{name} cannot be read: {error.strerror}.") from error
        except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
            raise InputError(f"{name} is not valid Python: {error}.") from error
        return script

    @cached_property
    def source(self) -> bytes:
        return Path(self.path).read_bytes()

    @property
    def file_id(self) -> str:
        """The same for every run of this file."""
        return digest(os.fsencode(Path(self.path).resolve()))

    @property
    def subject(self) -> str:
        """The same for an answer about it and for a run of it with these arguments."""
        return digest([os.fsencode(word) for word in (str(Path(self.path).resolve()), *self.arguments)])

    def as_given(self) -> tuple[str, list[bytes]]:
        """Return a digest of its text, and the working folder with its arguments."""
        words = [os.fsencode(word) for word in (str(Path.cwd()), *self.arguments)]
        return hashlib.sha256(self.source).hexdigest(), words

    def input_sizes(self) -> list[int]:
        """List its input files' sizes in powers of two, since an input that has doubled is another job."""
        return list(map(_size_class, self.arguments))

    def imported_packages(self) -> set[str]:
        nodes = list(ast.walk(_parse(self.source)))
        names = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
        names += [node.module or "" for node in nodes if isinstance(node, ast.ImportFrom)]
        return {name.partition(".")[0] for name in names}

    def folders(self) -> tuple[str, ...]:
        """List its own folder, and those that its arguments name or name a file in."""
        named = (os.path.abspath(path_in(word)) for word in (self.path, *self.arguments))  # noqa: PTH100
        return tuple(each if os.path.isdir(each) else os.path.dirname(each) for each in named)  # noqa: PTH112, PTH120

    @hidden
    def __call__(
        self, kept: Collection[str] = (), compiler: Callable[[bytes, str], CodeType] = _compile
    ) -> None:
        """Run it as `python` does. Its own modules replace those that we imported, but for the `kept`."""
        # Not by runpy, which would take `__main__` away before threads and exit handlers end.
        path, main = os.path.join(os.getcwd(), self.path), ModuleType("__main__")  # noqa: PTH109, PTH118
        vars(main).update(
            {"__annotations__": {}} if sys.version_info < (3, 14) else {}, __builtins__=builtins
        )
        vars(main).update({"__cached__": None} if sys.version_info < (3, 15) else {}, __file__=path)
        main.__loader__ = SourceFileLoader("__main__", path)
        sys.modules["__main__"], sys.argv[:] = main, [self.path, *self.arguments]
        sys.orig_argv[:] = [sys.orig_argv[0], *sys.argv]
        own_imports.separate(sys.path)
        if not os.environ.get("PYTHONSAFEPATH"):
            sys.path.insert(0, str(Path(path).resolve().parent))
        own_imports.make_way(kept)
        with UNSEEN:
            exec(compiler(self.source, path), vars(main))
