"""A gate is a comparison of a score. This finds each one, what it decides, and how a good model passes it."""

import ast
from dataclasses import dataclass, field

from fptc_tui.instrument.loops.control import ends_loop
from fptc_tui.instrument.loops.syntax import called_name, calls_in, is_training, own_nodes
from fptc_tui.predict.rehearsal.scores.flow import Function, ScoreFlow, blocks_in, is_reference
from fptc_tui.tree import Place

Span = tuple[int, int, int | None, int | None]
_Loop = ast.For | ast.While
_ENDLESS = {"count", "cycle", "repeat"}


@dataclass(eq=False)
class GateFacts:
    place: Place
    operand: int | None  # that holds the score; None if it only may compare one
    if_good: bool  # its result for a good model, or for one that beats its rival
    has_rival: bool  # it compares with another score, and not with a threshold
    must_pass: bool = False  # its other result ends the job with an error
    decides: bool = False  # whether training runs, or whether the code goes on
    loop: Place | None = None  # that it may end
    has_limit: bool = True  # of that loop
    training: list[tuple[str, range]] = field(
        default_factory=list
    )  # the lines of the calls that it decides on

    @property
    def matters(self) -> bool:
        return self.operand is not None or self.must_pass or bool(self.training and not self.loop)


def span_of(node: ast.expr) -> Span:
    return node.lineno, node.col_offset, node.end_lineno, node.end_col_offset


def _fails(block: list[ast.stmt]) -> bool:
    match block[-1:]:
        case [ast.Raise()]:
            return True
        case [ast.Expr(ast.Call(args=[status]) as call)] if called_name(call) in ("exit", "_exit", "quit"):
            return not (isinstance(status, ast.Constant) and not status.value)
    return False


def _counts(loop: _Loop) -> bool:
    return isinstance(loop, ast.While) or bool(calls_in(loop.iter) & {"range", "trange", *_ENDLESS})


def _facts_of(node: ast.Compare, signs: list[int], file: str) -> GateFacts:
    operands = node.left, *node.comparators
    scored = [position for position, sign in enumerate(signs) if sign]
    if not scored:
        return GateFacts((file, node.lineno), None, True, has_rival=False)
    own = min(scored, key=lambda position: is_reference(operands[position]))
    is_greater = isinstance(node.ops[0], ast.Gt | ast.GtE) == (own == 0)
    has_rival = len(scored) > 1 or (isinstance(operands[own], ast.BinOp) and is_reference(operands[own]))
    return GateFacts((file, node.lineno), own, len(operands) > 2 or is_greater == (signs[own] > 0), has_rival)


class Gates:
    def __init__(self) -> None:
        self._flow = ScoreFlow()
        self._by_node: dict[ast.Compare, GateFacts] = {}
        self._training_functions: set[str] = set()
        self.by_file: dict[str, dict[Span, GateFacts]] = {}

    def add(self, trees: dict[str, ast.Module]) -> None:
        self._flow.add(trees.values())
        functions = [node for tree in trees.values() for node in ast.walk(tree) if isinstance(node, Function)]
        calls = {each: calls_in(*each.body) for each in functions}
        while (
            more := {f.name for f in functions if any(map(self._trains, calls[f]))} - self._training_functions
        ):
            self._training_functions |= more
        for file, tree in trees.items():
            found = {
                node: _facts_of(node, self._flow.sides[node], file)
                for node in ast.walk(tree)
                if node in self._flow.sides and isinstance(node, ast.Compare)
            }
            self._by_node |= found
            self.by_file[file] = {span_of(node): facts for node, facts in found.items()}
        for file, tree in trees.items():
            self._read(tree.body, file, None)
        for file in trees:
            self.by_file[file] = {span: facts for span, facts in self.by_file[file].items() if facts.matters}

    def _trains(self, function: str) -> bool:
        return function in self._training_functions or is_training(function) or function == "cv"

    def _training_in(self, file: str, *statements: ast.stmt) -> list[tuple[str, range]]:
        calls = (each for each in own_nodes(*statements) if isinstance(each, ast.Call))
        return [
            (file, range(each.lineno, (each.end_lineno or each.lineno) + 1))
            for each in calls
            if self._trains(called_name(each))
        ]

    def _has_limit(self, loop: _Loop) -> bool:
        """Say whether a loop also ends by something that is no score."""
        if isinstance(loop, ast.For):
            return not calls_in(loop.iter) & _ENDLESS
        exits = (
            each for each in own_nodes(*loop.body) if isinstance(each, ast.If) and ends_loop(each.body[-1])
        )
        is_counted = not (self._flow.tests.get(loop) or isinstance(loop.test, ast.Constant))
        return (
            is_counted
            or isinstance(loop.test, ast.BoolOp)
            or any(not self._flow.tests.get(each) for each in exits)
        )

    def _read_test(self, node: ast.stmt, rest: list[ast.stmt], file: str, loop: _Loop | None) -> None:
        assert isinstance(node, ast.If | ast.While | ast.Assert)
        arms = [] if isinstance(node, ast.Assert) else [node.body, node.orelse]
        inside = [each for arm in arms for each in arm]
        failing = (
            [False]
            if not arms
            else [result for arm, result in zip(arms, (True, False), strict=True) if _fails(arm)]
        )
        exits = [each for each in own_nodes(*inside) if isinstance(each, ast.stmt) and ends_loop(each)]
        jumps = bool(exits) or any(isinstance(each, ast.Continue) for each in own_nodes(*inside))
        training = self._training_in(file, *inside, *(rest if jumps else ()))
        ended = node if isinstance(node, ast.While) else loop if exits and not failing else None
        for facts in filter(None, map(self._by_node.get, self._flow.tests[node])):
            facts.decides |= bool(failing or jumps or training or ended)
            facts.training += training
            # Any other loop only looks through scores that are there already.
            if ended and (self._training_in(file, *ended.body) or _counts(ended)):
                facts.loop, facts.has_limit = (file, ended.lineno), self._has_limit(ended)
        for test, sign in self._flow.tests[node].items() if len(failing) == 1 else ():
            if sign and test in self._by_node:
                self._by_node[test].if_good, self._by_node[test].must_pass = (sign > 0) != failing[0], True

    def _read(self, body: list[ast.stmt], file: str, loop: _Loop | None) -> None:
        for position, node in enumerate(body, 1):
            if self._flow.tests.get(node):
                self._read_test(node, body[position:], file, loop)
            inner = node if isinstance(node, _Loop) else None if isinstance(node, Function) else loop
            for block in blocks_in(node):
                self._read(block, file, inner)
