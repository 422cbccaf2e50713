"""Predict how long a scikit-learn model will take to train on this machine.

`estimate`, `Estimate` and `track` are the public names. Every submodule is internal.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fptc_tui.predict.api import Estimate, estimate
    from fptc_tui.predict.tracking import track

__all__ = ["Estimate", "estimate", "track"]


def __getattr__(name: str) -> Any:
    # On first use, so that the app and `--help` start without scikit-learn.
    if name not in __all__:
        raise AttributeError(f"module 'fptc_tui' has no attribute {name!r}")
    return getattr(import_module(f"fptc_tui.predict.{'tracking' if name == 'track' else 'api'}"), name)
