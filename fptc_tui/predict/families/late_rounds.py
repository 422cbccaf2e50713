"""How rounds by histograms get cheaper as the data is learned.

Once the easy splits are taken, trees grow lopsided, and only a split's smaller side is scanned. That goes
by the span, which is rounds times the learning rate. So a trial at a larger rate sees it sooner.
"""

import math
import statistics
from collections.abc import Callable

from fptc_tui.analysis import priors
from fptc_tui.predict.probing.rounds import RoundClock

QUICK_RATE = 0.3  # above this, a fit no longer learns as it would at a small rate
_MOST_HASTE = 15  # a trial has about this many times fewer rounds than the fit
_LEARNED_SPAN = 9
_ENOUGH_TO_HALVE = 12
Curve = Callable[[float], float]  # the seconds of a fit of so many rounds


def hastened(rate: float) -> float:
    return max(rate, min(QUICK_RATE, _MOST_HASTE * rate))


def _total(span: float) -> float:
    """Return the time to get so far, in first rounds times their rate."""
    late = priors.LATE_ROUND_SHARE
    return late * span - (1 - late) * _LEARNED_SPAN * math.expm1(-span / _LEARNED_SPAN)


def cheapening(rate: float, rounds: float) -> float:
    """Return the mean time of that many rounds, over that of the first."""
    return _total(rate * rounds) / (rate * rounds)


def cheapening_curve(clock: RoundClock, trial_rate: float, rate: float) -> Curve:
    """Price rounds that get cheaper."""
    # The trial's first half prices the fit as far as the same span, and its second half the rest.
    setup, gaps = clock.pace().setup, clock.gaps() or [clock.pace().per_round]
    firsts = [
        gap * trial_rate / (_total((i + 1.5) * trial_rate) - _total((i + 0.5) * trial_rate))
        for i, gap in enumerate(gaps)
    ]
    half = len(gaps) // 2 if len(gaps) >= _ENOUGH_TO_HALVE else 0
    early, late = statistics.median(firsts[:half] or firsts), statistics.median(firsts[half:])

    def seconds(rounds: float) -> float:
        middle = _total(min(half * trial_rate, rounds * rate))
        return setup + (early * middle + late * (_total(rounds * rate) - middle)) / rate

    return seconds
