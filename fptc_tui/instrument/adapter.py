"""The contract of an adapter: all that rehearsal and watching know of one library."""

import sys
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from fptc_tui.instrument.counting import Count, CounterReader
from fptc_tui.instrument.events import Call, FrameworkFit
from fptc_tui.instrument.iteration import Batches, Device
from fptc_tui.instrument.names import Names, missing


def _from_its_params(model: Any) -> Any:
    return type(model)(**model.get_params(deep=False))


def _set_attributes(model: Any, params: Mapping[str, Any], absent: Collection[str]) -> None:
    vars(model).update(params)


@dataclass(frozen=True, eq=False)
class Adapter:
    """What is known of one library. Its module never imports that, since the user's code may not use it."""

    library: str  # as pip names it
    oldest: str  # the first version that is supported, and that CI tests
    module: str  # whose import installs the adapter, and in which the next two are found
    functions: Mapping[str, type[Call]] = field(default_factory=dict)  # to hook, by their dotted paths
    models: Mapping[str, type[Call]] = field(default_factory=dict)  # base classes, whose methods to hook
    optional: tuple[str, ...] = ()  # those of the functions that some versions lack
    needs: tuple[Names, ...] = ()  # without one of these, nothing of the library is hooked

    counters: Mapping[str, CounterReader | None] = field(
        default_factory=dict
    )  # by a base class's name, or a task's
    reads: tuple[Names, ...] = ()  # from running frames; without one, the time left is only rougher

    # Of its loops. Each is only asked once the library has been imported.
    batches_of: Callable[[Any], Batches | None] | None = None  # if that is one of its data loaders' iterators
    inside_of_bar: Callable[[Any], Any] | None = None  # the items, if that is one of its progress bars
    open_bars: Callable[[], list[Count]] | None = None  # the oldest first
    is_inferring: Callable[[], bool] | None = None  # with its gradients switched off
    started_device: Callable[[], Device | None] | None = None
    is_out_of_device_memory: Callable[[BaseException], bool] | None = None

    offline: Mapping[str, str] = field(
        default_factory=dict
    )  # variables that keep it to what it has downloaded

    unlogged: Callable[[], AbstractContextManager[Any]] | None = None  # keeps it from logging our own fits

    # How to make a stand-in.
    remake: Callable[[Any], Any] = _from_its_params  # an unfitted copy, where `clone` refuses
    quiet_params: Mapping[str, Any] = field(default_factory=dict)  # that keep a trial from writing files
    # Changes parameters in place, even of a fitted model, and removes the `absent` ones.
    set_params: Callable[[Any, Mapping[str, Any], Collection[str]], None] = _set_attributes

    @property
    def package(self) -> str:
        return self.module.partition(".")[0]

    @property
    def is_loaded(self) -> bool:
        """Whether it has been imported. A module of the user's that has its name does not count."""
        return self.module in sys.modules and hasattr(sys.modules.get(self.package), "__version__")

    @cached_property
    def samples_its_fit(self) -> bool:
        """Whether its estimators train in a loop that a rehearsal samples, and so need no stand-in."""
        return any(issubclass(each, FrameworkFit) for each in self.functions.values())

    def required(self) -> list[Names]:
        paths = (path for path in (*self.functions, *self.models) if path not in self.optional)
        return [*(Names(self.module, path) for path in paths), *self.needs]

    def lacks(self, names: Iterable[Names]) -> str | None:
        """Say which of these names the library no longer has, if any."""
        if not (gone := [name for each in names for name in missing(each)]):
            return None
        return f"fptc-tui relies on {', '.join(gone)}, which this version of {self.library} lacks"
