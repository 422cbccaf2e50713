"""Our modules that need scikit-learn. They are imported at their first use, and not before a script's own."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import cache
from types import ModuleType

from fptc_tui.imports import own_imports
from fptc_tui.predict.rehearsal.context import TraceContext


@contextmanager
def _importing() -> Iterator[None]:
    with context.untimed() if (context := TraceContext.here()) else nullcontext(), own_imports:
        yield


@cache
def estimators() -> ModuleType:
    with _importing():
        from fptc_tui.predict.rehearsal.calls import estimators
    return estimators


@cache
def boosters() -> ModuleType:
    with _importing():
        from fptc_tui.predict.rehearsal.calls import boosters
    return boosters


@cache
def loops() -> ModuleType:
    with _importing():
        from fptc_tui.predict.rehearsal.calls import loops
    return loops


@cache
def explanations() -> ModuleType:
    with _importing():
        from fptc_tui.predict.rehearsal.calls import explanations
    return explanations
