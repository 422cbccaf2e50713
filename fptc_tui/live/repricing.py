"""The parts of one step, as those that have ended re-price them."""

import math
from collections import defaultdict
from statistics import fmean, pvariance

from fptc_tui.live.left import NOISE, Belief, Left
from fptc_tui.live.pace import Pace
from fptc_tui.live.parts import Part

MOST_SCHEDULED = 200
_MOST_TEACHERS = 200  # of a large search's ended candidates
_UNFORETOLD = 0.6  # the deviation of a run from the earlier ones of a part that nothing foretold
_REFIT_GROWTH, _REFIT_DEVIATION = 1.2, 0.2


class Repricing:
    """Unless it is `informed`, the parts' predictions are only in proportion."""

    def __init__(self, parts: list[Part], informed: bool) -> None:
        self._pace, self._informed = Pace(), informed
        self._evidence = {part: part.evidence() for part in parts if part.done and part.each}
        for part, (shift, variance) in list(self._evidence.items())[-_MOST_TEACHERS:]:
            self._learn(part, shift, variance)

    def _learn(self, part: Part, shift: float, variance: float) -> None:
        self._pace.learn(part.traits, shift, variance + part.deviation**2)
        self._informed |= bool(part.traits)

    def hear(self, part: Part, spent: float, left: Left) -> None:
        """A first run need not end to be evidence, if its own counter speaks."""
        if left.measured and part.each and part not in self._evidence:
            whole = spent + left.seconds
            shift, deviation = math.log(whole / part.predicted(0, 1)), left.deviation * left.seconds / whole
            self._evidence[part] = shift, deviation**2 + 2 * part.scatter() ** 2
            self._learn(part, *self._evidence[part])

    def price_refit(self, parts: list[Part]) -> None:
        """The winner is one of the candidates, and the larger models win a little more often."""
        *rivals, refit = (part for part in parts if part.count)
        if self._informed:
            each = [self._factor(part)[0] * (part.each or 0) for part in rivals]
            folds, typical = max(min(part.count for part in rivals), 2), math.sqrt(fmean(n * n for n in each))
            refit.each, refit.runs = typical * (folds / (folds - 1)) ** _REFIT_GROWTH, []
            doubt = self._pace.variance(rivals[-1].traits) + _REFIT_DEVIATION**2
            refit.traits, refit.deviation = {}, math.sqrt(doubt + pvariance(list(map(math.log, each))) / 2)

    def _factor(self, part: Part) -> tuple[float, float, float]:
        """On its prediction; the share of that which rests on its traits; and the variance of the rest."""
        shift = self._pace.shift(part.traits)
        if part not in self._evidence:
            return math.exp(shift), 1.0, part.deviation**2
        own, variance = self._evidence[part]
        prior = part.deviation**2 + self._pace.variance(part.traits)
        trust = prior / (prior + variance)
        return math.exp(shift + trust * (own - shift)), 0.0, trust * variance

    def belief(self, part: Part, run: int) -> Belief | None:
        if not (part.each and self._informed):
            return Belief(part.seen.seconds / part.done + 1e-6, _UNFORETOLD) if part.done else None
        factor, shared, variance = self._factor(part)
        variance += shared * self._pace.variance(part.traits) + part.scatter() ** 2 * (part.count > 1)
        return Belief(factor * part.predicted(run, 1), math.sqrt(variance + NOISE**2))

    def waiting(self, parts: list[Part]) -> tuple[Left, list[float]] | None:
        """The runs yet to begin; and, if they are few, the seconds of those that workers share."""
        seconds, variance, known, queue = 0.0, 0.0, 0.0, list[float]()
        traits: dict[str, float] = defaultdict(float)
        for part in filter(lambda part: part.waiting, parts):
            if not (part.each and self._informed):
                return None
            factor, shared, own_variance = self._factor(part)
            own = factor * part.predicted(part.count - part.waiting, part.waiting) / part.lanes
            seconds += own
            known += own * bool(self._evidence)
            variance += own**2 * (own_variance + (part.count > 1) * part.scatter() ** 2 / part.waiting)
            for name, value in part.traits.items():
                traits[name] += shared * own * value
            if part.lanes > 1 and len(queue) <= MOST_SCHEDULED:
                queue += [own * part.lanes / part.waiting] * min(part.waiting, MOST_SCHEDULED + 1)
        deviation = math.sqrt(variance + self._pace.variance(traits)) / seconds if seconds else 0
        return Left.about(seconds, math.hypot(deviation, NOISE), known > 0), queue
