"""What a search or a study will go on to fit, when only scores that we lack could tell."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from fptc_tui.analysis.priors import RANDOM_TRIALS, WINNER_COST_EXPONENT


class Winner(NamedTuple):
    """The cost of a search's best candidate."""

    likely: float
    most: float
    deviation: float  # of its logarithm
    spread: float  # the logarithm of the factor that reaches every candidate


def winner_of(costs: Sequence[float]) -> Winner:
    """Weigh the candidates by their chances, since the dearer of two models wins more often."""
    chances = [cost**WINNER_COST_EXPONENT for cost in costs]
    total = sum(chances)
    pairs = [(chance / total, cost) for chance, cost in zip(chances, costs, strict=True)]
    likely = sum(chance * cost for chance, cost in pairs)
    variance = sum(chance * math.log(cost / likely) ** 2 for chance, cost in pairs)
    spread = math.log(max(max(costs) / likely, likely / min(costs)))
    return Winner(likely, max(costs), math.sqrt(variance), spread)


def chosen_share(count: float, done: float = 0) -> float:
    """Return the share of a study's remaining trials that an adaptive sampler will pick by their scores."""
    return max(1 - max(RANDOM_TRIALS - done, 0) / max(count - done, 1), 0)


def trial_weights(costs: Sequence[float], chosen: float) -> list[float]:
    """Say for what share of all trials each random one stands. A sampler drifts to the larger models."""
    total = sum(costs)
    return [(1 - chosen) / len(costs) + chosen * cost / total for cost in costs]


def later_weights(run: int, count: float) -> list[float]:
    """Say for what share of all trials each one stands, where the later half stand for those to come."""
    later = run - run // 2
    return [
        (1 + (position >= run // 2) * max(count - run, 0) / later) / max(count, run)
        for position in range(run)
    ]


def trial_drift(variation: float, chosen: float) -> float:
    """Return how many times dearer those weights make a trial, from the costs' deviation over their mean."""
    return 1 + chosen * variation**2
