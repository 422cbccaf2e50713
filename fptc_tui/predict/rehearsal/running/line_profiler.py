"""A thread beside rehearsed code. It sees which lines the time goes to, and ends the run at its limit."""

import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType

from fptc_tui.instrument.script import line_at
from fptc_tui.instrument.stack import frame_of, places_of
from fptc_tui.masking import mask_text
from fptc_tui.predict.core.work import Part, Work
from fptc_tui.predict.rehearsal.context import OutOfTime, TraceContext
from fptc_tui.tree import Place

_INTERVAL_SECONDS = 0.02
_TELLING_SECONDS = 0.2
_MEASURING_SECONDS = 0.2
_MEASURING_REST = 100  # times as long as a look at the children took
_OURS = "fptc_tui.predict.rehearsal."
_SIGNAL = signal.SIGVTALRM  # scripts take SIGALRM and SIGUSR1 for their own ends
_SHOWN_SHARE = 0.03  # of the code's own time
_SHOWN_SECONDS = 0.05
_LONGEST_NAME = 60
OTHER_CODE = "other code"


def _name(place: Place) -> str:
    text = mask_text(" ".join(line_at(place).split())) or "code"
    return text if len(text) <= _LONGEST_NAME else text[: _LONGEST_NAME - 1] + "…"


class LineProfiler:
    def __init__(self, context: TraceContext, tell: Callable[[Place], object]) -> None:
        self._context, self._tell, self._done = context, tell, threading.Event()

    def _watch(self) -> None:
        context, seen = self._context, time.monotonic()
        told, told_at, measured_at = None, 0.0, 0.0
        while not self._done.wait(_INTERVAL_SECONDS):
            places, now = places_of(frame_of(context.thread)), time.monotonic()
            places = tuple(place for place in places if place[1])  # code that a library made has no lines
            context.lines_run.update(places)
            if (
                places
                and len(context.scopes) == 1
                and not context.is_paused
                and (target := context.scopes[0].target)
            ):
                target.lines[places[0]] += now - seen
            if now > measured_at:
                context.look_at_children()
                measured_at = now + max(_MEASURING_SECONDS, _MEASURING_REST * (time.monotonic() - now))
            if places and places[0] != told and now > told_at + _TELLING_SECONDS:
                told, told_at = places[0], now
                self._tell(told)
            if now > context.until:  # again and again, since a bare `except` may swallow it
                signal.pthread_kill(context.thread, _SIGNAL)
            seen = now

    def _interrupt(self, _: int, frame: FrameType | None) -> None:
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

    def parts(self, seconds: float) -> list[Part]:
        """Return the code's own seconds, by line."""
        sampled = dict(self._context.root.lines)
        scale = min(seconds / max(sum(sampled.values()), 1e-9), 1)
        least = max(_SHOWN_SHARE * seconds, _SHOWN_SECONDS)
        shown = {place: own * scale for place, own in sampled.items() if own * scale > least}
        parts = [
            Part(_name(place), Work(own, evidence="measured"), place=place, kind="code")
            for place, own in shown.items()
        ]
        rest = Work(max(seconds - sum(shown.values()), 1e-6), evidence="measured")
        return [*parts, Part(OTHER_CODE, rest, kind="code")]
