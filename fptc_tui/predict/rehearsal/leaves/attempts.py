"""A fit that is tried for a limited time, since its formula may be far too low."""

import math
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

from sklearn.exceptions import ConvergenceWarning

from fptc_tui.instrument.registry import adapter_of
from fptc_tui.predict.probing.threads import in_threads
from fptc_tui.predict.rehearsal.context import TooLong, TraceContext

_LIBSVM_SECONDS = 5e-9  # for each row in each iteration


@contextmanager
def changed(model: Any, changes: dict[str, Any]) -> Iterator[None]:
    """Give a model other parameters for a while."""
    given, set_params = model.get_params(deep=False), adapter_of(type(model)).set_params
    set_params(model, changes, ())
    try:
        yield
    finally:
        set_params(model, {key: given[key] for key in changes if key in given}, changes)


@contextmanager
def _capped(model: Any, iterations: int) -> Iterator[None]:
    """Bound libsvm, which no signal interrupts and which has no limit of its own."""
    with (
        changed(model, {"max_iter": iterations}),
        warnings.catch_warnings(action="ignore", category=ConvergenceWarning),
    ):
        yield
    if getattr(model, "fit_status_", 0):
        raise TooLong


def attempt(
    context: TraceContext, fit: Callable[[], Any], model: Any, rows: int, seconds: float
) -> tuple[Any, float]:
    """Return what `fit` does and its seconds. If it takes longer than these, undo it and raise TooLong."""
    before, until = dict(vars(model)), time.monotonic() + seconds
    was_ended = False
    is_libsvm = hasattr(model, "cache_size") and getattr(model, "max_iter", 0) == -1
    try:
        with (
            in_threads(),
            _capped(model, min(round(seconds / rows / _LIBSVM_SECONDS) + 1, 2**30))
            if is_libsvm
            else nullcontext(),
        ):
            try:
                context.attempt_until, start = until, time.perf_counter()
                return fit(), time.perf_counter() - start
            finally:
                was_ended, context.attempt_until = context.attempt_until == math.inf, math.inf
    except BaseException as error:
        # Native code may have turned ours into an error of its own.
        if not (was_ended or isinstance(error, TooLong)):
            raise
        vars(model).clear()
        vars(model).update(before)
        raise TooLong from None
