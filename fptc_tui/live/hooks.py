"""Wrappers on the methods that begin a step. They pass everything through, and go when the last job ends."""

import functools
import inspect
import os
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from operator import getitem
from types import MethodType
from typing import Any

from fptc_tui.live import fits, loops
from fptc_tui.live.hiding import UNSEEN, hidden
from fptc_tui.predict.core.branches import FIT_METHODS

_originals: dict[tuple[Any, str], tuple[Any, Any]] = {}  # with what stands in their place
_hooked: set[type] = set()
_holders = 0
_lock = threading.RLock()


class _Method:
    """Stands for a `fit`. Pickled with its class or as a bound method, it leaves only its original behind."""

    def __init__(self, original: Any, name: str) -> None:
        functools.update_wrapper(self, original)
        self.__wrapped__, self._name = original, name

    def __get__(self, model: Any, kind: Any = None) -> Any:
        return self.__wrapped__ if model is None else MethodType(self, model)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.__wrapped__, name)

    @hidden
    def __call__(self, model: Any, /, *arguments: Any, **keywords: Any) -> Any:
        with UNSEEN, fits.Fitting(model, self._name, arguments, keywords):
            return self.__wrapped__(model, *arguments, **keywords)

    def __reduce__(self) -> Any:
        return getitem, ([self.__wrapped__], 0)


def _replace(owner: Any, name: str, hooked: Any) -> None:
    _originals[owner, name] = vars(owner)[name], hooked
    setattr(owner, name, hooked)


def _hook_methods(kind: type) -> None:
    for name in FIT_METHODS & vars(kind).keys():
        method = vars(kind)[name]
        if inspect.isfunction(method):
            _replace(kind, name, _Method(method, name))
        elif kind.__module__.startswith(("sklearn.", "imblearn.")) and hasattr(
            method, "fn"
        ):  # `available_if`
            _replace(method, "fn", _Method(method.fn, name))


def hook_classes(kinds: Iterable[type]) -> None:
    """Each method is replaced where it is defined, so that who inherits it from whom stays as it was."""
    for kind in kinds:
        if kind not in _hooked:
            with _lock, suppress(Exception):  # a class may refuse
                for base in kind.__mro__[:-1] if _holders else ():
                    if base not in _hooked:
                        _hooked.add(base)
                        _hook_methods(base)


def rehook(kind: type) -> None:
    """A script's class that comes back from a worker process has its own methods again."""
    if kind.__module__ == "__main__":
        _hooked.discard(kind)
    hook_classes([kind])


def hook_function(owner: Any, name: str, instead: Callable[..., Any]) -> None:
    original = getattr(owner, name)

    @functools.wraps(original)
    @hidden
    def hooked(*arguments: Any, **keywords: Any) -> Any:
        with UNSEEN:
            return instead(original, *arguments, **keywords)

    # A package's submodules have their own names for it, which pickle goes by.
    homes = filter(inspect.ismodule, list(vars(owner).values())) if inspect.ismodule(owner) else ()
    for home in (owner, *homes):
        if vars(home).get(name) is original:
            _replace(home, name, hooked)


def hook_joblib(joblib: Any) -> None:
    with _lock:
        if (joblib.Parallel, "__call__") not in _originals:
            hook_function(joblib.Parallel, "__call__", loops.follow)


def _restore() -> None:
    for (owner, name), (original, hooked) in _originals.items():
        if vars(owner).get(name) is hooked:  # or someone has wrapped ours, and it stays as a pass-through
            setattr(owner, name, original)
    _originals.clear()
    _hooked.clear()


@contextmanager
def hooking(kinds: Iterable[type] = ()) -> Iterator[None]:
    global _holders
    with _lock:
        _holders += 1
    try:
        with suppress(Exception):  # a watched script has yet to import it
            hook_joblib(sys.modules["joblib"])
        hook_classes(kinds)
        yield
    finally:
        with _lock:
            _holders -= 1
            if not _holders:
                _restore()


def _unlock_in_child() -> None:
    global _lock
    _lock = threading.RLock()


os.register_at_fork(after_in_child=_unlock_in_child)
