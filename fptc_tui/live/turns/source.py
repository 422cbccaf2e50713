"""The loops that a line of the user's source lies in, and the statements that follow it."""

import ast
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache, cached_property, lru_cache
from itertools import islice
from types import CodeType, FrameType

from fptc_tui.instrument.loops import syntax
from fptc_tui.instrument.loops.control import Control, ends_loop
from fptc_tui.instrument.script import LATER_CELLS, syntax_of
from fptc_tui.log import swallowing
from fptc_tui.tree import Place

_ORDERINGS = ast.Lt, ast.LtE, ast.Gt, ast.GtE, ast.Eq, ast.NotEq


@dataclass(frozen=True)
class Limit:
    """A counter or a clock, and the value at which it ends a loop."""

    counter: ast.expr
    end: ast.expr
    is_time: bool
    is_inclusive: bool  # a turn still runs at that value


@dataclass(frozen=True, eq=False)
class SourceLoop:
    node: syntax.Loop
    file: str

    @property
    def place(self) -> Place:
        return self.file, self.node.lineno

    @cached_property
    def unit(self) -> str:
        return syntax.unit_of(self.node)

    @cached_property
    def control(self) -> Control | None:
        return Control(self.node, ()) if isinstance(self.node, ast.For | ast.While) else None

    def _exits(self) -> Iterator[tuple[ast.expr, bool]]:
        """Give each test that may end it, and whether that is the test of a `while`."""
        if isinstance(self.node, ast.While) and not isinstance(self.node.test, ast.Constant):
            yield self.node.test, True
        inner = [each for each in syntax.own_nodes(self.node) if isinstance(each, ast.For | ast.While)][1:]
        theirs = {each for loop in inner for each in ast.walk(loop)}
        for each in syntax.own_nodes(self.node):
            is_exit = isinstance(each, ast.If) and ends_loop(each.body[-1])
            if is_exit and not (each in theirs and isinstance(each.body[-1], ast.Break)):  # type: ignore[attr-defined]
                yield each.test, False  # type: ignore[attr-defined]

    @cached_property
    def _tests(self) -> list[tuple[ast.expr, bool]]:
        parts = ((getattr(test, "values", [test]), is_while) for test, is_while in self._exits())
        return [(each, is_while) for tests, is_while in parts for each in tests]

    @cached_property
    def limits(self) -> list[Limit]:
        found, control = [], self.control
        for test, is_while in self._tests:
            if (
                control
                and control.steers(test)
                and isinstance(test, ast.Compare)
                and isinstance(test.ops[0], _ORDERINGS)
            ):
                sides = test.left, test.comparators[0]
                counter, end = sides if control.varies(sides[0]) else sides[::-1]
                is_inclusive = isinstance(test.ops[0], ast.LtE if is_while else ast.Gt)
                found += (
                    []
                    if control.varies(end)
                    else [Limit(counter, end, control.reads_clock(test), is_inclusive)]
                )
        return found

    @cached_property
    def may_stop(self) -> bool:
        if not (control := self.control):
            return False
        return any(control.tests_a_result(test) and not control.steers(test) for test, _ in self._tests)


@dataclass(frozen=True)
class Surroundings:
    loops: tuple[SourceLoop, ...] = ()  # the outermost first
    later: tuple[ast.stmt, ...] = ()  # in the same function, beyond those loops
    statement: ast.stmt | None = None


@cache
def _module(file: str) -> ast.Module:
    with swallowing(f"parsing {file}"):
        return syntax_of(file)
    return ast.Module([], [])


@cache
def _loop(node: syntax.Loop, file: str) -> SourceLoop:
    return SourceLoop(node, file)


def _holds(node: ast.AST, line: int) -> bool:
    return getattr(node, "lineno", 0) <= line <= (getattr(node, "end_lineno", 0) or 0)


@cache
def starts_a_loop(place: Place) -> bool:
    return any(
        isinstance(each, syntax.Loop) and each.lineno == place[1] for each in ast.walk(_module(place[0]))
    )


def _scope(code: CodeType) -> list[ast.stmt]:
    module = _module(code.co_filename)
    for node in ast.walk(module):
        if not (isinstance(node, ast.FunctionDef) and node.name == code.co_name):
            continue
        if code.co_firstlineno in (node.lineno, *(each.lineno for each in node.decorator_list)):
            return node.body
    return module.body if code.co_name == "<module>" else []


@lru_cache(maxsize=1024)
def has_loops(code: CodeType) -> bool:
    return any(isinstance(each, ast.For | ast.While) for each in syntax.own_nodes(*_scope(code)))


@lru_cache(maxsize=4096)
def _around_line(code: CodeType, file: str, line: int, block: int = 0) -> Surroundings:
    """Look around a line. `block` is that of a `with`, outside which nothing counts."""
    loops: list[SourceLoop] = []
    later: list[ast.stmt] = []
    if code.co_name == "<module>":
        later = [each for cell in LATER_CELLS.get(file, ()) for each in _module(cell).body]
    body, statement = _scope(code), None
    while (position := next((i for i, each in enumerate(body) if _holds(each, line)), None)) is not None:
        statement = body[position]
        later = later if loops else [*body[position + 1 :], *later]
        if (
            isinstance(statement, ast.With)
            and _holds(statement, block)
            and block < statement.body[0].lineno + (statement.lineno == statement.body[0].lineno)
        ):
            loops, later = [], []
        if isinstance(statement, (*syntax.FUNCTIONS, ast.ClassDef)):
            break
        if isinstance(statement, ast.For | ast.While) and not any(
            _holds(each, line) for each in statement.orelse
        ):
            loops.append(_loop(statement, file))
        holders = statement, *getattr(statement, "handlers", ()), *getattr(statement, "cases", ())
        blocks = (getattr(each, name, []) for each in holders for name in ("body", "orelse", "finalbody"))
        body = next((each for each in blocks if any(_holds(inner, line) for inner in each)), [])
    return Surroundings(tuple(loops), tuple(later), statement)


@lru_cache(maxsize=4096)
def _comprehension_at(statement: ast.stmt, code: CodeType, offset: int) -> SourceLoop | None:
    line, _, column, _ = next(islice(code.co_positions(), offset // 2, None))
    for each in syntax.own_nodes(statement):
        if isinstance(each, syntax.Comprehension) and len(each.generators) == 1:
            ends = (each.lineno, each.col_offset), (each.end_lineno or 0, each.end_col_offset or 0)
            if ends[0] <= (line or 0, column or 0) < ends[1]:
                return _loop(each, code.co_filename)
    return None


def surroundings(frames: list[FrameType], block: int = 0) -> Surroundings:
    """Look around a frame, which comes last, after those of the comprehension that it is in."""
    code = frames[-1].f_code
    found = _around_line(code, code.co_filename, frames[-1].f_lineno or 0, block)
    if not found.statement or hasattr(found.statement, "body"):
        return found
    inner = _comprehension_at(found.statement, frames[0].f_code, frames[0].f_lasti)
    return replace(found, loops=(*found.loops, inner)) if inner else found
