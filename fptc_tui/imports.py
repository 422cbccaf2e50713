"""Keeps our imports and the user's apart, in a process that runs their script.

A `statistics.py` or a `rich/` beside the script must be what the script imports, and never what we do.
This module imports only what Python has loaded as it starts.
"""

import _thread
import os
import sys
from _frozen_importlib_external import PathFinder
from typing import Any

_SUFFIXES = ".py", ".pyc", ".so"


def _names_in(folder: str) -> set[str]:
    try:
        return {
            entry.name.partition(".")[0]
            for entry in os.scandir(folder or ".")
            if entry.name.endswith(_SUFFIXES)
            or (entry.is_dir() and os.path.exists(f"{entry.path}/__init__.py"))  # noqa: PTH110
        }
    except OSError:
        return set()


def _take(names: set[str], but: Any = ()) -> dict[str, Any]:
    """Remove these packages from `sys.modules` with their submodules, and return them."""
    loaded = [name for name in list(sys.modules) if name.partition(".")[0] in names and name not in but]
    return {name: sys.modules.pop(name) for name in loaded}


class _OwnImports:
    """Has this thread import, inside `with`, as if the user's folders were not on the path."""

    def __init__(self) -> None:
        self.path: list[str] | None = None  # ours; None in a process that is the user's own
        self._lock, self._thread, self._depth = _thread.RLock(), 0, 0
        self._seen_path: list[str] = []
        self._theirs: set[str] = set()  # the names that the user's folders provide
        self._shared: set[str] = set()  # those that ours provide too
        self._our_modules: dict[str, Any] = {}

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if self._thread != _thread.get_ident() or name not in self._theirs:
            return None
        if name not in self._shared:
            raise ModuleNotFoundError(f"No module named {name!r}", name=name)
        return PathFinder.find_spec(name, self.path)

    def _look_at_path(self) -> None:
        if self.path is not None and self._seen_path != sys.path:
            self._seen_path = list(sys.path)
            folders = [each for each in sys.path if isinstance(each, str) and each not in self.path]
            self._theirs = set().union(*map(_names_in, folders)) - {"__main__", *sys.builtin_module_names}
            self._theirs -= {"fptc_tui", "fptc_store"}
            self._shared = {name for name in self._theirs if PathFinder.find_spec(name, self.path)}

    def separate(self, path: list[str]) -> None:
        """Take every other folder on `sys.path` for the user's, from now on."""
        if self.path is None:
            self.path = list(path)
            position = next((i for i, finder in enumerate(sys.meta_path) if finder is PathFinder), 0)
            sys.meta_path.insert(position, self)

    def make_way(self, kept: Any) -> None:
        """Hide the modules that we have imported and that the user's would replace, but for those `kept`."""
        self._look_at_path()
        frozen = [
            name
            for name in self._shared
            if getattr(getattr(sys.modules.get(name), "__spec__", None), "origin", "") == "frozen"
        ]
        self._our_modules |= _take(self._shared - {*frozen, "encodings"}, but=kept)

    def __enter__(self) -> None:
        self._lock.acquire()
        self._depth += 1
        if self._depth == 1:
            self._look_at_path()
            self._their_modules = _take(self._shared) if self._shared else {}
            sys.modules.update(self._our_modules)
            self._thread = _thread.get_ident()

    def __exit__(self, *_: object) -> None:
        self._depth -= 1
        if not self._depth:
            self._thread = 0
            self._our_modules = _take(self._shared) if self._shared else {}
            sys.modules.update(self._their_modules)
        self._lock.release()


own_imports = _OwnImports()
os.register_at_fork(after_in_child=own_imports._lock._at_fork_reinit)  # type: ignore[attr-defined]


def make(path: list[str] | None, module: str, name: str, *arguments: Any) -> Any:
    """Make an object of ours in a worker process, whose path has the user's folders on it as well."""
    if path is not None:
        own_imports.separate(path)
    with own_imports:
        kind = getattr(__import__(module, fromlist=[name]), name)
    return kind(*arguments)
