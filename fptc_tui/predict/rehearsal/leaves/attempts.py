"""A fit that is tried for a limited time, since its formula may be far too low."""

import signal
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from types import FrameType
from typing import Any

from sklearn.exceptions import ConvergenceWarning

from fptc_tui.instrument.registry import adapter_of
from fptc_tui.instrument.stack import is_importing_a_library

_SIGNAL = signal.SIGPROF  # scripts take SIGALRM for their own ends, and the time limit has SIGVTALRM
_AGAIN_SECONDS = 0.05
_LIBSVM_SECONDS = 5e-9  # for each row in each iteration


class TooLong(BaseException):
    """The fit was ended, and its model is as it was before."""


@contextmanager
def changed(model: Any, changes: dict[str, Any]) -> Iterator[None]:
    """Give a model other parameters for a while."""
    given, set_params = model.get_params(deep=False), adapter_of(type(model)).set_params
    set_params(model, changes, ())
    try:
        yield
    finally:
        set_params(model, {key: given[key] for key in changes if key in given}, changes)


class _Alarm:
    """Raises TooLong in the main thread from a time on, until it is stopped."""

    def __init__(self, seconds: float) -> None:
        self.has_rung, self._is_set, self._stopped = False, True, threading.Event()
        signal.signal(_SIGNAL, self._ring)
        threading.Thread(target=self._wait, args=(seconds, threading.get_ident()), daemon=True).start()

    def _wait(self, seconds: float, thread: int) -> None:
        while not self._stopped.wait(seconds):
            signal.pthread_kill(thread, _SIGNAL)
            seconds = _AGAIN_SECONDS

    def _ring(self, _: int, frame: FrameType | None) -> None:
        # A module must not be left half imported, nor a library's own tidying up be cut off.
        is_ours = frame is not None and frame.f_code.co_filename == __file__
        if self._is_set and not (self.has_rung or is_ours or is_importing_a_library(frame)):
            self.has_rung = True
            raise TooLong

    def stop(self) -> None:
        self._is_set = False
        self._stopped.set()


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


def attempt(fit: Callable[[], Any], model: Any, rows: int, seconds: float) -> Any:
    """Return what `fit` does, or raise TooLong if it takes longer than this."""
    before, alarm = dict(vars(model)), _Alarm(seconds)
    is_libsvm = hasattr(model, "cache_size") and getattr(model, "max_iter", 0) == -1
    try:
        with (
            _capped(model, min(round(seconds / rows / _LIBSVM_SECONDS) + 1, 2**30))
            if is_libsvm
            else nullcontext()
        ):
            return fit()
    except BaseException as error:
        alarm.stop()
        # Native code may have turned ours into an error of its own.
        if not (alarm.has_rung or isinstance(error, TooLong)):
            raise
        vars(model).clear()
        vars(model).update(before)
        raise TooLong from None
    finally:
        alarm.stop()
