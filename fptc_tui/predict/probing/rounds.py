"""The observer of a fit's rounds: its trees, epochs or iterations."""

import statistics
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from fptc_tui.predict.probing.sampler import Sample
from fptc_tui.predict.probing.trials import Trials

_FEWEST_AVERAGED = 8
_STALL_SHARE = 0.03  # of all rounds' time, that one stall may add


@dataclass(frozen=True)
class Pace:
    setup: float
    per_round: float

    def seconds(self, rounds: float) -> float:
        return self.setup + self.per_round * rounds

    def times(self, factor: float) -> "Pace":
        return Pace(self.setup * factor, self.per_round * factor)


def usual_seconds(rounds: Sequence[float]) -> float:
    """Return their mean. A stall counts only so far, since among few it would be multiplied by the rest."""
    if len(rounds) < _FEWEST_AVERAGED:
        return statistics.median(rounds)
    longest = statistics.median(rounds) + _STALL_SHARE * sum(rounds)
    return statistics.fmean(min(each, longest) for each in rounds)


class _Enough(Exception):
    """Ends a trial fit early."""


def on_call(target: Any, method: str, before: Callable[[], object]) -> None:
    """Call `before` at each call of a method. Only this one object changes, and it is a trial's own."""
    original = getattr(target, method)

    def observed(*arguments: Any, **keywords: Any) -> Any:
        before()
        return original(*arguments, **keywords)

    setattr(target, method, observed)


def on_result(target: Any, method: str, then: Callable[[Any], object]) -> None:
    """Pass each result of a method to `then`, which reaches an object that the fit makes for itself."""
    original = getattr(target, method)

    def observed(*arguments: Any, **keywords: Any) -> Any:
        then(result := original(*arguments, **keywords))
        return result

    setattr(target, method, observed)


class RoundClock:
    """Times the rounds of one fit, and stops it once `enough` says so.

    Hook one of `starting`, `ended` or `should_stop` into the fit, whichever its library allows.
    """

    def __init__(self, enough: Callable[["RoundClock"], bool] = lambda _: False) -> None:
        self._enough = enough
        self._start = 0.0
        self._marks: list[float] = []  # the end of each round, after the start of the first if that is seen
        self._sees_starts = self.stopped = False

    @property
    def rounds(self) -> int:
        return len(self._marks) - self._sees_starts

    @property
    def elapsed(self) -> float:
        return self._marks[-1] - self._start

    def should_stop(self, *_: object) -> bool:
        self._marks.append(time.perf_counter())
        self.stopped = self.rounds > 1 and self._enough(self)
        return self.stopped

    def ended(self) -> None:
        if self.should_stop():
            raise _Enough

    def starting(self) -> None:
        self._sees_starts = True
        self.ended()

    def start(self) -> float:
        self._start = time.perf_counter()
        return self._start

    def run(self, trials: Trials, model: Any, sample: Sample, **hooks: Any) -> "RoundClock":
        with trials.timing(model, sample) as keywords, suppress(_Enough):
            self.start()
            if "callbacks" in hooks:  # beside the user's own
                hooks["callbacks"] += keywords.get("callbacks") or []
            model.fit(sample.X, sample.y, **keywords | hooks)
            if self._sees_starts:
                self._marks.append(time.perf_counter())
        if not self._marks:
            raise RuntimeError(f"the rounds of {type(model).__name__} could not be seen")
        return self

    def gaps(self) -> list[float]:
        """List the times between rounds. They are sorted first, as threads may report out of turn."""
        return [later - earlier for earlier, later in pairwise(sorted(self._marks))]

    def pace(self) -> Pace:
        first = self._marks[0] - self._start
        per_round = usual_seconds(self.gaps() or [first])
        return Pace(first if self._sees_starts else max(first - per_round, 0), per_round)
