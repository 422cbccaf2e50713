"""The one loader of the user's source: it reads, checks, parses and runs a script."""

import ast
import builtins
import hashlib
import linecache
import os
import re
import sys
import warnings
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cached_property
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any, ClassVar, NamedTuple, Self

from fptc_store import digest
from fptc_tui.errors import InputError
from fptc_tui.imports import own_imports
from fptc_tui.instrument.hiding import UNSEEN, hidden
from fptc_tui.instrument.programs import project
from fptc_tui.tree import Place

_OUR_FILE = "<fptc-tui>"
_OUR_PARSING = "ignore", None, Warning, re.compile(_OUR_FILE), 0
LATER_CELLS: dict[str, list[str]] = {}  # the cells that follow each one of the notebook that is running


def parse(source: str | bytes, file: str = _OUR_FILE) -> ast.Module:
    """Parse without a warning. `file` is named in a syntax error."""
    # Not by `catch_warnings`, which in our thread would undo the filters that the user's is setting.
    filters: Any = warnings.filters
    filters.insert(0, _OUR_PARSING)
    try:
        return ast.parse(source, _OUR_FILE)
    except SyntaxError as error:
        error.filename = file
        raise
    finally:
        with suppress(ValueError):
            filters.remove(_OUR_PARSING)


@hidden
def _compile(source: bytes | str, file: str) -> CodeType:
    return compile(source, file, "exec", dont_inherit=True)


class Hooks(NamedTuple):
    """How a program's run differs from the one that `python` would give it."""

    kept: Collection[str] = ()  # modules that we have imported, and that its own may not replace
    compiler: Callable[[bytes | str, str], CodeType] = _compile
    on_install: Callable[[str], object] | None = None  # takes a notebook's installs, which are then skipped


def packages_in(tree: ast.Module) -> set[str]:
    """Name the packages that a module imports, but for its own."""
    nodes = list(ast.walk(tree))
    names = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    names += [node.module or "" for node in nodes if isinstance(node, ast.ImportFrom) and not node.level]
    return {name.partition(".")[0] for name in names}


def line_at(place: Place) -> str:
    return linecache.getline(*place)


def syntax_of(file: str) -> ast.Module:
    """Parse any file of the user's that has run, a notebook's cell included."""
    return parse("".join(linecache.getlines(file)))


def path_in(argument: str) -> str:
    """Return the path that an argument may name, whether it is `x.csv` or `--data=x.csv`."""
    # A path may have the sign too, as in `data/year=2024/x.csv`.
    return argument if os.path.exists(argument) else argument.split("=", 1)[-1]  # noqa: PTH110


def _file_size(word: str) -> int:
    """Return the size of the file that an argument names, or 0."""
    file = path_in(word)
    return os.path.getsize(file) if os.path.isfile(file) else 0  # noqa: PTH113, PTH202


@dataclass(frozen=True)
class Script:
    """A file of Python with its arguments. The other kinds of program, in `programs`, extend it."""

    path: str
    arguments: tuple[str, ...]
    LARGEST_BYTES: ClassVar[int] = 5_000_000

    @contextmanager
    def _readable(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise InputError(f"{self.title} cannot be read: {error.strerror}.") from error

    def _check_syntax(self) -> None:
        try:
            compile(self.source, self.title, "exec", dont_inherit=True)
        except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
            raise InputError(f"{self.title} is not valid Python: {error}.") from error

    def checked(self) -> Self:
        """Return it with its full path, or raise an InputError that says why it cannot run."""
        whole = replace(self, path=str(Path(self.path).absolute()))
        with self._readable(), warnings.catch_warnings(action="ignore"):
            if Path(self.path).stat().st_size > self.LARGEST_BYTES:
                raise InputError(f"{self.title} is too large: the limit is {self.LARGEST_BYTES:,} bytes.")
            whole._check_syntax()
        return whole

    @property
    def title(self) -> str:
        return Path(self.path).name

    @property
    def import_folder(self) -> str:
        """The folder that Python puts first on its path."""
        return str(Path(self.path).resolve().parent)

    def claim(self) -> None:
        """Have its installed packages count as the user's code. A plain script has none."""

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

    def syntax(self) -> dict[str, ast.Module]:
        """Parse it, by the names of its files or its cells."""
        return {self.path: parse(self.source)}

    def own_syntax(self) -> dict[str, ast.Module]:
        """Parse it, and each of the user's own modules that it imports."""
        self.claim()
        return project.with_imports(self.syntax(), self.import_folder, parse)

    def as_given(self) -> tuple[str, list[bytes]]:
        """Return a digest of its code and its project's, and the working folder with its arguments."""
        words = [os.fsencode(word) for word in (str(Path.cwd()), *self.arguments)]
        code = hashlib.sha256(self.source)
        for file in project.own_files(self.own_syntax()):
            with suppress(OSError):  # a cell is no file
                code.update(b"" if file == self.path else Path(file).read_bytes())
        return code.hexdigest(), words

    def input_sizes(self) -> list[int]:
        """List its input files' sizes in powers of two, since an input that has doubled is another job."""
        return [_file_size(word).bit_length() for word in self.arguments]

    def input_bytes(self) -> int:
        return sum(map(_file_size, self.arguments))

    def imported_packages(self) -> set[str]:
        """Name the packages that it or its project's modules import."""
        return set().union(*map(packages_in, self.own_syntax().values()))

    def folders(self) -> tuple[str, ...]:
        """List its own folder, and those that its arguments name or name a file in."""
        named = (os.path.abspath(path_in(word)) for word in (self.path, *self.arguments))  # noqa: PTH100
        return tuple(each if os.path.isdir(each) else os.path.dirname(each) for each in named)  # noqa: PTH112, PTH120

    def _become_main(self, words: list[str], hooks: Hooks) -> ModuleType:
        """Make this process look as Python's does when it is started with these words."""
        # Not by `runpy.run_path`, which would take `__main__` away before threads and exit handlers end.
        main = ModuleType("__main__")
        vars(main).update(
            {"__annotations__": {}} if sys.version_info < (3, 14) else {}, __builtins__=builtins
        )
        self.claim()
        sys.modules["__main__"], sys.argv[:] = main, words
        sys.orig_argv[:] = [sys.orig_argv[0], *words]
        own_imports.separate(sys.path)
        if not os.environ.get("PYTHONSAFEPATH"):
            sys.path.insert(0, self.import_folder)
        own_imports.make_way(hooks.kept)
        return main

    @hidden
    def __call__(self, hooks: Hooks = Hooks()) -> None:
        """Run it as `python` does."""
        path = os.path.join(os.getcwd(), self.path)  # noqa: PTH109, PTH118
        main = self._become_main([self.path, *self.arguments], hooks)
        vars(main).update({"__cached__": None} if sys.version_info < (3, 15) else {}, __file__=path)
        main.__loader__ = SourceFileLoader("__main__", path)
        with UNSEEN:
            exec(hooks.compiler(self.source, path), vars(main))
