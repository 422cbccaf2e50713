"""The names inside a library that an adapter relies on, and the check that they are still there."""

import inspect
from collections.abc import Iterator, Mapping
from functools import cache, reduce
from importlib import import_module
from types import CodeType, FrameType
from typing import Any, NamedTuple


class Names(NamedTuple):
    """A function or a class, with some of the variables, attributes and keywords that its code uses."""

    module: str
    path: str
    inner: str = ""  # apart by spaces; `old|new` asks for either

    def __str__(self) -> str:
        return f"{self.module}.{self.path}"


def _words(constant: Any) -> Iterator[Any]:
    if isinstance(constant, CodeType):
        yield from (*constant.co_names, *constant.co_varnames, *constant.co_cellvars)
        constant = constant.co_consts
    for each in constant if isinstance(constant, tuple) else ():
        yield from [each] if isinstance(each, str) else _words(each)


def _member(owner: Any, name: str) -> Any:
    if name not in dir(owner):  # as `getattr` would find a `__call__` on any class
        raise AttributeError(name)
    return getattr(owner, name)


@cache
def missing(names: Names) -> list[str]:
    """List those of the names that the installed library lacks."""
    try:
        found: Any = reduce(_member, names.path.split("."), import_module(names.module))
    except (ImportError, AttributeError):
        return [str(names)]
    members = vars(found).values() if isinstance(found, type) else [found]
    functions = (inspect.unwrap(each) for each in members if inspect.isfunction(each)) if names.inner else ()
    used = {word for each in functions for word in _words(getattr(each, "__code__", None))}
    return [f"`{name}` in {names}" for name in names.inner.split() if used.isdisjoint(name.split("|"))]


def locals_of(frame: FrameType | None, *functions: Names) -> Mapping[str, Any]:
    """Return the variables of the innermost running call of one of these functions, or raise LookupError."""
    # Only a library's frames are read, since reading makes a frame hold on to its values.
    wanted = {(each.module, each.path.rpartition(".")[2]) for each in functions}
    while frame:
        if (frame.f_globals.get("__name__"), frame.f_code.co_name) in wanted:
            return frame.f_locals
        frame = frame.f_back
    raise LookupError(f"{functions[0]} is not running")
