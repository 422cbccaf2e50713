"""Rewrites the loops of a module so that a `Site` decides which of their turns run.

    for step in range(n):              with site:
        loss = train()                     for step in site.over(range(n)):
        losses.append(loss)                    if site.on: loss = train()
        if step % 100 == 0:                    if site.on: losses.append(site.keep(0, losses, loss))
            evaluate()                         elif site.has(0): losses.append(site.kept(0))
                                               if step % 100 == 0:
                                                   with site.branch(0):
                                                       if site.on: evaluate()

The loop as it was written stays beside that, for when it is too short or too tight to be sampled. Every
node keeps its line.
"""

import ast
import builtins
import re
from collections.abc import Callable, Iterator
from copy import deepcopy
from typing import Any

from fptc_tui.instrument.loops import syntax
from fptc_tui.instrument.loops.control import (
    Control,
    Statement,
    assignment,
    blocks_of,
    ends_loop,
    is_among,
    stored_in,
    variables_in,
)
from fptc_tui.instrument.loops.syntax import CLOCKS, called_name, calls_in, dotted, own_nodes, unit_of
from fptc_tui.predict.rehearsal.sampling.facts import BranchFacts, LoopFacts

SITES_NAME = "__fptc__"
_COMPILED = re.compile(r"jit|compile|script|vectorize|cython|function|kernel")  # in a decorator
_INNER_METHODS = {"forward", "backward", "call", "__getitem__", "__getitems__", "__len__"}
_CONSUMERS = {"sum", "list", "tuple", "max", "min", "sorted", "mean", "fmean", "median", "fromiter"}
_NO_GRADIENTS = {"no_grad", "inference_mode", "set_grad_enabled"}
_DRAWS = re.compile(r"next|randint|integers|choices?|sample|multinomial|(get|next|sample|draw)_batch")
_OF_THE_DATA = re.compile(r"len\(|shape|epoch|batches")
_BUILT_IN = set(dir(builtins))
_LONGEST_NAME = 50


def _made(source: str, at: ast.AST, **parts: Any) -> list[Any]:
    """Parse statements at a node's line, with `parts` in place of the names that are their keys."""

    class Filling(ast.NodeTransformer):
        def visit_Expr(self, node: ast.Expr) -> Any:
            found = parts.get(dotted(node.value) or "")
            return (
                (found or ast.copy_location(ast.Pass(), node))
                if isinstance(found, list)
                else self.generic_visit(node)
            )

        def visit_Name(self, node: ast.Name) -> Any:
            return parts.get(node.id, node)

    module = ast.parse(source)
    for node in ast.walk(module):
        vars(node).update(lineno=at.lineno, end_lineno=at.lineno, col_offset=0, end_col_offset=0)  # type: ignore[attr-defined]
    return Filling().visit(module).body


def _expression(source: str, at: ast.AST, **parts: Any) -> ast.expr:
    return _made(source, at, **parts)[0].value


def _is_plain(*nodes: ast.AST) -> bool:
    """Say whether they can be copied and guarded: they neither suspend nor declare."""
    odd = ast.Yield, ast.YieldFrom, ast.Await, ast.AsyncFor, ast.AsyncWith, ast.Global, ast.Nonlocal
    return not any(isinstance(each, odd) for each in own_nodes(*nodes))


def _split_tests(statement: ast.If, control: Control) -> ast.If:
    """Part a test's known operands from the others, so that a skipped turn can evaluate them."""
    test = statement.test
    if not isinstance(test, ast.BoolOp) or control.is_known(test) or statement.orelse:
        return statement
    known = [each for each in test.values if control.is_known(each)]
    rest = [each for each in test.values if each not in known]
    if not any(map(control.varies, known)):
        return statement
    first, second = (
        ast.copy_location(ast.BoolOp(test.op, each), test) if len(each) > 1 else each[0]
        for each in (known, rest)
    )
    source = "if A:\n if B: BODY" if isinstance(test.op, ast.And) else "if A: BODY\nelif B: COPY"
    if isinstance(test.op, ast.And) and test.values[: len(known)] != known:
        return statement  # an earlier operand may be what makes a later one safe
    return _made(source, statement, A=first, B=second, BODY=statement.body, COPY=deepcopy(statement.body))[0]


