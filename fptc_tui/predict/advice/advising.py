"""From a fit and a deadline to its options, with the best first."""

import math
import time
from dataclasses import dataclass, replace
from typing import Any

from fptc_tui.analysis.learning_curve import ScoreRange
from fptc_tui.predict.advice.holding_out import HeldOut, Metric, hold_out, metric_of
from fptc_tui.predict.advice.scoring import Scorer
from fptc_tui.predict.advice.timing import EditFinder, PricedEdit
from fptc_tui.predict.answering import Answer
from fptc_tui.predict.core.estimators import is_pairwise
from fptc_tui.predict.core.option import NOT_KNOWN, Advice, Option, ranked
from fptc_tui.predict.core.spec import FitSpec

_SHARE = 0.15  # of the fit's own time, that the whole advice aims to take
_SHORTEST_SECONDS, _LONGEST_SECONDS = 9, 600
_PROBING_SHARE = 0.6  # of a budget
_LEAST_SCORING_SHARE = 0.3
_WINDING_UP_SHARE = 0.04
_FEWEST_ROWS = 40


@dataclass(frozen=True)
class Scoring:
    """How options are scored. With no `held_out`, `reason` says why they are not."""

    metric: Metric | None = None
    held_out: HeldOut | None = None
    reason: str = ""

    @classmethod
    def of(cls, spec: FitSpec, scoring: Any, cv: Any) -> "Scoring":
        if not (metric := metric_of(spec, scoring)):
            return cls(reason="this model has no usual metric. Name one with `--scoring`")
        if spec.X is None or spec.shape.rows < _FEWEST_ROWS:
            return cls(reason="there are too few rows to hold any out")
        if is_pairwise(spec.model):
            return cls(reason="the rows of a precomputed kernel cannot be held out")
        return cls(metric, hold_out(spec, cv))


def _option(priced: PricedEdit, deadline: float, metric: Metric | None, score: ScoreRange | None) -> Option:
    edit = priced.edit
    option = replace(
        Option.of(edit.kind, edit.words, priced.estimate, deadline),
        code=edit.code,
        metric=metric.name if metric else None,
        needs_other_machine=priced.needs_other_machine,
    )
    return (
        replace(option, score_low=score.low, score=score.expected, score_high=score.high) if score else option
    )


def _with_ties(options: list[Option]) -> list[Option]:
    def is_close(one: Option, other: Option) -> bool:
        if one.score is None or other.score is None:
            return False
        a, b = (
            ScoreRange(each.score_low or 0, each.score or 0, each.score_high or 0) for each in (one, other)
        )
        return not (a.is_surely_above(b) or b.is_surely_above(a))

    first, *others = options
    return [first, *(replace(each, close_to_first=is_close(first, each)) for each in others)]


def advise(whole: Answer, deadline: float, scoring: Scoring) -> Advice:
    """List the options for a fit that has been probed. Its question's budget covers all of this too."""
    question, own = whole.question, whole.estimate()
    if not own.complete:
        return Advice(notes=[NOT_KNOWN])
    finder = EditFinder(whole, deadline, question.until(_PROBING_SHARE))
    priced, scores, notes = finder.found(), dict[int, ScoreRange | None](), []
    if scoring.metric and scoring.held_out:
        limit = question.until(1 - _WINDING_UP_SHARE)
        allowance = min(max(_SHARE * own.seconds, _SHORTEST_SECONDS), _LONGEST_SECONDS)
        aim = max(question.start + allowance, time.monotonic() + _LEAST_SCORING_SHARE * allowance)
        scorer = Scorer(
            scoring.held_out, scoring.metric, aim if limit == math.inf else question.until(0.85), limit
        )
        # What misses the deadline is not scored, unless it is the fit as it is, which the others are held to.
        wanted = [each for each in priced if each is priced[0] or each.estimate.meets(deadline)]
        scores = dict(zip(map(id, wanted), scorer.scores(wanted, deadline), strict=True))
        if any(scores.values()):
            notes += [
                f"The metric is {scoring.metric.name} ({scoring.metric.origin}), and higher is better. "
                "The scores are extended from fits on smaller samples, which were tested on "
                f"{scoring.held_out.test.shape.rows:,} held-out rows.",
                scoring.held_out.note,
            ]
        if not all(scores[id(each)] for each in wanted if each.estimate.meets(deadline)):
            cause = scorer.failures[-1] if scorer.failures else "the budget ran out"
            notes.append(f"Some options have no score: {cause}.")
    else:
        notes.append(f"The options have no scores, since {scoring.reason}.")
    if finder.ran_out_of_time:
        notes.append("The budget ran out before every option was timed. A larger one may find more.")
    options = [_option(each, deadline, scoring.metric, scores.get(id(each))) for each in priced]
    return Advice(_with_ties(ranked(options)), notes)
