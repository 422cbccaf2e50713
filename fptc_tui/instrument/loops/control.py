"""The statements that steer a loop. They depend on its counters alone, so a skipped turn can run them too."""

import ast
import re
from collections.abc import Collection, Iterator
from functools import cached_property

from fptc_tui.instrument.loops.syntax import CLOCKS, called_name, calls_in, dotted, own_nodes

Statement = ast.For | ast.While
_PURE = {"len", "min", "max", "int", "abs", "round", "divmod", "str", "ceil", "floor", "total_seconds"}
_PURE |= {"timedelta", "range", "tuple", "float", "bool", "getattr", "size"}
_PURE_NODES = (
    *(ast.Constant, ast.BinOp, ast.UnaryOp, ast.BoolOp, ast.Compare, ast.IfExp, ast.Tuple, ast.List, ast.Set),
    *(ast.Subscript, ast.Attribute, ast.Slice, ast.JoinedStr, ast.FormattedValue),
)
_FAILURE_TESTS = {"isnan", "isinf", "isfinite"}
_EXITS = {"exit", "quit"}
_REPORTS = re.compile(r"print|log.*|info|debug|warning|set_(postfix|description).*|add_scalars?")
_UPDATES = re.compile(r"(learn|train|partial_fit|step|update|optimi[sz]e|sweep|run)(_.*)?")
_WRITES = re.compile(r"(im)?(write|save|dump|to_(csv|parquet|pickle|json|sql)|execute|copy2|copyfile).*")


def variables_in(node: ast.AST) -> Iterator[str]:
    """Give the variables that an expression reads, each with its attributes."""
    if name := dotted(node):
        yield name
    else:
        for child in ast.iter_child_nodes(node):
            yield from variables_in(child)


def is_among(name: str, names: Collection[str]) -> bool:
    """Say whether a variable is one of these, or an attribute of one."""
    return any(name == each or name.startswith(f"{each}.") for each in names)


def stored_in(*nodes: ast.AST) -> set[str]:
    found = (
        each for each in own_nodes(*nodes) if isinstance(getattr(each, "ctx", None), ast.Store | ast.Del)
    )
    return set(filter(None, map(dotted, found)))


def ends_loop(statement: ast.stmt) -> bool:
    call = statement.value if isinstance(statement, ast.Expr) else None
    exits = isinstance(call, ast.Call) and called_name(call) in _EXITS
    return exits or isinstance(statement, ast.Break | ast.Return)


def assignment(statement: ast.stmt) -> tuple[str, ast.expr] | None:
    """Return the one variable that a statement sets, and the value."""
    targets = getattr(statement, "targets", None) or [getattr(statement, "target", None)]
    if isinstance(statement, ast.Assign | ast.AugAssign | ast.AnnAssign) and len(targets) == 1:
        return (name, statement.value) if (name := dotted(targets[0])) and statement.value else None
    return None


def blocks_of(statement: ast.stmt) -> list[list[ast.stmt]]:
    """List the bodies that are looked into. Any other statement runs whole or not at all."""
    if isinstance(statement, ast.If | ast.For | ast.While):
        return [statement.body, statement.orelse]
    return [statement.body] if isinstance(statement, ast.With) else []