class _LoopRewriter:
    """Rewrites one `for` or `while`."""

    def __init__(self, loop: Statement, module: "ModuleRewriter", outer: LoopFacts | None) -> None:
        self._loop, self._module, self._control = loop, module, Control(loop, module.clocks)
        self._facts = LoopFacts(unit_of(loop), (module.file, loop.lineno), outer)
        self._facts.updates_state = self._control.only_updates_state()
        self._facts.fills_a_table = self._control.fills_a_table()
        self._facts.writes_files = self._control.writes_files()
        header = ast.unparse(loop.iter if isinstance(loop, ast.For) else loop.test)
        self._facts.draws_batches = any(map(_DRAWS.fullmatch, calls_in(*loop.body))) and not (
            _OF_THE_DATA.search(header) or self._facts.name in ("epoch", "fold")
        )
        self._facts.disables_gradients = bool(calls_in(*loop.body) & _NO_GRADIENTS)
        self._facts.rebound, self._facts.carried = (
            self._control.assigned | self._control.targets,
            self._control.carried,
        )
        self.site, self._collectors = module.add(self._facts), 0
        self._has_worked = False  # in a turn, by the statement in hand

    def _make(self, source: str, at: ast.AST, **parts: Any) -> list[Any]:
        return _made(source.replace("SITE", self.site), at, **parts)

    def _note_reading(self, node: ast.AST) -> None:
        header = syntax.header_of(self._loop)
        items = stored_in(syntax.unwrapped(*header)[0]) if header else set()
        self._facts.needs_items |= any(is_among(name, items) for name in variables_in(node))

    def _note_early_end(self, test: ast.expr) -> None:
        facts, limit = self._facts, self._control.patience(test)
        facts.may_end_early, facts.patience = True, ast.unparse(limit) if limit else facts.patience
        is_plain = isinstance(test, ast.Compare) and not calls_in(test)
        is_of_a_count = is_plain and re.search("step|iter|epoch", ast.unparse(test))
        facts.waits_for_a_score |= bool(limit) or not is_of_a_count

    def _note_limit(self, test: ast.expr) -> None:
        if self._control.reads_clock(test):
            self._facts.has_time_limit = True
        else:
            self._facts.has_counter_limit = True

    def _with_exits_asked(self, body: list[ast.stmt], test: ast.expr | None) -> list[ast.stmt]:
        """Have each exit that depends on the turn's results ask whether it may end the loop."""
        changed = []
        for statement in body:
            if ends_loop(statement) and test:
                self._note_early_end(test)
                [statement] = self._make(
                    "if SITE.may_end(): EXIT\nelse: continue", statement, EXIT=[statement]
                )
            elif not isinstance(statement, (ast.For, ast.While, ast.ClassDef, *syntax.FUNCTIONS)):
                for holder in (statement, *getattr(statement, "handlers", ())):
                    for name in ("body", "orelse"):
                        if block := getattr(holder, name, None):
                            inner = (
                                statement.test
                                if isinstance(statement, ast.If)
                                and self._control.tests_a_result(statement.test)
                                else test
                            )
                            setattr(holder, name, self._with_exits_asked(block, inner))
            changed.append(statement)
        return changed

    def _real_only(self, statements: list[ast.stmt]) -> list[ast.stmt]:
        if not statements:
            return []
        self._has_worked = True
        body = self._module.block(self._with_exits_asked(statements, None))
        return self._make("if SITE.on: BODY", statements[0], BODY=body)

    def _is_stepped_through(self, loop: ast.stmt) -> bool:
        """Say whether an inner loop moves a counter that lasts from one turn of this loop to the next."""
        if not isinstance(loop, ast.For) or not self._module.is_wanted(loop):
            return False
        control = self._control
        fresh = {
            found[0]
            for each in self._loop.body
            if isinstance(each, ast.Assign) and (found := assignment(each))
        }
        ifs = (each for each in own_nodes(*loop.body) if isinstance(each, ast.If))
        has_time_limit = any(
            control.is_known(each.test) and control.reads_clock(each.test) and ends_loop(each.body[-1])
            for each in ifs
        )
        return has_time_limit or bool(
            (stored_in(*loop.body) & control.counters) - fresh - control.indices(loop)
        )

    def _steers(self, statement: ast.stmt) -> bool:
        """Say whether a skipped turn has to look at a statement."""
        control = self._control
        if found := assignment(statement):
            if found[0] in control.counters:
                return True
        elif isinstance(statement, ast.If):
            if not control.is_known(statement.test):
                return False
            if control.varies(statement.test):
                return True
        elif isinstance(statement, ast.For | ast.While):
            return self._is_stepped_through(statement)
        inner = (each for block in blocks_of(statement) for each in block)
        return bool(control.collected(statement)) or any(map(self._steers, inner))

    def _arm(self, statement: ast.If, body: list[ast.stmt], name: str) -> list[ast.stmt]:
        """Rewrite one arm of an `if` whose test a skipped turn evaluates."""
        if not body or not self._control.varies(statement.test):
            return self._guarded(body)
        if ends_loop(body[-1]):
            self._note_limit(statement.test)
            is_time = self._control.reads_clock(statement.test)
            is_shared = self._control.targets.isdisjoint(variables_in(statement.test))
            return self._make(
                f"SITE.reach_limit({is_time}, {self._has_worked}, {is_shared})\nBODY",
                body[0],
                BODY=self._module.block(body),
            )
        if isinstance(body[-1], ast.Continue):
            return [*self._guarded(body[:-1]), *self._make("SITE.pass_over()\ncontinue", body[-1])]
        needs_its_turn = bool(calls_in(*body) & {"step", "backward"})
        name = name if len(name) <= _LONGEST_NAME else name[: _LONGEST_NAME - 1] + "…"
        self._facts.branches.append(BranchFacts(name, (self._module.file, statement.lineno), needs_its_turn))
        source = f"with SITE.branch({len(self._facts.branches) - 1}): BODY"
        return self._make(source, body[0], BODY=self._guarded(body))

    def _collecting(self, statement: ast.stmt, container: ast.expr, value: ast.expr) -> list[ast.stmt]:
        number, self._collectors = self._collectors, self._collectors + 1
        source = "PLACE = VALUE" if isinstance(statement, ast.Assign) else "PLACE(VALUE)"
        place = statement.targets[0] if isinstance(statement, ast.Assign) else statement.value.func  # type: ignore[attr-defined]
        self._note_reading(place)
        real = source.replace("VALUE", f"SITE.keep({number}, CONTAINER, VALUE)")
        skipped = source.replace("VALUE", f"SITE.kept({number})").replace("PLACE", "COPY")
        return self._make(
            f"if SITE.on: {real}\nelif SITE.has({number}): {skipped}",
            statement,
            PLACE=place,
            COPY=deepcopy(place),
            CONTAINER=deepcopy(container),
            VALUE=self._module.visit(value),
        )

    def _steering(self, statement: ast.stmt) -> list[ast.stmt]:
        if isinstance(statement, ast.If):
            self._note_reading(statement.test)
            name = f"if {ast.unparse(statement.test)}"
            statement.body = self._arm(statement, statement.body, name)
            chained = [type(each) for each in statement.orelse] == [ast.If]
            statement.orelse = (
                self._guarded(statement.orelse)
                if chained
                else self._arm(statement, statement.orelse, f"unless{name[2:]}")
            )
            statement.test = self._module.visit(statement.test)
        elif isinstance(statement, ast.With):
            real, skipped = deepcopy(statement), self._guarded(statement.body)
            real.body = skipped
            return self._make(
                "if SITE.on: REAL\nelse: SKIPPED", statement, REAL=[real], SKIPPED=deepcopy(skipped)
            )
        elif isinstance(statement, ast.For):
            self._has_worked = self._facts.has_inner_steps = True
            orelse, statement.orelse = self._after_inner_loop(statement.orelse), []
            return _LoopRewriter(statement, self._module, self._facts).statements(orelse, self.site)
        elif found := self._control.collected(statement):
            return self._collecting(statement, *found)
        else:
            self._note_reading(statement)
            return [self._module.visit(statement)]
        return [statement]

    def _after_inner_loop(self, orelse: list[ast.stmt]) -> list[ast.stmt]:
        """Keep the `else: continue` of an inner loop, by which its `break` ends this one too."""
        return orelse if [type(each) for each in orelse] == [ast.Continue] else self._guarded(orelse)

    def _guarded(self, body: list[ast.stmt]) -> list[ast.stmt]:
        done: list[ast.stmt] = []
        waiting: list[ast.stmt] = []
        follows_inner_steps = False
        for statement in body:
            statement = _split_tests(statement, self._control) if isinstance(statement, ast.If) else statement
            if isinstance(statement, ast.Break) and follows_inner_steps and not waiting:
                self._facts.has_counter_limit = True
                done.append(statement)
            elif (
                isinstance(statement, ast.Break) and waiting and isinstance(waiting[-1], ast.For | ast.While)
            ):
                waiting += self._with_exits_asked([statement], ast.Constant(True))
            elif self._steers(statement):
                follows_inner_steps = isinstance(statement, ast.For)
                done, waiting = [*done, *self._real_only(waiting), *self._steering(statement)], []
            else:
                waiting.append(statement)
        return [*done, *self._real_only(waiting)]

    def _conditions(self, test: ast.expr) -> Iterator[ast.stmt]:
        """Turn the test of a `while` into exits at the start of each turn."""
        is_and = isinstance(test, ast.BoolOp) and isinstance(test.op, ast.And)
        for part in test.values if is_and else [test]:  # type: ignore[attr-defined]
            if self._control.steers(part):
                self._note_limit(part)
                source = f"if not TEST:\n SITE.reach_limit({self._control.reads_clock(part)}, False)\n break"
            elif isinstance(part, ast.Constant) and part.value:
                continue
            else:
                self._note_early_end(part)
                source = "if SITE.on and not TEST and SITE.may_end(False): break"
            yield from self._make(source, part, TEST=self._module.visit(part))

    def statements(self, orelse: list[ast.stmt], outer_site: str | None = None) -> list[ast.stmt]:
        loop, module = self._loop, self._module
        whole, rest = (module.with_clocks(deepcopy(loop)) for _ in range(2))
        whole.orelse, rest.orelse = deepcopy(orelse), orelse
        if isinstance(loop, ast.For):
            assert isinstance(rest, ast.For)
            items, rest.iter = module.visit(loop.iter), _expression(f"{self.site}.rest()", loop)
            parts = {"TARGET": loop.target, "ITEMS": items, "BODY": self._guarded(loop.body)}
            head = f"for TARGET in SITE.over(ITEMS{f' if {outer_site}.on else None' if outer_site else ''})"
        else:
            parts = {"BODY": [*self._conditions(loop.test), *self._guarded(loop.body)]}
            head = "for __fptc_turn__ in SITE.endless()"
            [rest] = self._make("for __fptc_turn__ in SITE.rest():\n LOOP\n break", loop, LOOP=[rest])
        source = f"if SITE.is_wanted():\n with SITE:\n  {head}: BODY\n  else: REST\nelse: WHOLE"
        if outer_site:
            source = source.replace("else: WHOLE", f"elif {outer_site}.on: WHOLE")
        return self._make(source, loop, REST=[rest], WHOLE=[whole], **parts)


