"""Pickling of the user's objects, whose classes the worker may be unable to import."""

import io
import linecache
import marshal
import os
import sys
import threading
from functools import cache
from types import CodeType, FunctionType, ModuleType
from typing import Any

import cloudpickle

from fptc_tui.instrument.stack import library_folders
from fptc_tui.predict.worker.booster_data import reduce_booster_data

_LOCKS = {type(make()): make for make in (threading.Lock, threading.RLock)}


def own_source(module: Any) -> str | None:
    """Return the file of a module that is the user's own work, and no installed library."""
    file = vars(module).get("__file__") if isinstance(module, ModuleType) else None
    own = isinstance(file, str) and file.endswith(".py") and not file.startswith(library_folders())
    return file if own else None


@cache
def _is_importable(package: str) -> bool:
    return any(finder.find_spec(package, None) for finder in sys.meta_path if hasattr(finder, "find_spec"))


def _goes_whole(module: Any) -> bool:
    """Say whether a module is sent with its code."""
    # A lone file may be a script, slow or unwise to run again, and may have changed since its import.
    if not own_source(module) or module.__name__ in cloudpickle.list_registry_pickle_by_value():
        return False
    package, nested, _ = module.__name__.partition(".")
    return not (nested or hasattr(module, "__path__")) or not _is_importable(package)


def _new_lock(reentrant: bool) -> Any:
    return threading.RLock() if reentrant else threading.Lock()


def _sink() -> Any:
    return open(os.devnull, "w")  # noqa: PTH123


def _code(marshalled: bytes, lines: list[str]) -> CodeType:
    code = marshal.loads(marshalled)
    if lines:
        linecache.cache[code.co_filename] = 0, None, lines, code.co_filename
    return code


def _reduce_code(code: CodeType) -> tuple[Any, ...]:
    """Pickle code with its file's name, which cloudpickle drops, and with a notebook cell's text."""
    in_a_file = os.path.isfile(code.co_filename)  # noqa: PTH113
    return _code, (marshal.dumps(code), [] if in_a_file else linecache.getlines(code.co_filename))


class Packer(cloudpickle.Pickler):
    """Pickles a model."""

    # With `whole`, the code of the user's lone modules goes along, as that of `__main__` always does.

    def __init__(self, file: Any, protocol: int, whole: bool) -> None:
        super().__init__(file, protocol)
        self._whole = whole
        self._registered: list[ModuleType] = []

    def reducer_override(self, obj: Any) -> Any:
        if type(obj) in _LOCKS:
            return _new_lock, (_LOCKS[type(obj)] is threading.RLock,)
        if isinstance(obj, io.TextIOBase) and not obj.closed and not obj.readable():
            return _sink, ()
        if isinstance(obj, CodeType):
            return _reduce_code(obj)
        if reduced := reduce_booster_data(obj):
            return reduced
        if self._whole and isinstance(obj, type | FunctionType):
            module = sys.modules.get(obj.__module__)
            if module and _goes_whole(module):
                cloudpickle.register_pickle_by_value(module)
                self._registered.append(module)
        return super().reducer_override(obj)

    def dump(self, obj: Any) -> None:
        try:
            super().dump(obj)
        finally:
            while self._registered:  # the registry is shared with the user's own joblib or Dask
                cloudpickle.unregister_pickle_by_value(self._registered.pop())


def pack(obj: Any, whole: bool) -> bytes:
    file = io.BytesIO()
    Packer(file, 5, whole).dump(obj)
    return file.getvalue()