class Control:
    """A variable is *known* if the loop leaves it alone, or sets it only from known ones."""

    def __init__(self, loop: Statement, clocks: Collection[str]) -> None:
        self.loop, self._clocks = loop, {*CLOCKS, *clocks}
        self.targets = stored_in(loop.target) if isinstance(loop, ast.For) else set()
        self.assigned = stored_in(*loop.body)
        self.unknown: set[str] = set()
        while more := set(self._unknown_in(loop.body, True)) - self.unknown:
            self.unknown |= more
        self.counters = self.assigned - self.unknown

    def _unknown_in(self, body: list[ast.stmt], reached: bool) -> Iterator[str]:
        for statement in body:
            if found := assignment(statement):
                yield from () if reached and self.is_known(found[1]) else stored_in(statement)
            elif blocks := blocks_of(statement):
                if isinstance(statement, ast.For):  # only the counts of its items are real in a skipped turn
                    yield from stored_in(statement.target) - self.indices(statement)
                elif isinstance(statement, ast.With):
                    yield from stored_in(*statement.items)
                test = getattr(statement, "test", None)
                is_reached = reached and not isinstance(statement, ast.While)
                for block in blocks:
                    yield from self._unknown_in(block, is_reached and (not test or self.is_known(test)))
            else:
                yield from stored_in(statement)

    @staticmethod
    def indices(loop: ast.For) -> set[str]:
        names = calls_in(loop.iter)
        if "enumerate" in names and isinstance(loop.target, ast.Tuple):
            return stored_in(loop.target.elts[0])
        return stored_in(loop.target) if names & {"range", "trange"} else set()

    def is_known(self, node: ast.AST) -> bool:
        """Say whether an expression has no effects, and has its true value in a skipped turn."""
        if name := dotted(node):
            return not is_among(name, self.unknown)
        if isinstance(node, ast.Call):
            is_pure = called_name(node) in _PURE or (called_name(node) in self._clocks and not node.args)
            parts = [*node.args, *(each.value for each in node.keywords), node.func]
            return is_pure and all(map(self.is_known, parts))
        children = (each for each in ast.iter_child_nodes(node) if isinstance(each, ast.expr))
        return isinstance(node, _PURE_NODES) and all(map(self.is_known, children))

    def reads_clock(self, node: ast.AST) -> bool:
        return bool(calls_in(node) & self._clocks) or not self._timers.isdisjoint(variables_in(node))

    @cached_property
    def _timers(self) -> set[str]:
        """The variables that hold a time."""
        values = [found for each in own_nodes(*self.loop.body) if (found := assignment(each))]  # type: ignore[arg-type]
        timers = {name for name, value in values if calls_in(value) & self._clocks}
        return timers | {name for name, value in values if timers.intersection(variables_in(value))}

    def varies(self, node: ast.AST) -> bool:
        changing = self.targets | self.assigned
        return self.reads_clock(node) or any(is_among(name, changing) for name in variables_in(node))

    def steers(self, test: ast.expr) -> bool:
        return self.is_known(test) and self.varies(test)

    def collected(self, statement: ast.stmt) -> tuple[ast.expr, ast.expr] | None:
        """Return the container and the value, if a statement puts a turn's result in one from outside."""
        match statement:
            case ast.Expr(ast.Call(ast.Attribute(container, "append" | "extend"), [value], [])):
                place: ast.expr = container
            case ast.Assign([ast.Subscript(container) as place], value):
                pass
            case _:
                return None
        is_outside = not any(is_among(name, self.unknown) for name in variables_in(container))
        is_plain = not isinstance(value, ast.Starred)
        return (container, value) if is_outside and is_plain and self.is_known(place) else None

    def patience(self, test: ast.expr) -> ast.expr | None:
        """Return the limit in a test such as `bad_epochs >= patience`."""
        counted = {
            dotted(each.target)
            for each in own_nodes(*self.loop.body)
            if isinstance(each, ast.AugAssign) and isinstance(each.value, ast.Constant)
        }
        match test:
            case ast.Compare(left, _, [limit]) if dotted(left) in counted - {None}:
                return limit if self.is_known(limit) and not self.varies(limit) else None
        return None

    @cached_property
    def carried(self) -> set[str]:
        """The variables that a turn makes from their values of the turn before."""
        setters = [
            each for each in own_nodes(*self.loop.body) if isinstance(each, ast.Assign | ast.AugAssign)
        ]
        carried, fresh = set(), set(self.targets)
        for each in setters:
            names = stored_in(*getattr(each, "targets", None) or [each])
            old = (
                names
                if isinstance(each, ast.AugAssign)
                else names.intersection(
                    n.partition(".")[0] if n not in names else n for n in variables_in(each.value)
                )
            )
            carried |= old - fresh
            fresh |= names - old
        return carried - self.counters

    def tests_a_result(self, test: ast.expr) -> bool:
        """Say whether a test is of how the training goes, and not of a setting or for a failure."""
        calls = (each for each in own_nodes(*self.loop.body) if isinstance(each, ast.Call))
        used = {(dotted(each.func) or "").partition(".")[0] for each in calls}
        reads_used = any(name.partition(".")[0] in used for name in variables_in(test) if "." in name)
        is_setting = self.is_known(test) and not (self.varies(test) or reads_used)
        return not (is_setting or calls_in(test) & _FAILURE_TESTS)

    def fills_a_table(self) -> bool:
        """Say whether a turn writes into something from outside, at a place that it has computed."""
        setters = (each for each in own_nodes(*self.loop.body) if isinstance(each, ast.Assign))
        places = (each for setter in setters for each in setter.targets if isinstance(each, ast.Subscript))
        return any(self.is_known(each.value) and not self.is_known(each.slice) for each in places)

    def writes_files(self) -> bool:
        calls = (each for each in own_nodes(*self.loop.body) if isinstance(each, ast.Call))
        named = (
            each.args for each in calls if _WRITES.fullmatch(called_name(each)) or called_name(each) == "open"
        )
        return any(self.steers(each) for arguments in named for each in arguments)

    def only_updates_state(self) -> bool:
        """Say whether each turn builds on the last, and leaves nothing else that later code could read."""
        carries = bool(self.carried)
        for node in own_nodes(*self.loop.body):
            if isinstance(node, ast.Call) and _WRITES.fullmatch(called_name(node)):
                if node not in self._in_branches:
                    return False
            elif isinstance(node, ast.Expr) and isinstance(node.value, ast.Call):
                name = called_name(node.value)
                carries |= bool(_UPDATES.fullmatch(name))
                is_harmless = _UPDATES.fullmatch(name) or _REPORTS.fullmatch(name) or name == "append"
                if not (is_harmless or node.value in self._in_branches):
                    return False
            elif isinstance(node, ast.AugAssign):
                carries |= isinstance(node.target, ast.Subscript)
            elif isinstance(node, ast.Assign) and any(
                isinstance(n, ast.Subscript) for n in own_nodes(*node.targets)
            ):
                return False
        return carries

    @cached_property
    def _in_branches(self) -> set[ast.AST]:
        """The nodes behind a test such as `step % 100 == 0`."""
        branches = (each for each in own_nodes(*self.loop.body) if isinstance(each, ast.If))
        rare = (each for each in branches if any(isinstance(n, ast.Mod) for n in ast.walk(each.test)))
        return {node for each in rare if self.steers(each.test) for node in own_nodes(*each.body)}
