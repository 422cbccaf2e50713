"""A thread beside rehearsed code. It sees which lines the time goes to, and ends a run at its limit."""

import math
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType

from fptc_tui.instrument.script import line_at
from fptc_tui.instrument.stack import frame_of, inside_the_users_call, is_importing_a_library, places_of
from fptc_tui.measure.memory import high_water, quick_high_water
from fptc_tui.predict.rehearsal.context import OutOfTime, TooLong, TraceContext
from fptc_tui.tree import Place

_INTERVAL_SECONDS = 0.02
_TELLING_SECONDS = 0.2
_OURS = "fptc_tui.predict.rehearsal."
_SIGNAL = signal.SIGVTALRM  # scripts take SIGALRM and SIGUSR1 for their own ends
# These take as long whatever the size of the training data.
_FIXED = (
    "<frozen importlib",
    *(f"-packages/{name}" for name in ("matplotlib", "seaborn", "plotly", "IPython")),
)
_FIXED += tuple(
    f"-packages/{name}" for name in ("mlflow", "wandb", "tensorboard", "hydra", "optuna", "numba")
)


def _is_fixed(frame: FrameType | None, place: Place) -> bool:
    return "sleep(" in line_at(place) or any(
        each in file for file in inside_the_users_call(frame) for each in _FIXED
    )


class LineProfiler:
    def __init__(self, context: TraceContext, tell: Callable[[Place], object]) -> None:
        self._context, self._tell, self._done = context, tell, threading.Event()
        self.imported_bytes = high_water()  # of Python and its libraries, which more data does not change

    def _watch(self) -> None:
        context, seen = self._context, time.monotonic()
        told, told_at, held = None, 0.0, quick_high_water()
        while not self._done.wait(_INTERVAL_SECONDS):
            places, now = places_of(frame := frame_of(context.thread)), time.monotonic()
            places = tuple(place for place in places if place[1])  # code that a library made has no lines
            context.lines_run.update(places)
            if (
                places
                and len(context.scopes) == 1
                and not context.is_paused
                and (target := context.scopes[0].target)
            ):
                target.lines[places[0]] += now - seen
                context.samples[places[0], _is_fixed(frame, places[0])] += now - seen
            grown, held = (peak := quick_high_water()) - held, peak
            self.imported_bytes += grown if grown and is_importing_a_library(frame) else 0
            del frame  # or its variables would outlive their function
            context.children.look_if_due()
            if places and places[0] != told and now > told_at + _TELLING_SECONDS:
                told, told_at = places[0], now
                self._tell(told)
            if now > min(
                context.until, context.attempt_until
            ):  # again and again, since a bare `except` may swallow it
                signal.pthread_kill(context.thread, _SIGNAL)
            seen = now

    def _interrupt(self, _: int, frame: FrameType | None) -> None:
        # A module must not be left half imported.
        if time.monotonic() > self._context.attempt_until and not is_importing_a_library(frame):
            self._context.attempt_until = math.inf  # only once, so that the library can tidy up
            raise TooLong
        if time.monotonic() < self._context.until:
            return
        # Our own steps are short, and must not be left half done.
        if TraceContext.here() and not (frame and frame.f_globals.get("__name__", "").startswith(_OURS)):
            raise OutOfTime

    @contextmanager
    def sampling(self) -> Iterator[None]:
        signal.signal(_SIGNAL, self._interrupt)
        thread = threading.Thread(target=self._watch, daemon=True)
        thread.start()
        try:
            yield
        finally:
            self._done.set()
            thread.join()
