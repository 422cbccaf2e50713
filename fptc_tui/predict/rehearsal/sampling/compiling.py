"""Has the user's code compiled with its loops rewritten, whichever way it comes to run."""

import ast
import gc
import importlib.machinery
import linecache
import sys
from collections.abc import Iterator
from contextlib import nullcontext
from types import CodeType, FunctionType
from typing import Any

from fptc_tui.instrument.hiding import hidden
from fptc_tui.instrument.stack import is_users
from fptc_tui.log import swallowing
from fptc_tui.predict.rehearsal.context import TraceContext
from fptc_tui.predict.rehearsal.sampling import site
from fptc_tui.predict.rehearsal.sampling.rewriting import SITES_NAME, ModuleRewriter


def _is_preamble(statement: ast.stmt) -> bool:
    is_docstring = isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)
    return is_docstring or (isinstance(statement, ast.ImportFrom) and statement.module == "__future__")


def compile_sampled(source: bytes | str, file: str) -> CodeType:
    code = compile(source, file, "exec", dont_inherit=True)  # a syntax error is the user's
    untimed = context.redirected(None) if (context := TraceContext.here()) else nullcontext()
    # Python allows only so many nested blocks, and the loops then simply run whole.
    with untimed, swallowing(f"rewriting the loops of {file}"):
        module = ast.parse(source)
        module = ModuleRewriter(module, file, site.register).visit(module)
        # A global, so that a function that is pickled by value takes a harmless copy along.
        [line] = ast.parse(f"from {site.__name__} import SITES as {SITES_NAME}").body
        first = next((i for i, each in enumerate(module.body) if not _is_preamble(each)), len(module.body))
        module.body.insert(first, line)
        return compile(ast.fix_missing_locations(module), file, "exec", dont_inherit=True)
    return code


def _codes(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _codes(constant)


def _identity(code: CodeType) -> tuple[object, ...]:
    return code.co_qualname, code.co_firstlineno, code.co_freevars


def _replacements(file: str) -> dict[CodeType, CodeType]:
    """Map the code of each function of a file to its rewritten code, unless it was edited since."""
    source, found = "".join(linecache.getlines(file)), {}
    with swallowing(f"compiling {file} again"):
        before = list(_codes(compile(source, file, "exec", dont_inherit=True)))
        after = {_identity(each): each for each in _codes(compile_sampled(source, file))}
        identities = list(map(_identity, before))
        for old, identity in zip(before, identities, strict=True):
            if identities.count(identity) == 1 and identity in after:
                found[old] = after[identity]
    return found


def _rewrite_loaded() -> None:
    """Rewrite the functions that came by pickle, or were imported for one."""
    by_file: dict[str, dict[CodeType, CodeType]] = {}
    for function in gc.get_objects():
        if type(function) is FunctionType and is_users(file := function.__code__.co_filename):
            if file not in by_file:
                by_file[file] = _replacements(file)
            if new := by_file[file].get(function.__code__):
                function.__code__, function.__globals__[SITES_NAME] = new, site.SITES


def _count_imports_once() -> None:
    """Put each import down to the outermost code, so that a late one is not multiplied with a trial."""
    bootstrap: Any = sys.modules["_frozen_importlib"]
    usual = bootstrap._find_and_load

    @hidden
    def find_and_load(*arguments: Any, **keywords: Any) -> Any:
        if not (context := TraceContext.here()) or context.scope.target in (context.root, None):
            return usual(*arguments, **keywords)
        with context.redirected(context.root):
            return usual(*arguments, **keywords)

    bootstrap._find_and_load = find_and_load


def install() -> None:
    """Rewrite what has been loaded, and each module from now on. Neither reads nor writes `__pycache__`."""
    usual = importlib.machinery.SourceFileLoader.get_code

    def get_code(loader: importlib.machinery.SourceFileLoader, name: str) -> CodeType | None:
        if is_users(loader.path):
            return compile_sampled(loader.get_data(loader.path), loader.path)
        return usual(loader, name)

    _rewrite_loaded()
    _count_imports_once()
    importlib.machinery.SourceFileLoader.get_code = get_code  # type: ignore[assignment]
