"""Finds the changes to a fit that meet a deadline, by probing them."""

import math
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from fptc_tui.errors import InputError
from fptc_tui.log import swallowing
from fptc_tui.predict.advice import searches
from fptc_tui.predict.advice.edit import Edit
from fptc_tui.predict.advice.settings import all_threads, fewer_threads, round_settings
from fptc_tui.predict.advice.substitutes import substitutes
from fptc_tui.predict.answering import Answer, answer
from fptc_tui.predict.composites.structure import is_search
from fptc_tui.predict.core.basis import Change
from fptc_tui.predict.core.estimate import Estimate
from fptc_tui.predict.core.estimators import unfitted
from fptc_tui.predict.methods.choice import most_labels
from fptc_tui.predict.options import LONGEST_USUAL_SECONDS, USUAL_EFFORT
from fptc_tui.predict.probing.sampler import Sampler

_AIM = 0.85  # of the deadline, for the upper bound
_ROUNDS_AIM = 0.92  # likewise; a booster's first rounds take longer than its mean one
_NEAR_ENOUGH = 0.5  # likewise
_HOPELESS = 0.6  # of the least size; a guess below that is not worth a probe
_SEARCH_CAUTION = 0.75  # much of a search's time is fixed, and a second probe of it is dear
_FLAT_POWER = 0.35  # a time that falls with a lower power of the size is mostly fixed
_MOST_PROBES = 3  # for one kind of change
_PROBE_SHARE = 0.3  # of the time that is left, under a budget
_LEAST_PROBE_SECONDS = 0.2
_EFFORT = USUAL_EFFORT / 2  # of each probe, without a budget, since there may be ten of them
_HIGHEST_RATE = 0.3  # that a booster is advised to take
_FEWEST_ROUNDS = 5
_LEAST_HALVING_GAIN = 5  # a halving search is probed if the search is no more times too long
_FEWEST_ROWS, _ROWS_PER_CLASS = 50, 10


@dataclass(frozen=True)
class PricedEdit:
    edit: Edit
    estimate: Estimate
    answer: Answer
    needs_other_machine: bool = False


def _two_figures(count: float) -> int:
    """Round down, as an advice of 2,613 rows claims more than is known."""
    step = 10 ** max(len(str(int(count))) - 2, 0)
    return int(count) // step * step


