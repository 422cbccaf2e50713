"""Does the slope depend on the feature count?"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fptc_tui.analysis.slopes import Group, without

SIGNIFICANCE = 0.05
_SAME_SLOPE = 1.25  # the most that medians may be apart, as a ratio, and be called the same


@dataclass(frozen=True)
class Anova:
    excluded: tuple[int, ...]
    excluded_rounds: tuple[int, ...]
    verdict: str
    p_value: float | None = None
    kruskal_p: float | None = None
    eta_squared: float | None = None
    median_ratio: float | None = None

    @property
    def is_inconclusive(self) -> bool:
        """The test finds no difference, though the medians are far apart."""
        return (self.p_value or 0) > SIGNIFICANCE and (self.median_ratio or math.inf) > _SAME_SLOPE


def anova(groups: Sequence[Group], excluded: Sequence[int] = (), rounds: Sequence[int] = ()) -> Anova:
    from scipy import stats  # slow to import, and most screens do without

    kept = without(groups, excluded, rounds)
    left_out = tuple(excluded), tuple(rounds)
    if len(kept) < 2:
        return Anova(*left_out, "undefined: needs two groups")
    medians = [group.median for group in kept]
    ratio = max(medians) / min(medians) if min(medians) > 0 else None
    samples = [np.array(group.slopes) for group in kept]
    if all(len(sample) < 2 for sample in samples):
        return Anova(*left_out, "undefined: needs two rounds", median_ratio=ratio)
    if all(np.ptp(sample) == 0 for sample in samples):
        return Anova(*left_out, "undefined: the rounds do not vary", median_ratio=ratio)
    pooled = np.concatenate(samples)
    between = sum(len(sample) * (sample.mean() - pooled.mean()) ** 2 for sample in samples)
    p_value = float(stats.f_oneway(*samples).pvalue)
    kruskal_p = float(stats.kruskal(*samples).pvalue)
    verdict = "same mean" if p_value > SIGNIFICANCE else "means differ"
    if (p_value > SIGNIFICANCE) != (kruskal_p > SIGNIFICANCE):
        verdict += ", but the rank test disagrees"
    return Anova(*left_out, verdict, p_value, kruskal_p, float(between / (pooled.var() * len(pooled))), ratio)


def paper_anovas(groups: Sequence[Group], features: Sequence[int]) -> list[Anova]:
    """Run the ANOVA over all groups, and again without the two narrowest."""
    return [anova(groups), anova(groups, sorted(features)[:2])]
