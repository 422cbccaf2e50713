"""Follows scores through the user's code: into variables, containers, functions, flags and counters."""

import ast
import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from typing import Literal, NamedTuple

from fptc_tui.instrument.loops.syntax import CLOCKS, called_name, is_training, own_nodes

_PREDICTIONS = re.compile(r"(\w+_)?predict(_\w+)?|decision_function|argmax")
_SCORES = re.compile(
    r"(\w+_)?(score|error|loss|deviance|auc|curve|report)|cross_validate|evaluate|eval_\w+|cv|criterion"
    r"|loss_fn|confusion_matrix|precision_recall_\w+"
)
_KEPT_SCORES = re.compile(
    r"best_(model_)?(score_?|values?)|\w+_scores?_|cv_results_?|evals_result_?|history|(best_)?loss_(curve_)?"
    r"|inertia_|callback_metrics"
)
_READS = re.compile(r"(safe_)?loads?|read(_\w+)?|get_run|search_runs|fetch(one|all)")
_SUMMARIES = {"mean", "nanmean", "fmean", "average", "median", "sum", "sqrt", "norm", "corrcoef"}
_FORGETTING = {
    "len",
    "range",
    "isinstance",
    "print",
    "shape",
    "size",
    "ndim",
    "params",
    "best_params_",
    *CLOCKS,
}
_COLLECTING = {"append", "extend", "add", "insert", "update", "setdefault"}
_LOWER_IS_BETTER = re.compile(r"(log)?loss(es)?|err(ors?)?|r?msl?e|map?e|deviance|inertia|perplexity|brier")
_HIGHER_IS_BETTER = re.compile(r"acc|accuracy|auc|f1|r2|precision|recall|neg")
_REFERENCE = re.compile(r"best|prev(ious)?|old|last|base(line)?|champion|prod(uction)?|incumbent|deployed")
_ORDERINGS = ast.Lt, ast.LtE, ast.Gt, ast.GtE
_MOST_PASSES = 8
Function = ast.FunctionDef | ast.AsyncFunctionDef


class Fact(NamedTuple):
    """What a value comes from."""

    source: Literal["prediction", "score", "unknown"] | ast.Compare
    # -1 where less is better. Of a comparison: -1 for its opposite, and 0 for what it only decides on.
    sign: int = 1


def _words(node: ast.AST) -> list[str]:
    names = (getattr(each, key, None) for each in ast.walk(node) for key in ("id", "attr", "value"))
    return [word for name in names if isinstance(name, str) for word in re.split(r"[\W_]+", name.lower())]


def _named_sign(words: Iterable[str]) -> int | None:
    signs = {
        1 if _HIGHER_IS_BETTER.fullmatch(word) else -bool(_LOWER_IS_BETTER.fullmatch(word)) for word in words
    }
    return 1 if 1 in signs else -1 if -1 in signs else None


def is_reference(node: ast.AST) -> bool:
    """Say whether it names the score to beat, such as `best_loss`."""
    names = (each for each in ast.walk(node) if isinstance(each, ast.Name))
    return any(_REFERENCE.fullmatch(word) for each in names for word in _words(each)[:1]) or any(
        isinstance(each, ast.Attribute) and bool(_REFERENCE.fullmatch(each.attr)) for each in ast.walk(node)
    )


def _flipped(facts: set[Fact]) -> set[Fact]:
    return {Fact(each.source, -each.sign) if each.source == "score" else each for each in facts}


def _field(node: ast.AST) -> str | None:
    """Return the name under which an attribute or a key is known, whatever holds it."""
    match node:
        case ast.Attribute(_, name) | ast.Subscript(_, ast.Constant(str(name))):
            return f".{name}"
    return None


