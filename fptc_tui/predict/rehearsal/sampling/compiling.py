"""Has the user's code compiled with its loops and gates rewritten, whichever way it comes to run."""

import ast
import gc
import importlib.machinery
import linecache
import re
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
from fptc_tui.predict.rehearsal.scores.choosing import Gate, GateRewriter
from fptc_tui.predict.rehearsal.scores.gates import Gates

_GATES = Gates()
_ROUNDS = re.compile(
    r"estimators_|staged_\w+|\w+_curve_|(train|validation)_scores?_|oob_(scores|improvement)_|n_(estimators|iter)_"
    r"|estimator_(weights|errors)_|(get_)?evals_result_?|get_booster|booster_|num_(boosted_rounds|trees)|tree_count_"
    r"|current_iteration|dump_model|get_dump|trees_to_dataframe|plot_(tree|metric)|record_evaluation|iteration_range"
    r"|ntree_end|pred_leaf"
)


def read(trees: dict[str, ast.Module]) -> None:
    """Find the gates of modules, and whether they read their models' members or curves."""
    _GATES.add(trees)
    nodes = (node for tree in trees.values() for node in ast.walk(tree))
    names = {getattr(node, key, None) or "" for node in nodes for key in ("attr", "arg", "id")}
    if TraceContext.running and any(map(_ROUNDS.fullmatch, names)):
        TraceContext.running.looks_at_rounds = True


def _register_gate(gate: Gate) -> str:
    site.SITES.append(gate)
    return f"{SITES_NAME}[{len(site.SITES) - 1}]"


def _is_preamble(statement: ast.stmt) -> bool:
    is_docstring = isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)
    return is_docstring or (isinstance(statement, ast.ImportFrom) and statement.module == "__future__")


def compile_sampled(source: bytes | str, file: str) -> CodeType:
    code = compile(source, file, "exec", dont_inherit=True)  # a syntax error is the user's
    untimed = context.untimed() if (context := TraceContext.here()) else nullcontext()
    # Python allows only so many nested blocks, and the loops then simply run whole.
    with untimed, swallowing(f"rewriting the loops of {file}"):
        module = ast.parse(source)
        if file not in _GATES.by_file:
            read({file: ast.parse(source)})
        module = ModuleRewriter(module, file, site.register).visit(module)
        if gates := _GATES.by_file[file]:
            module = GateRewriter(gates, _register_gate).visit(module)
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


def rewrite_loaded() -> None:
    """Rewrite the functions that came by pickle, or were imported for one."""
    by_file: dict[str, dict[CodeType, CodeType]] = {}
    for function in gc.get_objects():
        if type(function) is FunctionType and is_users(file := function.__code__.co_filename):
            if file not in by_file:
                by_file[file] = _replacements(file)
            if new := by_file[file].get(function.__code__):
                function.__code__, function.__globals__[SITES_NAME] = new, site.SITES


def _count_imports_once() -> None:
    """Time a late import apart, so that it is not multiplied with a trial."""
    bootstrap: Any = sys.modules["_frozen_importlib"]
    usual = bootstrap._find_and_load

    @hidden
    def find_and_load(*arguments: Any, **keywords: Any) -> Any:
        if not (context := TraceContext.here()) or context.scope.target in (
            context.root,
            context.late_imports,
            None,
        ):
            return usual(*arguments, **keywords)
        with context.redirected(context.late_imports):
            return usual(*arguments, **keywords)

    bootstrap._find_and_load = find_and_load


def install() -> None:
    """Rewrite each module from now on. Neither reads nor writes `__pycache__`."""
    usual = importlib.machinery.SourceFileLoader.get_code

    def get_code(loader: importlib.machinery.SourceFileLoader, name: str) -> CodeType | None:
        if is_users(loader.path):
            return compile_sampled(loader.get_data(loader.path), loader.path)
        return usual(loader, name)

    _count_imports_once()
    importlib.machinery.SourceFileLoader.get_code = get_code  # type: ignore[assignment]
