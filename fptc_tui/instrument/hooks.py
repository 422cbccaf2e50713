"""Puts the adapters' hooks in place, and hands each call that they intercept to the listener."""

import functools
import inspect
import os
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from operator import attrgetter, getitem
from types import MethodType, ModuleType
from typing import Any

import wrapt

from fptc_store.log import LOG
from fptc_tui.instrument.adapter import Adapter
from fptc_tui.instrument.events import FIT_METHODS, Call, EstimatorCall, MethodLookup
from fptc_tui.instrument.hiding import UNSEEN, hidden
from fptc_tui.instrument.names import Names, missing
from fptc_tui.instrument.registry import ADAPTERS, adapter_of
from fptc_tui.log import swallowing


@dataclass(frozen=True)
class Listener:
    """The handlers of calls. Only calls that have one are hooked, and its result is the call's."""

    handlers: Mapping[type[Call], Callable[[Any], Any]]
    on_fault: Callable[[str], None]  # told what a library lacks that its adapter relies on
    methods: frozenset[str] = FIT_METHODS  # of estimators
    reads_frames: bool = False

    def handler_of(self, event: type[Call]) -> Callable[[Any], Any] | None:
        return next((self.handlers[kind] for kind in event.__mro__ if kind in self.handlers), None)


_listeners: list[Listener] = []  # the last one is told
_originals: dict[tuple[Any, str], tuple[Any, Any]] = {}  # with what stands in their place
_hooked: set[type | Adapter] = set()
_unsupported: set[Adapter] = set()
_lock = threading.RLock()
_HOOKED_INSIDE = "_fptc_hooked"  # on a function, from which `functools.wraps` carries it to its wrappers


@hidden
def _tell(event: type[Call], name: str, original: Any, arguments: tuple[Any, ...], keywords: Any) -> Any:
    handler = call = None
    with swallowing(f"reading a call of {name}"):
        if handler := _listeners and _listeners[-1].handler_of(event):
            call = event(name, original, arguments, keywords)
    return handler(call) if handler and call else original(*arguments, **keywords)


class _Method:
    """Stands for a model's method. Pickled with its class or bound, it leaves only its original behind."""

    def __init__(self, original: Any, name: str, event: type[Call]) -> None:
        functools.update_wrapper(self, original)
        self.__wrapped__, self._name, self._event = original, name, event

    def __get__(self, model: Any, kind: Any = None) -> Any:
        return self.__wrapped__ if model is None else MethodType(self, model)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.__wrapped__, name)

    @hidden
    def __call__(self, /, *arguments: Any, **keywords: Any) -> Any:
        with UNSEEN:
            return _tell(self._event, self._name, self.__wrapped__, arguments, keywords)

    def __eq__(self, other: object) -> bool:  # a library that wraps methods may check that it is a plain one
        return other is self or other is self.__wrapped__

    def __hash__(self) -> int:
        return hash(self.__wrapped__)

    def __reduce__(self) -> Any:
        return getitem, ([self.__wrapped__], 0)


@functools.cache
def _intercepting(original: Any) -> Any:
    @functools.wraps(original)
    @hidden
    def method(*arguments: Any, **keywords: Any) -> Any:
        with UNSEEN:
            return _tell(EstimatorCall, original.__name__, original, arguments, keywords)

    vars(method)[_HOOKED_INSIDE] = True
    return method


def hook_inside_wrapper(call: MethodLookup) -> Any:
    """Hand over a hooked method, so that what the wrapper does around a fit is no part of that fit."""
    found = call.run()
    plain = found.__wrapped__ if isinstance(found, _Method) else found
    is_wanted = call.is_of_an_estimator and _is_hookable(plain) and plain.__name__ in _listeners[-1].methods
    return _intercepting(plain) if is_wanted else found


def _is_hookable(method: Any) -> bool:
    return inspect.isfunction(method) and _HOOKED_INSIDE not in vars(method)


def _replace(owner: Any, name: str, hooked: Any) -> None:
    _originals[owner, name] = vars(owner).get(name), hooked
    setattr(owner, name, hooked)


def _hook_methods(kind: type, event: type[Call]) -> None:
    for name in (event.methods or _listeners[-1].methods) & vars(kind).keys():
        if _is_hookable(method := vars(kind)[name]):
            _replace(kind, name, _Method(method, name, event))
        elif type(method).__module__.startswith("sklearn.") and _is_hookable(getattr(method, "fn", None)):
            _replace(method, "fn", _Method(method.fn, name, event))  # behind `available_if`


def hook_classes(kinds: Iterable[type], event: type[Call] = EstimatorCall) -> None:
    """Replace each method where it is defined, so that who inherits it from whom stays as it was."""
    for kind in kinds:
        if kind not in _hooked:
            with _lock, swallowing("hooking a class, which may refuse"):
                # An unsupported library's estimators may still come here by way of scikit-learn's base class.
                is_wanted = _listeners and adapter_of(kind) not in _unsupported
                for base in kind.__mro__[:-1] if is_wanted else ():
                    if base not in _hooked:
                        _hooked.add(base)
                        _hook_methods(base, event)


