"""Evaluates simple expressions of a running frame's variables, without running the user's code."""

import ast
import datetime
import inspect
import math
import operator
import time
from collections import deque
from collections.abc import Callable, Mapping
from types import ModuleType
from typing import Any

_OPERATORS: dict[type, Callable[[Any, Any], Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
}
_FUNCTIONS = (
    *(range, int, float, min, max, round, math.ceil, math.floor),
    *(time.time, time.perf_counter, time.monotonic, datetime.datetime.now),
)
_NUMBERS = int, float, datetime.datetime, datetime.timedelta
_CONTAINERS = list, tuple, dict, set, range, deque
_TABLES = "numpy", "pandas", "torch", "polars"


def _attribute(owner: Any, name: str) -> Any:
    if name == "shape" and type(owner).__module__.partition(".")[0] in _TABLES:
        return tuple(owner.shape)
    if owner is datetime.datetime or type(owner) is datetime.timedelta:
        return getattr(owner, name)
    found = inspect.getattr_static(owner, name)
    if hasattr(type(found), "__get__") and not isinstance(owner, ModuleType):
        raise LookupError(f"{name} is computed")
    return found


def length_of(value: Any) -> int:
    if type(value) in _CONTAINERS:
        return len(value)
    if type(value).__module__.partition(".")[0] in _TABLES and hasattr(type(value), "shape"):
        return value.shape[0]
    raise LookupError("its length may be computed")


def number(value: Any) -> Any:
    if type(value).__module__ == "numpy" and not value.shape:
        return value.item()
    if type(value) not in _NUMBERS:
        raise LookupError("it is no number")
    return value


def _call(node: ast.Call, variables: Mapping[str, Any]) -> Any:
    arguments = [value_of(each, variables) for each in node.args]
    if isinstance(node.func, ast.Attribute) and node.func.attr in ("items", "values", "keys", "size"):
        owner = value_of(node.func.value, variables)
        if node.func.attr == "size":
            return _attribute(owner, "shape")[arguments[0]]
        return list(getattr(owner, node.func.attr)()) if type(owner) is dict else _attribute(None, "")
    if getattr(node.func, "attr", getattr(node.func, "id", "")) == "trange":
        return range(*map(number, arguments))
    function = value_of(node.func, variables)
    if function is len:
        return length_of(*arguments)
    is_seconds = type(getattr(function, "__self__", None)) is datetime.timedelta
    if not (inspect.isbuiltin(function) or type(function) is type) or not (
        function in _FUNCTIONS or is_seconds
    ):
        raise LookupError("the call may have effects")
    is_text = function in (int, float) and [type(each) for each in arguments] == [str]
    return function(*(arguments if is_text else map(number, arguments)))


def value_of(node: ast.expr, variables: Mapping[str, Any]) -> Any:
    """Evaluate an expression, or raise LookupError if that could run other code."""
    try:
        match node:
            case ast.Constant(value):
                return value
            case ast.List(parts) | ast.Tuple(parts):
                return [value_of(each, variables) for each in parts]
            case ast.Name(name):
                return variables[name]
            case ast.Attribute(owner, name):
                return _attribute(value_of(owner, variables), name)
            case ast.Subscript(owner, ast.Constant(key)):
                if type(container := value_of(owner, variables)) in _CONTAINERS:
                    return container[key]
            case ast.BinOp(left, sign, right):
                return _OPERATORS[type(sign)](*(number(value_of(each, variables)) for each in (left, right)))
            case ast.UnaryOp(ast.USub(), operand):
                return -number(value_of(operand, variables))
            case ast.Call():
                return _call(node, variables)
    except (AttributeError, TypeError, ValueError, ArithmeticError, RuntimeError) as error:
        raise LookupError(str(error)) from None
    raise LookupError("it is not simple")
