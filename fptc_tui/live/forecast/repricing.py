"""The parts of one step, as those that have ended re-price them."""

import math
from collections import defaultdict

from fptc_tui.analysis import priors
from fptc_tui.analysis.tuning import winner_of
from fptc_tui.live.eta import Eta, Prior
from fptc_tui.live.forecast.pace import PaceModel
from fptc_tui.live.forecast.parts import PlannedPart

MOST_SCHEDULED = 200
_MOST_TEACHERS = 200  # of a large search's ended candidates


class Repricing:
    """Prices parts by those that have ended. Unless it is `informed`, predictions are only in proportion."""

    def __init__(self, parts: list[PlannedPart], informed: bool) -> None:
        self._pace, self._informed = PaceModel(), informed
        self._evidence = {part: part.evidence() for part in parts if part.done and part.each}
        for part, (shift, variance) in list(self._evidence.items())[-_MOST_TEACHERS:]:
            self._learn(part, shift, variance)

    def _learn(self, part: PlannedPart, shift: float, variance: float) -> None:
        self._pace.learn(part.features, shift, variance + part.deviation**2)
        self._informed |= bool(part.features)

    def hear(self, part: PlannedPart, spent: float, left: Eta) -> None:
        """Learn from a first run that has not ended, if its own counter speaks."""
        if left.measured and part.each and part not in self._evidence:
            whole = spent + left.seconds
            shift, deviation = math.log(whole / part.predicted(0, 1)), left.deviation * left.seconds / whole
            self._evidence[part] = shift, deviation**2 + 2 * part.scatter() ** 2
            self._learn(part, *self._evidence[part])

    def price_refit(self, parts: list[PlannedPart]) -> None:
        """Price the refit as the likely winner among the candidates."""
        *rivals, refit = (part for part in parts if part.count)
        if self._informed:
            winner = winner_of([self._factor(part)[0] * (part.each or 0) for part in rivals])
            folds = max(min(part.count for part in rivals), 2)
            refit.each, refit.runs = winner.likely * (folds / (folds - 1)) ** priors.REFIT_GROWTH, []
            doubt = self._pace.variance(rivals[-1].features) + priors.REFIT_DEVIATION**2
            refit.features, refit.deviation = {}, math.sqrt(doubt + winner.deviation**2 / 2)

    def _factor(self, part: PlannedPart) -> tuple[float, float, float]:
        """Return the factor on its prediction, its features' share of that, and the rest's variance."""
        shift = self._pace.shift(part.features)
        if part not in self._evidence:
            return math.exp(shift), 1.0, part.deviation**2
        own, variance = self._evidence[part]
        prior = part.deviation**2 + self._pace.variance(part.features)
        trust = prior / (prior + variance)
        return math.exp(shift + trust * (own - shift)), 0.0, trust * variance

    def prior(self, part: PlannedPart, run: int) -> Prior | None:
        if not (part.each and self._informed):
            return (
                Prior(part.seen.seconds / part.done + 1e-6, priors.UNEXPECTED_PART_DEVIATION)
                if part.done
                else None
            )
        factor, shared, variance = self._factor(part)
        variance += shared * self._pace.variance(part.features) + (
            part.scatter() ** 2 if part.count > 1 else 0
        )
        return Prior(factor * part.predicted(run, 1), math.sqrt(variance + priors.MACHINE_DEVIATION**2))

    def waiting(self, parts: list[PlannedPart]) -> tuple[Eta, list[float]] | None:
        """Price the runs yet to begin. If they are few, also list the seconds of those that workers share."""
        seconds, variance, known, queue = 0.0, 0.0, 0.0, list[float]()
        features: dict[str, float] = defaultdict(float)
        for part in filter(lambda part: part.waiting, parts):
            if not (part.each and self._informed):
                return None
            factor, shared, own_variance = self._factor(part)
            own = factor * part.predicted(part.count - part.waiting, part.waiting) / part.workers
            seconds += own
            known += own if self._evidence else 0
            variance += own**2 * (own_variance + (part.count > 1) * part.scatter() ** 2 / part.waiting)
            for name, value in part.features.items():
                features[name] += shared * own * value
            if part.workers > 1 and len(queue) <= MOST_SCHEDULED:
                queue += [own * part.workers / part.waiting] * min(part.waiting, MOST_SCHEDULED + 1)
        deviation = math.sqrt(variance + self._pace.variance(features)) / seconds if seconds else 0
        return Eta.about(seconds, math.hypot(deviation, priors.MACHINE_DEVIATION), known > 0), queue
