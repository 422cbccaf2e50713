"""Every adapter. A new library is one module in `adapters`, and one line here."""

from importlib import import_module

from fptc_tui.instrument.adapter import Adapter
from fptc_tui.instrument.counting import CounterReader

_MODULES = (
    "scikit_learn",
    "joblib",
    "optuna",
    "lightgbm",
    "xgboost",
    "catboost",
    "statsmodels",
    "torch",
    "keras",
)
ADAPTERS: list[Adapter] = [import_module(f"{__package__}.adapters.{name}").ADAPTER for name in _MODULES]
_BY_PACKAGE = {adapter.package: adapter for adapter in ADAPTERS}


def _adapter_defining(kind: type) -> Adapter | None:
    return _BY_PACKAGE.get(kind.__module__.partition(".")[0])


def adapter_of(kind: type) -> Adapter:
    """Return the adapter of a model's nearest base class that has one, or else scikit-learn's."""
    return next(filter(None, map(_adapter_defining, kind.__mro__)), _BY_PACKAGE["sklearn"])


def counter_of(kind: type) -> CounterReader | None:
    """Return the reader of a model's rounds, if they can be counted."""
    for base in kind.__mro__:
        if (adapter := _adapter_defining(base)) and base.__name__ in adapter.counters:
            return adapter.counters[base.__name__]
    return None


def counter_of_task(function: str) -> CounterReader | None:
    """Return the reader of the rounds of a parallel task, by the name of its function."""
    return next((each.counters[function] for each in ADAPTERS if function in each.counters), None)
