"""The most rows, trees or iterations whose upper bound meets a deadline."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

from msgspec import structs

from fptc_tui.analysis.constants import FITTED
from fptc_tui.errors import InputError, suggest
from fptc_tui.predict.advice.advising import Scoring, advise
from fptc_tui.predict.answering import Answer, answer
from fptc_tui.predict.core.basis import FURTHEST_GROWTH, MOST_ROUNDS
from fptc_tui.predict.core.estimate import Estimate
from fptc_tui.predict.core.estimators import unfitted, variant
from fptc_tui.predict.core.option import Option
from fptc_tui.predict.core.pricing import price
from fptc_tui.predict.core.scaling import most_that_meets
from fptc_tui.predict.core.spec import FitSpec
from fptc_tui.predict.core.work import Tree, Work
from fptc_tui.predict.families.boosters.settings import BoosterSettings, library_of
from fptc_tui.predict.families.registry import rounds_parameter
from fptc_tui.predict.families.warm_start import remainder, rounds_done
from fptc_tui.predict.methods.choice import Question, most_labels
from fptc_tui.predict.options import VARIABLES
from fptc_tui.predict.probing.sampler import Sampler

_LAST_BUDGET = 1e-3
_FIRST_PROBE_SHARE = 0.3  # of a budget that must cover the options too


@dataclass(frozen=True)
class Plan:
    """The most work that meets a deadline."""

    # When nothing fits, `rows` is 0, the times are None, and `estimate` is of the least considered.

    rows: int
    params: dict[str, int]
    estimate: Estimate
    headroom_rows: int | None = None  # how far the data could grow, when all of it fits
    options: list[Option] = field(default_factory=list)  # the best first, if they were asked for
    notes: list[str] = field(default_factory=list)  # about the options' scores

    @property
    def seconds(self) -> float | None:
        return self.estimate.seconds if self.rows else None

    @property
    def low(self) -> float | None:
        return self.estimate.low if self.rows else None

    @property
    def high(self) -> float | None:
        return self.estimate.high if self.rows else None

    @property
    def method(self) -> str:
        return self.estimate.method

    @property
    def warnings(self) -> list[str]:
        return self.estimate.warnings


def _as_rounds(found: Answer, members: int | None) -> Tree:
    """Return a rehearsed ensemble, such as bagging, as one fit whose rounds are its members."""
    work = found.work
    if isinstance(work, Work) or not members or work.evidence != "workflow":
        return work
    priced = price(work, replace(found.machine, timed_cores=None))  # the whole is widened for its cores
    spread = math.sqrt(max(math.log(priced.high / priced.seconds) ** 2 - FITTED.width[work.evidence] ** 2, 0))
    whole = Work(priced.seconds, rounds=members, peak_bytes=priced.peak_bytes, workers=priced.cores)
    return structs.replace(whole, evidence=work.evidence, spread=spread, complete=priced.complete).warned(
        *priced.warnings
    )


@dataclass(frozen=True)
class _Planner:
    question: Question
    deadline: float
    given: Answer | None = None  # the only probe to use, where the time is better spent on options

    def _ask(self, spec: FitSpec) -> Answer:
        """Probe with half of the budget that is left, since one budget covers all the probes."""
        question, now = self.question, time.monotonic()
        if self.given and spec.model is self.given.question.spec.model:
            return self.given
        left = question.budget and max((question.until(1) - now) / 2, _LAST_BUDGET)
        found = answer(replace(question, spec=spec, budget=left, start=now))
        return replace(found, question=replace(found.question, start=question.start))

    def _most(self, found: Answer, at: Callable[[int], Tree], least: int, most: int) -> int:
        return most_that_meets(self.deadline, lambda n: price(at(n), found.machine), least, most)

    def _most_rows(self, found: Answer, least: int, most: int) -> int:
        own = found.question.spec.shape.rows
        return self._most(
            found, lambda rows: found.with_vectorising(found.work.grown(rows / own), rows), least, most
        )

    def _most_rounds(self, found: Answer, work: Work) -> int:
        rows = found.question.spec.shape.rows
        return self._most(
            found, lambda count: found.with_vectorising(work.with_rounds(count), rows), 1, MOST_ROUNDS
        )

    def _worth_probing(self, found: Answer, least: int, most: int) -> int:
        """Return the rows that would just fit, were the interval as narrow there as at the probe."""
        here = found.estimate()
        return found.rows_taking(self.deadline * here.seconds / here.high, least, most)

    def rows(self) -> Plan:
        spec = self.question.spec
        total, found = spec.shape.rows, self._ask(spec)
        if (whole := found.estimate()).meets(self.deadline):
            return Plan(total, {}, whole, self._most_rows(found, total, FURTHEST_GROWTH * total))
        least, sampler = (
            min(total, max(20, 5 * spec.shape.classes)),
            Sampler(spec, most_labels(self.question.budget)),
        )
        # Extending a curve is far less sure than asking at the size itself, so close in on that size.
        for _ in range(0 if self.given else 3):
            near = self._worth_probing(found, least, total)
            if 0.8 < near / found.question.spec.shape.rows < 1.25:
                break
            found = self._ask(sampler.smaller(near))
        chosen = self._most_rows(found, least, total)
        return Plan(chosen, {}, found.estimate(chosen or least))

    def rounds(self, vary: str) -> Plan:
        spec = self.question.spec
        parameter, rows = rounds_parameter(spec.model), spec.shape.rows
        if parameter is None:
            raise InputError(
                f"{type(spec.model).__name__} has no number of {vary} to choose. Use --vary rows."
            )
        found = self._ask(spec)
        limit = (
            BoosterSettings.of(spec.model).rounds
            if library_of(spec.model)
            else getattr(spec.model, parameter, None)
        )
        work = _as_rounds(found, limit)
        if not work.complete:
            return Plan(0, {}, found.estimate())
        if not isinstance(work, Work) or not work.rounds:
            method = found.estimate().method
            raise InputError(f"The {method} method cannot count this model's {vary}. Use --method probe.")
        if limit and work.rounds < limit:
            # It stops by itself, so the count is only a cap, and the time under a binding cap is known well.
            if (whole := found.estimate()).meets(self.deadline):
                return Plan(rows, {parameter: limit}, whole)
            work = structs.replace(work, evidence="rounds")
        count = self._most_rounds(found, work)
        if count > 2 * (work.rounds or 0):
            # A longer fit earns a longer probe.
            longer = self._ask(replace(spec, model=variant(unfitted(spec.model), **{parameter: count})))
            if isinstance(longer.work, Work) and longer.work.rounds and longer.work.complete:
                found, work = longer, longer.work
                if longer.work.rounds < count and (whole := found.estimate()).meets(self.deadline):
                    return Plan(rows, {parameter: count}, whole)
                count = self._most_rounds(found, work)
        chosen = replace(found, work=work.with_rounds(max(count, 1))).estimate()
        return Plan(rows, {parameter: count}, chosen) if count else Plan(0, {}, chosen)


def _check(vary: str) -> None:
    if vary not in VARIABLES:
        raise InputError(f"A plan cannot vary {vary!r}. {suggest(str(vary), VARIABLES)}")


def make_plan(question: Question, deadline: float, vary: str, given: Answer | None = None) -> Plan:
    _check(vary)
    if vary == "rows":
        return _Planner(question, deadline, given).rows()
    spec = question.spec
    question = replace(question, spec=replace(spec, model=remainder(spec.model)))
    found, done = _Planner(question, deadline, given).rounds(vary), rounds_done(spec.model)
    return replace(found, params={name: done + count for name, count in found.params.items()})


def plan_with_options(question: Question, deadline: float, vary: str, scoring: Any, cv: Any) -> Plan:
    """Make a plan, and list the other ways to meet its deadline."""
    _check(vary)
    how = Scoring.of(question.spec, scoring, cv)
    first = replace(question, budget=question.budget and _FIRST_PROBE_SHARE * question.budget)
    whole = replace(answer(first), question=question)
    chosen, advice = make_plan(question, deadline, vary, whole), advise(whole, deadline, how)
    return replace(chosen, options=advice.options, notes=advice.notes)
