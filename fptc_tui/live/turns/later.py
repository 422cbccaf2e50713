"""What a script does after the loop in hand, where nothing has priced it."""

import ast
from collections.abc import Iterable, Mapping
from contextlib import suppress
from types import CodeType, FunctionType
from typing import Any, NamedTuple

from fptc_tui.analysis import priors
from fptc_tui.instrument.counting import Count
from fptc_tui.instrument.loops import syntax
from fptc_tui.instrument.stack import is_users
from fptc_tui.live.eta import Eta, total
from fptc_tui.live.turns.values import length_of, value_of

_DEEPEST = 4
_FEW = 10  # turns
_TAIL_SHARE = 0.03  # of the loop, for saving and testing after it
_TAIL_SECONDS = 1.0


def _names_in(code: CodeType) -> set[str]:
    inner = (each for each in code.co_consts if isinstance(each, CodeType))
    return {*code.co_names, *(name for each in inner for name in _names_in(each))}


def _trains(names: Iterable[str], known: Mapping[str, Any], depth: int = _DEEPEST) -> bool:
    for name in names:
        function = known.get(name)
        if type(function) is FunctionType and is_users(function.__code__.co_filename):
            if depth and _trains(_names_in(function.__code__) - {name}, function.__globals__, depth - 1):
                return True
            if syntax.is_training(name):
                return True
        elif syntax.is_training(name) and (depth == _DEEPEST or name in ("fit", "partial_fit", "backward")):
            return True
    return False


def trains(node: ast.AST, variables: Mapping[str, Any]) -> bool:
    """Say whether code calls something that trains, itself or through the user's functions."""
    return _trains(syntax.calls_in(node), variables)


class Stage(NamedTuple):
    multiple: float  # of the loop in hand
    deviation: float


def stages(statements: Iterable[ast.stmt], variables: Mapping[str, Any], count: Count) -> list[Stage]:
    """List the training that follows the loop that `count` is of."""
    found = []
    for statement in statements:
        is_alike = (
            isinstance(statement, ast.For | ast.While) and syntax.unit_of(statement) == count.unit != "turn"
        )
        is_switch = ast.unparse(statement).endswith(("model.train()", "net.train()"))
        if is_alike or (trains(statement, variables) and not (is_switch and isinstance(statement, ast.Expr))):
            # What follows folds or models is more likely one more of them than as many again.
            is_one_more = (
                count.unit not in syntax.ALIKE_UNITS and 0 < (count.total or 0) <= _FEW and not is_alike
            )
            found.append(
                Stage(1.2 / count.total if is_one_more and count.total else 1, priors.LATER_STAGE_DEVIATION)
            )
            with suppress(LookupError):
                if is_alike and isinstance(statement, ast.For) and count.total:
                    items = syntax.unwrapped(statement.target, statement.iter)[1]
                    found[-1] = Stage(
                        length_of(value_of(items, variables)) / count.total, priors.UNLIKE_TURN_DEVIATION
                    )
    return found


def with_later(left: Eta, whole: float, later: list[Stage]) -> Eta:
    """Add those stages, and a little for whatever ends the script."""
    tail = _TAIL_SHARE * whole + _TAIL_SECONDS
    guesses = (Eta.about(whole * each.multiple, each.deviation) for each in later)
    return total([left, Eta(tail / 6, 0, tail), *guesses])
