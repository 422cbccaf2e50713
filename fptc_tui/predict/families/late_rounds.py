"""How rounds by histograms get cheaper as the data is learned.

Once the easy splits are taken, trees grow lopsided, and only a split's smaller side is scanned. That goes
by the span, which is rounds times the learning rate. So a trial at a larger rate sees it sooner.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import is_classifier

from fptc_tui.analysis import priors
from fptc_tui.data.rows import take
from fptc_tui.data.shape import evenly
from fptc_tui.predict.probing.rounds import RoundClock, usual_seconds
from fptc_tui.predict.probing.sampler import Sample

_QUICK_RATE = 0.3  # above this, a fit no longer learns as it would at a small rate
_LONGEST_STEP = 3  # the rate times the classes; a first tree's leaves are that large, and more diverges
_MOST_HASTE = 15  # a trial has about this many times fewer rounds than the fit
_LEARNED_SPAN = 9
_ENOUGH_TO_HALVE = 12
_CHECKED_ROWS = 500
_BY_HEART, _STILL_LEARNING = (
    0.02,
    0.1,
)  # its errors on training rows, over those of naming the commonest class
Curve = Callable[[float], float]  # the seconds of a fit of so many rounds


def quick_rate(classes: int) -> float:
    return min(_QUICK_RATE, _LONGEST_STEP / max(classes, 1))


def hastened(rate: float, classes: int) -> float:
    return max(rate, min(quick_rate(classes), _MOST_HASTE * rate))


def late_share(model: Any, sample: Sample, all_rows: int) -> float:
    """Return a late round's share of the first one's time. Trees shrink to stumps once no row is wrong."""
    if not is_classifier(model) or np.ndim(sample.y) != 1:
        return priors.LATE_ROUND_SHARE
    rows = evenly(sample.rows, _CHECKED_ROWS)
    y = np.asarray(take(sample.y, rows))
    others = len(y) - np.unique(y, return_counts=True)[1].max()
    said = np.asarray(model.predict(take(sample.X, rows)))  # raw scores, under an objective of the user's own
    errors = (np.count_nonzero(said != y) + 1) / max(others, 1) if said.shape == y.shape else 1
    shares = priors.LEARNED_ROUND_SHARE, priors.LATE_ROUND_SHARE
    seen = float(np.interp(errors, (_BY_HEART, _STILL_LEARNING), shares))
    trust = math.sqrt(min(sample.rows / all_rows, 1))  # a sample is learned sooner than all rows are
    return trust * seen + (1 - trust) * priors.LATE_ROUND_SHARE


def _total(span: float, late: float = priors.LATE_ROUND_SHARE) -> float:
    """Return the time to get so far, in first rounds times their rate."""
    return late * span - (1 - late) * _LEARNED_SPAN * math.expm1(-span / _LEARNED_SPAN)


def cheapening(rate: float, rounds: float) -> float:
    """Return the mean time of that many rounds, over that of the first."""
    return _total(rate * rounds) / (rate * rounds)


def cheapening_curve(
    clock: RoundClock, trial_rate: float, rate: float, share: float = priors.LATE_ROUND_SHARE
) -> Curve:
    """Price rounds that get cheaper, down to this share."""
    # The trial's first half prices the fit as far as the same span, and its second half the rest.
    setup, gaps = clock.pace().setup, clock.gaps() or [clock.pace().per_round]
    total = partial(_total, late=share)
    firsts = [
        gap * trial_rate / (total((i + 1.5) * trial_rate) - total((i + 0.5) * trial_rate))
        for i, gap in enumerate(gaps)
    ]
    half = len(gaps) // 2 if len(gaps) >= _ENOUGH_TO_HALVE else 0
    early, late = usual_seconds(firsts[:half] or firsts), usual_seconds(firsts[half:])

    def seconds(rounds: float) -> float:
        middle = total(min(half * trial_rate, rounds * rate))
        return setup + (early * middle + late * (total(rounds * rate) - middle)) / rate

    return seconds
