"""Training that the user's code puts behind a comparison, which may be of a stand-in's score."""

import ast
from collections.abc import Iterator
from dataclasses import dataclass

from fptc_tui.instrument.loops.syntax import called_name
from fptc_tui.instrument.script import syntax_of
from fptc_tui.log import swallowing
from fptc_tui.tree import Place

_TRAINING = {
    *("fit", "train", "cv", "optimize", "learning_curve", "validation_curve", "backward"),
    *("cross_val_score", "cross_val_predict", "cross_validate"),
}
_ORDERINGS = ast.Lt, ast.LtE, ast.Gt, ast.GtE
_EXITS = "exit", "quit", "_exit"
_FUNCTIONS = ast.FunctionDef, ast.AsyncFunctionDef


@dataclass(frozen=True)
class Doubt:
    place: Place
    skipped: bool  # training that never ran; otherwise a loop of it that may go on for longer or shorter


def _called(node: ast.AST) -> Iterator[tuple[str, ast.Call]]:
    for call in ast.walk(node):
        if isinstance(call, ast.Call):
            yield called_name(call), call


def _compares(node: ast.AST) -> bool:
    """Say whether a test compares by size, and not to a count: `i < 10` and `len(df) > 0` are no scores."""
    test = node.test if isinstance(node, ast.If | ast.While) else ast.Pass()
    comparisons = (each for each in ast.walk(test) if isinstance(each, ast.Compare))
    return any(
        isinstance(each.ops[0], _ORDERINGS)
        and not any(name == "len" for name, _ in _called(each))
        and not any(type(getattr(side, "value", None)) is int for side in (each.left, *each.comparators))
        for each in comparisons
    )


def _leaves(node: ast.AST) -> bool:
    jumps = any(
        isinstance(each, ast.Return | ast.Raise | ast.Break | ast.Continue) for each in ast.walk(node)
    )
    return jumps or any(name in _EXITS for name, _ in _called(node))


class _Source:
    def __init__(self, tree: ast.Module, lines_run: set[int]) -> None:
        self._lines_run, self._training = lines_run, set(_TRAINING)
        functions = [node for node in ast.walk(tree) if isinstance(node, _FUNCTIONS)]
        while more := {f.name for f in functions if f.name not in self._training and any(self._fits(f))}:
            self._training |= more

    def _fits(self, node: ast.AST) -> Iterator[ast.Call]:
        return (call for name, call in _called(node) if name in self._training)

    def _ran(self, node: ast.expr | ast.stmt) -> bool:
        return any(line in self._lines_run for line in range(node.lineno, (node.end_lineno or 0) + 1))

    def doubts(self, body: list[ast.stmt], guarded: bool = False) -> Iterator[tuple[int, bool]]:
        for position, node in enumerate(body, 1):
            inner = [
                each for each in ast.iter_child_nodes(node) if isinstance(each, ast.stmt | ast.ExceptHandler)
            ]
            if isinstance(node, (*_FUNCTIONS, ast.ClassDef)):
                yield from self.doubts(node.body) if self._ran(node) else ()
                continue
            if isinstance(node, ast.While | ast.For) and any(map(self._ran, self._fits(node))):
                breaks = (each for each in ast.walk(node) if _compares(each))
                if _compares(node) or any(
                    isinstance(part, ast.Break) for each in breaks for part in ast.walk(each)
                ):
                    yield node.lineno, False
            if inner:
                yield from self.doubts(inner, guarded or _compares(node))  # type: ignore[arg-type]
            elif guarded:
                yield from ((call.lineno, True) for call in self._fits(node) if not self._ran(call))
            left_here = _compares(node) and _leaves(node) and not any(map(self._ran, body[position:]))
            guarded = guarded or left_here


def doubts(lines_run: set[Place]) -> Iterator[Doubt]:
    """Find training behind a comparison. `lines_run` holds each line from which training was called."""
    for file in sorted({file for file, _ in lines_run}):
        with swallowing("parsing a file that has run", SyntaxError, ValueError, RecursionError):
            tree = syntax_of(file)
            source = _Source(tree, {line for where, line in lines_run if where == file})
            yield from (Doubt((file, line), skipped) for line, skipped in source.doubts(tree.body))
