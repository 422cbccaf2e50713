"""Every adapter. A new library is one module in `adapters`, and one line here."""

from contextlib import AbstractContextManager, nullcontext
from functools import cache
from importlib import import_module
from typing import Any

from fptc_tui.instrument.adapter import Adapter
from fptc_tui.instrument.counting import Count, CounterReader
from fptc_tui.instrument.iteration import Batches, Device
from fptc_tui.log import swallowing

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
    "lightning",
    "pytorch_lightning",
    "transformers",
    "skorch",
    "tqdm",
    "pandas",
    "shap",
    "mlflow",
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


@cache
def _having(question: str) -> list[Adapter]:
    return [each for each in ADAPTERS if getattr(each, question)]


def _first_answer(question: str, *arguments: Any) -> Any:
    for adapter in _having(question):
        if adapter.is_loaded:
            with swallowing(f"asking {adapter.library} for {question}"):
                if (answer := getattr(adapter, question)(*arguments)) is not None:
                    return answer
    return None


def batches_of(iterator: Any) -> Batches | None:
    return _first_answer("batches_of", iterator)


def inside_of_bar(items: Any) -> Any:
    return _first_answer("inside_of_bar", items)


def open_bars() -> list[Count]:
    return _first_answer("open_bars") or []


def is_inferring() -> bool:
    return bool(_first_answer("is_inferring"))


def started_device() -> Device | None:
    return _first_answer("started_device")


def unlogged() -> AbstractContextManager[Any]:
    return _first_answer("unlogged") or nullcontext()


def is_out_of_device_memory(error: BaseException) -> bool:
    return bool(_first_answer("is_out_of_device_memory", error))
