"""Where an early stop will come, from a cheaper run: on fewer rows, at a larger learning rate.

The best round times the rate, which we call the span, hardly changes with the rate, and grows with the rows.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, groupby

from msgspec import structs

from fptc_tui.analysis import priors
from fptc_tui.predict.core.work import Work
from fptc_tui.predict.families.late_rounds import Curve, quick_rate
from fptc_tui.predict.probing.trials import Trials
from fptc_tui.warning import CodedWarning

# A preview's noise ends it while the fit still gains a little, and the more so the longer both are.
_TRUE_SPAN, _LENGTHENING = 11, 0.17
_SHORTEST_SPAN = 1
_SURELY_CAPPED = 2.5  # times the limit
_FIRST_SHARE = 0.1
_PROBE_SHARE = 0.12
_EAGER_SECONDS = 1.5
_FEWEST_ROWS = 1000
_FEWEST_STALLED, _TELLING_STALL = 4, 0.1  # rounds, and their share of those that ran
TIMING_PORTION = 0.35  # of a probe's allowance; the previews have the rest
MAY_STOP = CodedWarning(
    "may-stop-early", "This fit may stop early, at a round that is only estimated, so the interval is wide."
)
OVERLAPS = CodedWarning(
    "validation-overlaps",
    "Its validation rows are also training rows, so it may not stop early. Hold them out of X.",
)
# Given rows, a rate, a patience and when to give up, it returns its best round and whether it ended.
Preview = Callable[[int, float, int, Callable[[int], bool]], tuple[int, bool]]


@dataclass(frozen=True)
class EarlyStop:
    limit: int
    patience: int
    rate: float
    span: float
    seen: bool = False

    @classmethod
    def usual(cls, limit: int, patience: int, rate: float, rows: int, span: float) -> "EarlyStop":
        """Guess the stop with no trial. `span` is what is usual on 20,000 rows."""
        return cls(limit, patience, rate, span * (rows / 20_000) ** priors.STOP_USUAL_GROWTH)

    @property
    def uncapped(self) -> float:
        return self.patience + self.span / self.rate

    @property
    def rounds(self) -> float:
        return min(self.uncapped, self.limit)

    def at(self, rounds: float) -> "EarlyStop":
        """Return the stop that comes after this many rounds."""
        return replace(self, span=max(rounds - self.patience, 1) * self.rate)

    def after(self, losses: Sequence[float]) -> "EarlyStop":
        """Bring the stop forward if the fit's own first rounds have already gone a while without a gain.

        Such stalls lengthen in step with the rounds, and the fit ends at the first as long as its patience.
        """
        stall = max((len(list(same)) - 1 for _, same in groupby(accumulate(losses, min))), default=0)
        if stall < max(_FEWEST_STALLED, _TELLING_STALL * len(losses)):
            return self
        return self.at(min(len(losses) * self.patience / stall + self.patience, self.uncapped))

    @property
    def is_capped(self) -> bool:
        """A usual span may be far from this data's."""
        return self.uncapped > _SURELY_CAPPED ** (1 if self.seen else 2) * self.limit

    def applied(self, work: Work, seconds: Curve) -> Work:
        """Widen the Work for the doubt in its stop.

        `work` is of `self.rounds`, as if that count were sure.
        """
        if self.is_capped:  # by the usual span alone, it may still stop as soon as it did on easy data
            soonest = (
                self.rounds if self.seen else min(self.patience + _SHORTEST_SPAN / self.rate, self.limit)
            )
            return structs.replace(work, least=work.least * seconds(soonest) / seconds(self.rounds))
        ceiling = seconds(self.limit) / seconds(self.rounds)
        growth = work.growth + priors.STOP_SPAN_GROWTH * min(math.log(ceiling), 1)
        work = structs.replace(work, evidence="stopping", ceiling=ceiling, growth=growth)
        return work.widened(0 if self.seen else priors.UNSEEN_STOP_SPREAD).warned(MAY_STOP)

    def put_off(self, work: Work, seconds: Curve) -> Work:
        """Widen the Work for a stop that may never come.

        `work` is of the limit. A score on training rows keeps improving, unless it becomes perfect.
        """
        doubt = math.log(seconds(self.limit) / seconds(self.rounds))
        return structs.replace(work, ceiling=1.0).widened(doubt).warned(OVERLAPS)


def predict_stop(trials: Trials, usual: EarlyStop, preview: Preview, seconds: Curve) -> Iterator[EarlyStop]:
    """Give ever better guesses, from previews on ever more rows."""
    budget, rate = trials.budget, max(usual.rate, quick_rate(trials.shape.classes))
    patience = min(usual.patience, max(round(usual.patience * math.sqrt(usual.rate / rate)), 8), 25)
    rows, stop = min(max(int(_FIRST_SHARE * trials.rows), _FEWEST_ROWS), trials.rows), usual
    logs, weights = 0.0, 0
    if budget.alone:  # the count is in far more doubt than the pace
        budget.share, budget.eager = _PROBE_SHARE, _EAGER_SECONDS

    def implied(best: float) -> EarlyStop:
        span = best * rate * (trials.rows / rows) ** priors.STOP_SPAN_GROWTH
        span *= (span / _TRUE_SPAN) ** _LENGTHENING
        weight = priors.STOP_USUAL_WEIGHT * (1 - rows / trials.rows)
        return replace(usual, span=span ** (1 - weight) * usual.span**weight, seen=True)

    def give_up(best: int) -> bool:
        least = implied(best)
        # Without its first preview the answer is a mere prior, so that one may overdraw.
        expected = seconds(max(least.rounds, stop.rounds)) * (1 if weights else 1.5)
        return least.is_capped or budget.spare(expected) <= 0

    while not stop.is_capped and budget.time_left() > 0:
        start = budget.spent()
        best, ended = preview(rows, rate, patience, give_up)
        if not ended:
            further = implied(priors.UNFINISHED_PREVIEW_FACTOR * best)
            further = replace(further, seen=stop.seen or further.is_capped)  # no end was seen
            yield max(further, stop, key=lambda each: each.span)
            return
        logs, weights = logs + rows**2 * math.log(implied(best).span), weights + rows**2
        yield (stop := replace(usual, span=math.exp(logs / weights), seen=True))
        step = (max(budget.spare(seconds(stop.rounds)), 0) / (budget.spent() - start)) ** (
            1 / priors.PREVIEW_COST_GROWTH
        )
        if (more := min(int(rows * step), trials.rows)) < 1.5 * rows:
            return
        rows = more
