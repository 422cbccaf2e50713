"""The expected scores of options, from learning curves that share one allowance of time."""

import math
import statistics
import time
from dataclasses import dataclass, field, replace
from typing import Any

from fptc_tui.analysis.learning_curve import CurvePoint, ScoreRange, extended
from fptc_tui.predict.advice import searches
from fptc_tui.predict.advice.holding_out import HeldOut, Metric
from fptc_tui.predict.advice.settings import round_settings
from fptc_tui.predict.advice.timing import PricedEdit
from fptc_tui.predict.composites.structure import innermost
from fptc_tui.predict.core.estimators import scikit_learn_class, variant
from fptc_tui.predict.probing.sampler import Sample, Sampler
from fptc_tui.predict.worker.client import score_in_worker
from fptc_tui.predict.worker.messages import Scored, ScoreOrder

_FEWEST_ROWS, _ROWS_PER_CLASS = 200, 10
_FIRST_SHARE = 0.1  # of a curve's time, that its first fit is planned to take
_LONGEST_STEP, _SHORTEST_STEP = 3.0, 1.4  # from one size to the next
_STEEPENING = 0.2  # added to the power of the rows by which a fit's time has grown so far
_LATE_SHARE = 0.5  # of a curve's time, that is kept for the fit as it is
_FURTHEST_FOR_COMPARISON = 16  # times its largest sample, that the curve of a late fit is extended
_SCREENING_SHARE = 0.35
_PATIENCE = 3  # times a curve's own time, after which a fit is ended
_PROXY_TREES, _PROXY_RATE, _FEWEST_PROXY_ROUNDS = 24, 0.2, 50
_PROXY_DOUBT = 0.04  # of a booster's error, where a higher rate stood for its own


@dataclass(frozen=True)
class _CurveModel:
    """What is fitted for an option's curve. An ensemble is fitted with fewer rounds than it has."""

    model: Any
    seconds: float  # that it is thought to take on all the option's rows
    rows: int
    trees: int = 0  # of the forest that it stands for
    has_other_rate: bool = False
    doubt: float = 0.0  # of the score, from not knowing which candidate will win

    @classmethod
    def of(cls, model: Any, seconds: float, rows: int) -> "_CurveModel":
        rounds = round_settings(model)
        is_forest = scikit_learn_class(innermost(model)).startswith(("RandomForest", "ExtraTrees"))
        if rounds and is_forest and rounds.count > _PROXY_TREES:
            proxy = variant(model, **rounds.cut_to(_PROXY_TREES))
            return cls(proxy, seconds * _PROXY_TREES / rounds.count, rows, rounds.count)
        if rounds and rounds.rate_name:
            count = max(math.ceil(rounds.count * rounds.rate / _PROXY_RATE), _FEWEST_PROXY_ROUNDS)
            if count < rounds.count:
                proxy = variant(model, **rounds.cut_to(count, _PROXY_RATE))
                return cls(proxy, seconds * count / rounds.count, rows, has_other_rate=True)
        return cls(model, seconds, rows)

    @property
    def key(self) -> str:
        """Subjects with one key share a curve."""
        params = self.model.get_params(deep=True).items()
        return repr([type(self.model), *(each for each in params if not each[0].endswith("n_jobs"))])

    def point(self, scored: Scored) -> CurvePoint:
        # A forest's loss against an endless one goes with one over its trees, so halving them doubles it.
        gain = scored.gain_over_half * (1 - _PROXY_TREES / self.trees) if self.trees else 0
        return CurvePoint(scored.rows, scored.score + gain, math.hypot(scored.deviation, gain / 2))


