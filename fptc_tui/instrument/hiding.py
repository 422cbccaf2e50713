"""Keeps the frames of our wrappers out of the user's warnings, logs and tracebacks."""

from collections.abc import Callable
from types import TracebackType
from typing import Any, TypeVar

Function = TypeVar("Function", bound=Callable[..., Any])
# `warnings` and `logging` count a `stacklevel` past the frames of importlib, which they know by this name.
HIDDEN_FILE = "<frozen importlib._bootstrap, as fptc-tui's wrappers>"


def hidden(function: Function) -> Function:
    """Mark a function that stands between the user's call and what it calls."""
    function.__code__ = function.__code__.replace(co_filename=HIDDEN_FILE)
    return function


class _Unseen:
    """An error that leaves `with` loses the frame that has the `with`, and the hidden ones that it called."""

    def __enter__(self) -> None: ...

    def __exit__(self, _: object, error: BaseException | None, trace: TracebackType | None) -> None:
        if error and trace:
            trace = trace.tb_next
            while trace and trace.tb_frame.f_code.co_filename == HIDDEN_FILE:
                trace = trace.tb_next
            error.__traceback__ = trace


UNSEEN = _Unseen()