class _ClockRewriter(ast.NodeTransformer):
    """Has each reading of the time give the virtual clock's."""

    def __init__(self, clocks: set[str]) -> None:
        self.clocks = clocks

    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        if called_name(node) in self.clocks and len(node.args) + len(node.keywords) <= (
            called_name(node) == "now"
        ):
            node.func, node.args = _expression(f"{SITES_NAME}[0].read_clock", node), [node.func, *node.args]
        return node

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        is_compiled = any(_COMPILED.search(ast.unparse(each)) for each in node.decorator_list)
        is_inner = node.name in _INNER_METHODS and bool(node.args.args)
        return node if is_compiled or is_inner else self.generic_visit(node)


class ModuleRewriter(_ClockRewriter):
    """`register` takes the facts of each loop, and returns the number of its site."""

    def __init__(self, module: ast.Module, file: str, register: Callable[[LoopFacts], int]) -> None:
        imports = [node for node in ast.walk(module) if isinstance(node, ast.Import | ast.ImportFrom)]
        names = [alias for node in imports for alias in node.names]
        super().__init__(CLOCKS | {each.asname for each in names if each.asname and each.name in CLOCKS})
        self.file, self._register = file, register
        # Numba compiles bytecode, and may be handed any function later on.
        self._uses_numba = any("numba" in ast.unparse(node) for node in imports)

    def add(self, facts: LoopFacts) -> str:
        return f"{SITES_NAME}[{self._register(facts)}]"

    def with_clocks(self, node: Any) -> Any:
        return _ClockRewriter(self.clocks).visit(node)

    def block(self, body: list[ast.stmt]) -> list[ast.stmt]:
        return self.generic_visit(ast.Module(body, [])).body  # type: ignore[attr-defined]

    def is_wanted(self, loop: syntax.Loop) -> bool:
        if not _is_plain(loop) or (self._uses_numba and not syntax.trains_by_name(loop)):
            return False
        if isinstance(loop, ast.For | ast.While):
            updates = any(isinstance(each, ast.AugAssign) for each in own_nodes(*loop.body))
            is_testing = isinstance(loop, ast.While) and calls_in(loop.test) - _BUILT_IN
            return bool(updates or is_testing or calls_in(*loop.body) - _BUILT_IN)
        made = [loop.key, loop.value] if isinstance(loop, ast.DictComp) else [loop.elt]
        assigns = any(isinstance(each, ast.NamedExpr) for each in ast.walk(loop))
        uses_class = "super" in calls_in(loop)
        return len(loop.generators) == 1 and not (assigns or uses_class) and bool(calls_in(*made) - _BUILT_IN)

    def visit_For(self, node: Statement) -> Any:
        if not self.is_wanted(node) or (isinstance(node, ast.While) and node.orelse):
            return self.generic_visit(node)
        orelse, node.orelse = self.block(node.orelse), []
        return _LoopRewriter(node, self, None).statements(orelse)

    visit_While = visit_For

    def visit_ListComp(self, node: ast.ListComp | ast.DictComp) -> ast.AST:
        if not self.is_wanted(node):
            return self.generic_visit(node)
        is_dict, whole = isinstance(node, ast.DictComp), self.with_clocks(deepcopy(node))
        facts = LoopFacts(
            unit_of(node), (self.file, node.lineno), needs_items=is_dict or bool(node.generators[0].ifs)
        )
        site, head, field = self.add(facts), node.generators[0], "value" if is_dict else "elt"
        value = self.with_clocks(getattr(node, field))
        source = f"VALUE if {site}.is_whole else {site}.keep(0, None, COPY) if {site}.on else {site}.kept(0)"
        setattr(node, field, _expression(source, value, VALUE=value, COPY=deepcopy(value)))
        items, head.iter = self.visit(head.iter), _expression("__fptc_items__", head.iter)
        source = f"{site}.collect(lambda __fptc_items__: NEW, ITEMS) if {site}.is_wanted() else WHOLE"
        return _expression(source, node, NEW=node, ITEMS=items, WHOLE=whole)

    visit_DictComp = visit_ListComp

    def visit_Call(self, node: ast.Call) -> ast.AST:
        match node.args:
            case [ast.GeneratorExp() as each, *_] if called_name(node) in _CONSUMERS and self.is_wanted(each):
                # Only where a list of all the results is small beside what made them.
                if syntax.trains_by_name(each) or unit_of(each) == "batch":
                    node.args[0] = ast.copy_location(ast.ListComp(each.elt, each.generators), each)
        return super().visit_Call(node)
