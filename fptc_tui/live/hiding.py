"""Keeps the frames of our wrappers out of the user's warnings, logs and tracebacks."""

from collections.abc import Callable
from types import TracebackType
from typing import Any, TypeVar

Function = TypeVar("Function", bound=Callable[..., Any])
# `warnings` and `logging` count a `stacklevel` past the frames of importlib, which they know by this name.
_FILE = "<frozen importlib._bootstrap, as fptc-tui's wrappers>"


def hidden(function: Function) -> Function:
    """Mark a function that stands between the user's call and what it calls."""
    function.__code__ = function.__code__.replace(co_filename=_FILE)
    return function


class _Unseen:
    """An error that leaves `with` loses the frame of the function that has the `with`."""

    def __enter__(self) -> None: ...

    def __exit__(self, _: object, error: BaseException | None, trace: TracebackType | None) -> None:
        if error and trace:
            error.__traceback__ = trace.tb_next


UNSEEN = _Unseen()