def _hook_subclasses(base: type[Any], event: type[Call]) -> None:
    """Hook each subclass when it first makes an object. Python cannot take a `__new__` away again."""

    @hidden
    def new(kind: Any, /, *arguments: Any, **keywords: Any) -> Any:
        if kind.__module__ == "__main__":  # once back from a worker process, it has its own methods again
            _hooked.discard(kind)
        hook_classes([kind], event)
        with UNSEEN:
            if (make := own or super(base, kind).__new__) is not object.__new__:
                return make(kind, *arguments, **keywords)
            # `object` checks this only for a class that has no `__new__` but its own.
            if (arguments or keywords) and kind.__init__ is object.__init__ and kind.__new__ is new:
                raise TypeError(f"{kind.__name__}() takes no arguments")
            return make(kind)

    own = vars(base).get("__new__")
    if "__init__" in vars(base):  # `inspect.signature` of the class would now be that of `new`
        new.__signature__ = inspect.signature(base.__init__)  # type: ignore[attr-defined]
    base.__new__ = staticmethod(new)


def _hook_function(module: Any, path: str, event: type[Call]) -> None:
    outer, _, name = path.rpartition(".")
    owner = attrgetter(outer)(module) if outer else module
    original = getattr(owner, name)

    @functools.wraps(original)
    @hidden
    def hooked(*arguments: Any, **keywords: Any) -> Any:
        with UNSEEN:
            return _tell(event, name, original, arguments, keywords)

    _replace(owner, name, hooked)
    # A package's submodules have their own names for it, which pickle goes by.
    for home in list(vars(owner).values()) if inspect.ismodule(owner) else ():
        if issubclass(type(home), ModuleType) and vars(home).get(name) is original:
            _replace(home, name, hooked)


def _has(listener: Listener, adapter: Adapter, names: Iterable[Names]) -> bool:
    if fault := adapter.lacks(names):
        LOG.debug("%s.", fault)
        listener.on_fault(fault)
    return not fault


def _hook_library(listener: Listener, adapter: Adapter, for_good: bool) -> None:
    functions = {path: event for path, event in adapter.functions.items() if listener.handler_of(event)}
    models = {
        path: event for path, event in adapter.models.items() if for_good and listener.handler_of(event)
    }
    with _lock, swallowing(f"hooking {adapter.library}"):
        if not (functions or models) or adapter in _hooked or not adapter.is_loaded:
            return
        _hooked.add(adapter)
        if not _has(listener, adapter, adapter.required()):
            _unsupported.add(adapter)
            return
        module = sys.modules[adapter.module]
        for path, event in functions.items():
            if not missing(Names(adapter.module, path)):  # an optional one
                _hook_function(module, path, event)
        for path, event in models.items():
            _hook_subclasses(getattr(module, path), event)


def _check_reads(listener: Listener, adapter: Adapter, names: Names, _: object = None) -> None:
    with swallowing(f"checking {names}"):
        if adapter.is_loaded and names.module in sys.modules:
            _has(listener, adapter, [names])


def _on_import(listener: Listener, adapter: Adapter, _: object) -> None:
    _hook_library(listener, adapter, for_good=True)
    for names in adapter.reads if listener.reads_frames else ():
        wrapt.register_post_import_hook(
            functools.partial(_check_reads, listener, adapter, names), names.module
        )


def install(listener: Listener) -> None:
    """Hook each library as it is imported, for good. This is for a process of our own."""
    _listeners.append(listener)
    for adapter in ADAPTERS:
        wrapt.register_post_import_hook(functools.partial(_on_import, listener, adapter), adapter.module)


def _restore() -> None:
    for (owner, name), (original, hooked) in _originals.items():
        if vars(owner).get(name) is hooked:  # or someone has wrapped ours, and it stays as a pass-through
            setattr(owner, name, original) if original else delattr(owner, name)
    _originals.clear()
    _hooked.clear()


@contextmanager
def listening(listener: Listener, kinds: Iterable[type]) -> Iterator[None]:
    """Hook these estimators and the loaded libraries' functions, until the last listener has left."""
    with _lock:
        _listeners.append(listener)
    try:
        for adapter in ADAPTERS:
            if adapter.module in sys.modules:
                _hook_library(listener, adapter, for_good=False)
                for names in adapter.reads if listener.reads_frames else ():
                    _check_reads(listener, adapter, names)
        hook_classes(kinds)
        yield
    finally:
        with _lock:
            _listeners.remove(listener)
            if not _listeners:
                _restore()


def _unlock_in_child() -> None:
    global _lock
    _lock = threading.RLock()


os.register_at_fork(after_in_child=_unlock_in_child)
