"""Predict how long a training will take on this machine.

The names in `__all__` are public. Every submodule is internal.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fptc_tui.api import estimate, plan, rehearse
    from fptc_tui.live.tracking import track
    from fptc_tui.predict.core.estimate import Estimate
    from fptc_tui.predict.core.option import Option
    from fptc_tui.predict.core.work import Work
    from fptc_tui.predict.families.checks import check_family
    from fptc_tui.predict.families.family import Family
    from fptc_tui.predict.planning import Plan

__all__ = [
    "Estimate",
    "Family",
    "Option",
    "Plan",
    "Work",
    "check_family",
    "estimate",
    "plan",
    "rehearse",
    "track",
]
_HOMES = {
    "Estimate": "predict.core.estimate",
    "Family": "predict.families.family",
    "Option": "predict.core.option",
    "Plan": "predict.planning",
    "Work": "predict.core.work",
    "check_family": "predict.families.checks",
    "estimate": "api",
    "plan": "api",
    "rehearse": "api",
    "track": "live.tracking",
}


def load_ipython_extension(shell: Any) -> None:
    """Add `%%predict` and `%%track`. IPython calls this for `%load_ext fptc_tui`."""
    import_module("fptc_tui.magics").register(shell)


def __getattr__(name: str) -> Any:
    # On first use, so that the app and `--help` start without scikit-learn.
    if name not in _HOMES:
        raise AttributeError(f"module 'fptc_tui' has no attribute {name!r}")
    return getattr(import_module(f"fptc_tui.{_HOMES[name]}"), name)