@dataclass
class EditFinder:
    whole: Answer
    deadline: float
    until: float  # when probing must end, on `time.monotonic`
    ran_out_of_time: bool = field(default=False, init=False)

    @cached_property
    def _effort(self) -> float:
        """An effort lifts a probe's usual limit, so this one keeps to that limit by itself."""
        return min(_EFFORT, LONGEST_USUAL_SECONDS / self.whole.estimate().seconds)

    def _priced(self, edit: Edit | None) -> PricedEdit | None:
        """Probe it. Return None if it would fail, or has no complete answer."""
        question, now = self.whole.question, time.monotonic()
        budget = _PROBE_SHARE * (self.until - now) if self.until < math.inf else None
        if edit is None or (budget is not None and budget < _LEAST_PROBE_SECONDS):
            self.ran_out_of_time |= edit is not None
            return None
        spec = replace(question.spec, model=edit.model)
        if edit.rows and spec.X is None:
            spec = replace(spec, shape=replace(spec.shape, rows=edit.rows))
        elif edit.rows:
            spec = Sampler(spec, most_labels(budget)).smaller(edit.rows)
        with swallowing("pricing an option", InputError):
            effort = self._effort if budget is None else None
            found = answer(replace(question, spec=spec, budget=budget, effort=effort, start=now, name=None))
            if (estimate := found.estimate()).complete:
                return PricedEdit(edit, estimate, found)
            self.ran_out_of_time |= "cut-short" in estimate.warning_codes
        return None

    def _largest(
        self, start: PricedEdit, amount: int, least: int, edit: Callable[[int], Edit], guess: float = 0
    ) -> PricedEdit | None:
        """Find the most that meets the deadline, below the `amount` that `start` has. Or give the least."""
        best, last, power, too_much, enough = None, start, 1.0, amount, 0
        for _ in range(_MOST_PROBES):
            guess = guess or amount * (_AIM * self.deadline / last.estimate.high) ** (1 / power)
            if guess < _HOPELESS * least:
                break
            is_first_of_a_search = last is start and is_search(start.edit.model)
            guess *= _SEARCH_CAUTION if is_first_of_a_search else 1
            tried = min(max(_two_figures(guess), least), too_much - 1)
            if tried <= enough or tried < least or not (found := self._priced(edit(tried))):
                break
            power = math.log(found.estimate.high / last.estimate.high) / math.log(tried / amount)
            last, amount, guess, is_flat = found, tried, 0, power < _FLAT_POWER
            power = min(max(power, 0.6), 2.5)
            if not found.estimate.meets(self.deadline):
                if is_flat:
                    break
                too_much = tried
                continue
            best, enough = found, tried
            if found.estimate.high > _NEAR_ENOUGH * self.deadline:
                break
        return best or (last if last is not start else None)

    def _with_fitting_threads(self, start: PricedEdit) -> PricedEdit:
        edit, cores = start.edit, start.answer.machine.cores
        if params := fewer_threads(edit.model, cores):
            return self._priced(edit.with_params("threads", params)) or start
        if start.estimate.cores < cores and (params := all_threads(edit.model)):
            found = self._priced(edit.with_params("threads", params))
            return found if found and found.estimate.cores > start.estimate.cores else start
        return start

    def _more_cores(self, base: PricedEdit) -> PricedEdit | None:
        question, found = self.whole.question, base
        if base.answer.machine.cores == 1 and (params := all_threads(base.edit.model)):
            found = self._priced(base.edit.with_params("threads", params)) or base
        for cores, estimate in found.answer.scaling(question.spec.shape.rows).items():
            if cores > base.answer.machine.cores and estimate.meets(self.deadline):
                edit = found.edit.then(
                    "cores", found.edit.model, f"{cores} cores", f"# Run it on {cores} cores."
                )
                return PricedEdit(edit, estimate, found.answer, cores > question.machine().cores)
        return None

    def _fewer_rounds(self, start: PricedEdit) -> PricedEdit | None:
        if not (rounds := round_settings(start.edit.model)):
            return None

        def cut(count: int) -> Edit:
            return start.edit.with_params("rounds", rounds.cut_to(count, _HIGHEST_RATE))

        basis = start.answer.basis(self.whole.question.spec.shape.rows)
        if not basis.rounds:
            return self._largest(start, rounds.count, _FEWEST_ROUNDS, cut)
        # The probe of the longer fit has had more time, and has seen more rows, than a new one would.
        count = _two_figures(basis.most_rounds(Change(), _ROUNDS_AIM * self.deadline))
        if not _FEWEST_ROUNDS <= count < min(basis.rounds, rounds.count):
            return None
        return PricedEdit(cut(count), basis.estimate(Change(rounds=count)), start.answer)

    def _fewer_rows(self, base: PricedEdit) -> PricedEdit | None:
        spec = self.whole.question.spec
        least = max(_FEWEST_ROWS, _ROWS_PER_CLASS * spec.shape.classes)
        # Without the interval that extending the curve would add, since it is probed again there.
        target = _AIM * self.deadline * base.estimate.seconds / base.estimate.high
        in_proportion = spec.shape.rows * target / base.estimate.seconds
        guess = max(base.answer.rows_taking(target, least, spec.shape.rows), in_proportion / 4)
        return self._largest(base, spec.shape.rows, least, lambda n: base.edit.with_rows(n, spec), guess)

    def _cheaper_searches(self, base: PricedEdit) -> Iterator[PricedEdit | None]:
        edit, count = base.edit, searches.candidate_count(base.edit.model)
        yield self._largest(base, count, 1, lambda n: searches.with_candidates(edit, n))
        excess, folds = base.estimate.high / self.deadline, searches.fold_count(edit.model)
        yield self._priced(searches.halving(edit)) if excess < max(count / 3, _LEAST_HALVING_GAIN) else None
        # k folds train on k - 1 times the rows, and the refit comes on top.
        guess = 1 + _AIM * (folds - 1) / excess if excess < folds else 0
        yield self._largest(base, folds, 2, lambda n: searches.with_folds(edit, n), guess)

    def _other_models(self, model: Any) -> Iterator[PricedEdit | None]:
        for edit in substitutes(replace(self.whole.question.spec, model=model)):
            found = self._priced(edit)
            is_late = found and not found.estimate.meets(self.deadline)
            yield (
                (self._fewer_rounds(found) or self._fewer_rows(found) or found)
                if found and is_late
                else found
            )

    def _all(self) -> Iterator[PricedEdit | None]:
        model = unfitted(self.whole.question.spec.model)
        yield (own := PricedEdit(Edit("unchanged", model), self.whole.estimate(), self.whole))
        if own.estimate.meets(self.deadline):
            return
        # The other changes build on this one, as it costs no score.
        base = self._with_fitting_threads(own)
        yield base if base is not own else None
        if not base.estimate.meets(self.deadline):
            yield self._more_cores(base)
            yield self._fewer_rounds(base)
            yield from self._cheaper_searches(base) if is_search(model) else ()
        yield from self._other_models(model)
        yield None if base.estimate.meets(self.deadline) else self._fewer_rows(base)

    def found(self) -> list[PricedEdit]:
        """List the fit as it is, and each kind of change at the size that comes nearest to the deadline."""
        return [each for each in self._all() if each]