@dataclass
class Scorer:
    held_out: HeldOut
    metric: Metric
    until: float  # the aim, on `time.monotonic`
    limit: float  # the hard one
    failures: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._sampler, shape = Sampler(self.held_out.train), self.held_out.train.shape
        self._fewest = min(max(_FEWEST_ROWS, _ROWS_PER_CLASS * shape.classes), shape.rows)

    def _fit(self, subject: _CurveModel, rows: float, seconds: float) -> Scored | None:
        train, test = self._sampler.sample(rows), self.held_out.test
        keywords = {key: value for key, value in train.fit_params.items() if key != "groups"}  # a search's
        order = ScoreOrder(
            replace(train, fit_params=keywords),
            Sample(test.X, test.y),
            self.metric.scorer,
            bool(subject.trees),
        )
        found = score_in_worker(
            subject.model, order, min(time.monotonic() + _PATIENCE * seconds + 2, self.limit)
        )
        if isinstance(found, str):
            self.failures.append(found)
            return None
        return found

    def _curve(self, subject: _CurveModel, rows: int, seconds: float) -> list[Scored]:
        """Fit ever more rows, up to `rows`, for about that many seconds."""
        end, most, found = (
            time.monotonic() + seconds,
            min(rows, self.held_out.train.shape.rows),
            list[Scored](),
        )
        size = min(max(subject.rows * _FIRST_SHARE * seconds / subject.seconds, self._fewest), most / 2)
        while time.monotonic() < self.limit and (
            scored := self._fit(subject, max(size, self._fewest), seconds)
        ):
            found.append(scored)
            power = 1.2
            if len(found) > 1 and scored.rows > found[-2].rows:
                rise = math.log(scored.fit_seconds / found[-2].fit_seconds)
                power = min(max(rise / math.log(scored.rows / found[-2].rows), 0.7), 2.5)
            room = max(end - time.monotonic() - scored.scoring_seconds, 0) / scored.fit_seconds
            step = room ** (1 / (power + _STEEPENING))
            # One point has no slope, so a second may take time from the curves that follow.
            if len(found) == 1 and time.monotonic() < self.until:
                step = max(step, 2)
            if scored.rows >= most or step < min(_SHORTEST_STEP, most / scored.rows):
                break
            # Room for two more fits is better spent on a small one and a large one.
            size = min(scored.rows * (step if step < _LONGEST_STEP**1.5 else _LONGEST_STEP), most)
        return found

    def _screened(self, options: list[PricedEdit], seconds: float) -> dict[str, float]:
        """Score the candidates of searches on one small sample, as many as there is time for."""
        lists = [searches.candidates(each.edit.model) for each in options]
        wanted = {repr(params): params for params in searches.interleaved(lists)}
        end, first, scores = time.monotonic() + seconds, options[0], dict[str, float]()
        rows = first.estimate.rows * seconds / (len(wanted) * self._one_fit_seconds(first))
        rows = min(max(rows, self._fewest), self.held_out.train.shape.rows)
        for key, params in wanted.items():
            subject = _CurveModel.of(variant(first.edit.model.estimator, **params), 1, 1)
            if scored := self._fit(subject, rows, seconds):
                scores[key] = subject.point(scored).score
            if time.monotonic() > (end if len(scores) > len(options) else self.limit):
                break
        return scores

    @staticmethod
    def _one_fit_seconds(option: PricedEdit) -> float:
        search = option.edit.model
        fits = searches.candidate_count(search) * max(searches.fold_count(search) - 1, 1) + 1
        return option.estimate.seconds * option.estimate.cores / fits

    def _subject(self, option: PricedEdit, screened: dict[str, float]) -> _CurveModel | None:
        """A search is scored as its best candidate."""
        model, estimate = option.edit.model, option.estimate
        rows = option.edit.rows or option.answer.question.spec.shape.rows
        if not searches.has_candidates(model):
            return _CurveModel.of(
                model, estimate.seconds * estimate.cores / option.answer.machine.cores, rows
            )
        listed = searches.candidates(model)
        tried = [(screened[repr(params)], params) for params in listed if repr(params) in screened]
        if not tried:
            return None
        best, params = max(tried, key=lambda pair: pair[0])
        peers = [score for score, _ in tried] if len(tried) == len(listed) else screened.values()
        doubt = (max(peers) - statistics.median(peers)) / 2 + max(peers) - best
        return replace(
            _CurveModel.of(variant(model.estimator, **params), self._one_fit_seconds(option), rows),
            doubt=doubt,
        )

    def _range(self, subject: _CurveModel, curve: list[Scored]) -> ScoreRange:
        ceiling = self.metric.ceiling
        found = extended(list(map(subject.point, curve)), subject.rows, ceiling)
        error = abs(found.expected if ceiling is None else ceiling - found.expected)
        doubt = math.hypot(subject.doubt, _PROXY_DOUBT * error * subject.has_other_rate)
        return ScoreRange(*(max(each, self.metric.floor) for each in found.widened(doubt, ceiling)))

    def _subjects(self, options: list[PricedEdit]) -> list[_CurveModel | None]:
        # With fewer rounds another candidate may win, such as one with a higher rate.
        groups: dict[bool, list[PricedEdit]] = {}
        for each in (each for each in options if searches.has_candidates(each.edit.model)):
            groups.setdefault(each.edit.kind == "rounds", []).append(each)
        seconds = _SCREENING_SHARE * (self.until - time.monotonic()) / max(len(groups), 1)
        screened = {has_fewer: self._screened(group, seconds) for has_fewer, group in groups.items()}
        return [self._subject(each, screened.get(each.edit.kind == "rounds", {})) for each in options]

    def _curves(
        self, subjects: list[_CurveModel], in_time: list[_CurveModel], small_share: float
    ) -> dict[str, list[Scored]]:
        """Fit one curve for each key. Of those that share it, the one with the most rows leads it.

        `small_share` is the share of its time that a late fit takes on the fewest rows that can score it.
        """
        leaders = {each.key: each for each in sorted(subjects, key=lambda each: each.rows)}
        curves, wanted = {}, {each.key for each in in_time}
        # The cheapest go first, and leave their spare time to the others. What is late has what remains.
        in_order = sorted(leaders.values(), key=lambda each: (each.key not in wanted, each.seconds))
        for done, leader in enumerate(in_order):
            seconds = max(self.until - time.monotonic(), 0) / max(len(wanted) + _LATE_SHARE - done, 1)
            # The fit as it is only serves for comparison, which is not worth its largest samples.
            needed = [2 * each.rows for each in in_time if each.key == leader.key]
            rows = min(leader.rows, max([leader.rows // 3, *needed]))
            is_worth_fitting = needed or seconds > small_share * leader.seconds
            curves[leader.key] = self._curve(leader, rows, seconds) if is_worth_fitting else []
        return curves

    def _score(self, subject: _CurveModel, curve: list[Scored], is_in_time: bool) -> ScoreRange | None:
        if curve and _SHORTEST_STEP * subject.rows < curve[0].rows:  # a curve says little below its start
            curve = list(filter(None, [self._fit(subject, subject.rows, curve[0].fit_seconds)]))
        if not curve or (not is_in_time and subject.rows > _FURTHEST_FOR_COMPARISON * curve[-1].rows):
            return None
        return self._range(subject, curve)

    def scores(self, options: list[PricedEdit], deadline: float) -> list[ScoreRange | None]:
        """Score the options. The first is the fit as it is, which may be late."""
        own = options[0].estimate
        small = options[0].answer.estimate(max(own.rows // _FURTHEST_FOR_COMPARISON, 1))
        pairs = list(
            zip(self._subjects(options), (each.estimate.meets(deadline) for each in options), strict=True)
        )
        curves = self._curves(
            [each for each, _ in pairs if each],
            [each for each, meets in pairs if each and meets],
            small.seconds / own.seconds,
        )
        return [self._score(each, curves[each.key], meets) if each else None for each, meets in pairs]