class ScoreFlow:
    """Values are known by their names: a function's own apart, and all others across the whole program."""

    def __init__(self) -> None:
        self._facts: dict[object, set[Fact]] = defaultdict(set)
        self._functions: dict[str, list[Function]] = defaultdict(list)
        self._locals: dict[Function, set[str]] = {}
        self._scopes: tuple[Function, ...] = ()  # the innermost first
        # Of each comparison: the signs of its operands that are scores, and 0 for the others.
        self.sides: dict[ast.Compare, list[int]] = {}
        # Of each statement with a test: the comparisons that it depends on, with their signs there.
        self.tests: dict[ast.stmt, dict[ast.Compare, int]] = {}

    def add(self, trees: Collection[ast.Module]) -> None:
        for node in (each for tree in trees for each in ast.walk(tree) if isinstance(each, Function)):
            inside = list(own_nodes(node.args, *node.body))
            shared = {
                name for each in inside if isinstance(each, ast.Global | ast.Nonlocal) for name in each.names
            }
            stored = {
                each.id for each in inside if isinstance(each, ast.Name) and isinstance(each.ctx, ast.Store)
            }
            self._locals[node] = (
                stored | {each.arg for each in inside if isinstance(each, ast.arg)}
            ) - shared
            self._functions[node.name].append(node)
        for _ in range(_MOST_PASSES):
            before = len(self._facts), sum(map(len, self._facts.values()))
            for tree in trees:
                self._run(tree.body, set())
            if before == (len(self._facts), sum(map(len, self._facts.values()))):
                break

    def _key(self, name: str) -> object:
        return next(((each, name) for each in self._scopes if name in self._locals[each]), name)

    def _returned(self, call: ast.AST | None, position: int) -> set[Fact] | None:
        """Return the facts of one of the values that a function of the user's returns together."""
        return self._facts.get((called_name(call), position)) if isinstance(call, ast.Call) else None

    def _store(self, target: ast.AST, facts: set[Fact], value: ast.AST | None = None) -> None:
        if isinstance(target, ast.Tuple | ast.List):
            items = value.elts if isinstance(value, ast.Tuple | ast.List) else []
            chosen = {each for each in facts if isinstance(each.source, ast.Compare)}
            for position, each in enumerate(target.elts):
                own = self._of(items[position]) if position < len(items) else self._returned(value, position)
                self._store(each, facts if own is None else own | chosen)
        elif isinstance(target, ast.Name):
            self._facts[self._key(target.id)] |= facts
        elif field := _field(target):
            self._facts[field] |= facts
            if isinstance(target, ast.Subscript):  # as in `for value in metrics.values()`
                self._store(target.value, {each for each in facts if each.source == "score"})
        elif isinstance(target, ast.Subscript | ast.Starred):
            self._store(target.value, facts)

    def _of_call(self, call: ast.Call) -> set[Fact]:
        name, given = called_name(call), [self._of(each) for each in call.args]
        named = {each.arg: self._of(each.value) for each in call.keywords}
        for function in self._functions.get(name, ()):
            names = [each.arg for each in function.args.args if each.arg not in ("self", "cls")]
            for key, facts in (*zip(names, given, strict=False), *named.items()):
                self._facts[function, key] |= facts
        if name == "dict" or name[:1].isupper():  # a record, whose fields are read by name
            for key, facts in named.items():
                self._facts[f".{key}"] |= facts
        holder = call.func.value if isinstance(call.func, ast.Attribute) else None
        inputs = set().union(*given, *named.values(), self._of(holder or call.func))
        if holder and name in _COLLECTING:
            self._store(holder, inputs)
        if name in self._functions and (returned := self._facts.get((name, "returns"))):
            return returned
        if name in _FORGETTING or (name.startswith("fit") and is_training(name)):
            return set()
        if _READS.fullmatch(name):
            return {Fact("unknown")}
        if _PREDICTIONS.fullmatch(name):
            return {Fact("prediction")}
        is_libraries = name not in self._functions or (holder is not None and name == "score")
        if name == "item" and not inputs:  # of a tensor, which may as well be a random number
            return {Fact("score", sign) if (sign := _named_sign(_words(call.func))) else Fact("unknown")}
        if is_libraries and _SCORES.fullmatch(name):
            return {Fact("score", _named_sign(_words(call.func)) or 1)}
        if name in _SUMMARIES or name == "item":
            return {Fact("score", each.sign) if each.source == "prediction" else each for each in inputs}
        return inputs

    def _of_comparison(self, node: ast.Compare) -> set[Fact]:
        operands = node.left, *node.comparators
        sides = [self._of(each) for each in operands]
        facts = set().union(*sides)
        signs = [
            (_named_sign(_words(operand)) if not isinstance(operand, ast.BinOp | ast.UnaryOp) else None)
            or max(own)
            if (own := [each.sign for each in side if each.source == "score"])
            else 0
            for operand, side in zip(operands, sides, strict=True)
        ]
        is_ordering = all(isinstance(each, _ORDERINGS) for each in node.ops)
        facts = {each if isinstance(each.source, str) else Fact(each.source, 0) for each in facts}
        if any(signs) and is_ordering:
            self.sides[node] = signs
            return {Fact(node)} | {each for each in facts if isinstance(each.source, ast.Compare)}
        # It may still be a score, by a metric that we do not know or by way of a file.
        if is_ordering and any(isinstance(each.source, str) for each in facts):
            self.sides[node] = signs
            facts.add(Fact(node))
        sign = -1 if isinstance(node.ops[0], ast.NotEq) else 1
        return {Fact("prediction", sign) if each.source == "prediction" else each for each in facts}

    def _of_difference(self, left: ast.expr, right: ast.expr) -> set[Fact]:
        first, second = self._of(left), self._of(right)
        if Fact("prediction") in first | second:
            return {Fact("prediction", -1)}  # a residual
        is_scored = any(each.source == "score" for each in first) and not is_reference(left)
        return first if is_scored else _flipped(second) or first

    def _of(self, node: ast.AST) -> set[Fact]:
        match node:
            case ast.Name(name):
                kept = (
                    {Fact("score")} if name.startswith("cv_results") else set()
                )  # a search hands it to `refit`
                facts = self._facts.get(self._key(name), set()) | kept
                facts |= self._facts.get((name, "returns"), set())  # a function that is handed on
                sign = _named_sign(name.lower().split("_")) if facts else None
                return {Fact("score", sign) if sign and each.source == "score" else each for each in facts}
            case ast.Attribute(ast.Attribute(_, "best_trial"), "value"):
                return {Fact("score")}
            case ast.Attribute(_, name) if name in _FORGETTING:
                return set()
            case ast.Attribute(_, name) if _KEPT_SCORES.fullmatch(name):
                return {Fact("score", _named_sign(name.split("_")) or 1)}
            case ast.Attribute(holder) | ast.Subscript(holder) if field := _field(node):
                inherited = self._of(holder)
                return self._facts.get(field, inherited)
            case ast.Call():
                return self._of_call(node)
            case ast.Compare():
                return self._of_comparison(node)
            case ast.BinOp(left, ast.Sub(), right):
                return self._of_difference(left, right)
            case ast.UnaryOp(ast.USub(), operand):
                return _flipped(self._of(operand))
            case ast.UnaryOp(ast.Not(), operand):
                facts = self._of(operand)
                return {
                    each if isinstance(each.source, str) else Fact(each.source, -each.sign) for each in facts
                }
            case ast.Dict(keys, values):
                for key, value in zip(keys, values, strict=True):
                    if isinstance(key, ast.Constant) and isinstance(key.value, str):
                        self._facts[f".{key.value}"] |= self._of(value)
            case ast.comprehension(target, value) | ast.NamedExpr(target, value):
                self._store(target, self._of(value))
        return set().union(*map(self._of, ast.iter_child_nodes(node)))

    def _run(self, body: list[ast.stmt], chosen: set[Fact]) -> None:
        """Go through statements. `chosen` are the comparisons that decide whether they run."""
        for node in body:
            inner, outer = chosen, self._scopes
            match node:
                case ast.FunctionDef() | ast.AsyncFunctionDef():
                    inner, self._scopes = set(), (node, *outer)
                case ast.Assign(_, value) | ast.AugAssign(_, _, value) | ast.AnnAssign(_, _, value) if value:
                    for target in getattr(node, "targets", None) or [node.target]:  # type: ignore[union-attr]
                        self._store(target, self._of(value) | chosen, value)
                case ast.Return(value) if value and outer:
                    self._facts[outer[0].name, "returns"] |= self._of(value) | chosen
                    for position, each in enumerate(value.elts if isinstance(value, ast.Tuple) else ()):
                        self._facts[outer[0].name, position] |= self._of(each)
                case ast.For(target, items):
                    self._store(target, self._of(items))
                case ast.If(test) | ast.While(test) | ast.Assert(test):
                    facts = sorted(self._of(test), key=lambda each: abs(each.sign))
                    self.tests[node] = {
                        each.source: each.sign for each in facts if isinstance(each.source, ast.Compare)
                    }
                    inner = chosen | {Fact(each, 0) for each in self.tests[node]}
                case ast.Expr(value):
                    if isinstance(value, ast.Call) and called_name(value) in _COLLECTING:
                        self._store(getattr(value.func, "value", value), chosen)
                    self._of(value)
            for block in blocks_in(node):
                self._run(block, inner)
            self._scopes = outer


def blocks_in(node: ast.stmt) -> list[list[ast.stmt]]:
    holders = node, *getattr(node, "handlers", ()), *getattr(node, "cases", ())
    return [
        block
        for each in holders
        for name in ("body", "orelse", "finalbody")
        if (block := getattr(each, name, None))
    ]
