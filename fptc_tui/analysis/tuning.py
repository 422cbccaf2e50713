"""What a search or a study will go on to fit, when only scores that we lack could tell."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from fptc_tui.analysis.priors import RANDOM_TRIALS, UNPRUNED_SHARE, WINNER_COST_EXPONENT

_PRIOR_TRIALS = 3  # that the usual share of pruning counts for, beside the verdicts that were seen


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


@dataclass
class Verdicts:
    """What a pruner said of one trial."""

    asked: int = 0
    first: int | None = None  # the question to which it first answered "prune"
    was_ended: bool = False  # by that answer, and so did not run whole

    @property
    def share(self) -> float:
        """Of what ran, that pruning would have left."""
        return self.first / self.asked if self.first else 1.0


class Pruned(NamedTuple):
    """A study under its pruner."""

    likely: float  # the mean seconds of a trial
    least: float  # the same, if every trial that is judged ends at its first question
    whole: float  # the same, if none is ended
    surviving: float  # the share of the judged trials that run whole


def pruned(costs: Sequence[float], verdicts: Sequence[Verdicts], unjudged: int, count: float) -> Pruned:
    """Price a study's trials by its pruner's verdicts on those that ran, and by what is usual."""
    trials = list(zip(costs, verdicts, strict=True))
    whole = statistics.fmean([cost for cost, each in trials if not each.was_ended] or costs)
    soonest = whole / max(each.asked for each in verdicts)
    judged, usual = trials[unjudged:], UNPRUNED_SHARE * whole + (1 - UNPRUNED_SHARE) * soonest
    weight, rest = len(judged) + _PRIOR_TRIALS, max(1 - unjudged / count, 0)
    later = (sum(cost * each.share for cost, each in judged) + _PRIOR_TRIALS * usual) / weight
    surviving = (sum(not each.first for _, each in judged) + _PRIOR_TRIALS * UNPRUNED_SHARE) / weight
    likely, least = ((1 - rest) * whole + rest * each for each in (later, min(soonest, later)))
    return Pruned(likely, least, whole, surviving)


def growing_total(points: Sequence[tuple[int, float]], count: float) -> float:
    """Add up a cost over `count` turns, from its value at some of them. Past the last, its trend goes on."""
    known = [(0, points[0][1]), *points]
    (before, then), (last, now) = known[-2:]
    if count > last:
        power = math.log(max(now / then, 1)) / math.log(last / before) if before else 1
        by_line = now + max(now - then, 0) / (last - before) * (count - last)
        known.append((round(count), max(by_line, now * (count / last) ** min(power, 3) if power > 1 else 0)))
    return sum((end - start) * (first + second) / 2 for (start, first), (end, second) in pairwise(known))
