"""A model without what reaches out of a fit: for where the sandbox is partial, or has stopped a trial."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Any

from fptc_tui.predict.core.estimators import is_estimator, variant
from fptc_tui.sandbox.inside import Sandbox


def _is_hook(key: str, value: Any) -> bool:
    """Say whether it is a callback or a cache, whatever the library calls it."""
    name = key.rpartition("__")[2]
    cache = name == "memory" or hasattr(value, "cache")
    return value is not None and (cache or "callback" in name or name == "monitor")


def _is_path(value: Any) -> bool:
    if not isinstance(value, str | os.PathLike):
        return False
    with suppress(OSError, ValueError):
        path = Path(value)
        return path.is_file() or (
            path.is_absolute() and len(path.parts) > 2 and Path(*path.parts[:2]).is_dir()
        )
    return False


class Precautions:
    def __init__(self, sandbox: Sandbox) -> None:
        self._sandbox = sandbox
        self.dropped_hooks = False

    def _moved(self, value: Any) -> Any:
        """Point a path at its copy, where native code may both read and write."""
        if isinstance(value, list | tuple) and any(map(_is_path, value[:100])):
            return type(value)(map(self._moved, value))
        if not _is_path(value):
            return value
        with suppress(OSError):  # too large to copy, and so more likely an input
            moved = self._sandbox.in_place_of(value)
            return type(value)(moved) if Path(value).is_absolute() else value
        return type(value)(os.fspath(value))

    def keywords(self, given: dict[str, Any]) -> dict[str, Any]:
        kept = {key: self._moved(value) for key, value in given.items() if not _is_hook(key, value)}
        self.dropped_hooks |= len(kept) < len(given)
        return kept

    def _disarm(self, value: Any) -> None:
        """Take the precautions in place, even in a search's grid, which `get_params` does not reach."""
        if isinstance(value, dict | list | tuple):
            for item in value.values() if isinstance(value, dict) else value:
                self._disarm(item)
        elif is_estimator(value):
            params = value.get_params(deep=False)
            kept = self.keywords(params)
            if changes := {key: kept.get(key) for key in params if kept.get(key) is not params[key]}:
                value.set_params(**changes)
            vars(value).pop("_skl_callbacks", None)  # scikit-learn's own are no parameter
            self._disarm(kept)

    def model(self, model: Any) -> Any:
        self._disarm(model := variant(model))
        return model
