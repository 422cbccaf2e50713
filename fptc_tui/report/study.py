"""A host's stored timings, analysed."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from fptc_store import Calibration, Evaluation, Host, HostResults, Timing
from fptc_tui.analysis.accuracy import SlopeError, slope_errors
from fptc_tui.analysis.anova import Anova, paper_anovas
from fptc_tui.analysis.cost_model import Rates, fit_rates
from fptc_tui.analysis.formulas import corrected, fptc
from fptc_tui.analysis.slopes import Group, slope_groups
from fptc_tui.errors import InputError, suggest


@dataclass
class CalibrationResult:
    run: Calibration
    timings: list[Timing]
    current: bool = False

    @property
    def complete(self) -> bool:
        return len(self.timings) >= self.run.total

    @cached_property
    def groups(self) -> list[Group]:
        return slope_groups(self.run, self.timings)

    @cached_property
    def corrected_groups(self) -> list[Group]:
        return slope_groups(self.run, self.timings, corrected)

    @cached_property
    def anovas(self) -> list[Anova]:
        return paper_anovas(self.groups, self.run.protocol.features)

    @cached_property
    def corrected_anovas(self) -> list[Anova]:
        return paper_anovas(self.corrected_groups, self.run.protocol.features)


@dataclass
class EvaluationResult:
    run: Evaluation
    timings: list[Timing]
    name: str
    groups: list[Group]  # of the calibration that it is judged by
    intercept: bool
    current: bool = False

    @property
    def complete(self) -> bool:
        return len(self.timings) >= self.run.total

    @property
    def seconds(self) -> list[float]:
        return [timing.seconds for timing in self.timings if timing.seconds]

    @property
    def mean(self) -> float | None:
        return statistics.fmean(self.seconds) if self.seconds else None

    @property
    def count(self) -> float | None:
        """The mean of Q, or the trees."""
        counts = [timing.count for timing in self.timings if timing.seconds]
        return statistics.fmean(counts) if counts else None

    @cached_property
    def errors(self) -> list[SlopeError]:
        data = self.run.dataset
        if self.count is None:
            return []
        complexity = fptc(self.run.model, data.rows, data.features, data.classes, self.count)
        return slope_errors(self.groups, complexity, self.seconds, intercept=self.intercept)


@dataclass
class Study:
    """The analysed runs, the current ones first. The tables show only those."""

    host: Host
    all_calibrations: list[CalibrationResult]
    all_evaluations: list[EvaluationResult]
    intercept: bool

    @property
    def calibrations(self) -> list[CalibrationResult]:
        return [result for result in self.all_calibrations if result.current]

    @property
    def evaluations(self) -> list[EvaluationResult]:
        return [result for result in self.all_evaluations if result.current]

    @cached_property
    def rates(self) -> Rates | None:
        return fit_rates((result.run, result.timings) for result in self.calibrations)


def _chosen_ids(results: HostResults, wanted: Sequence[str]) -> set[str]:
    ids = set()
    for start in wanted:
        found = [run_id for run_id in results.timings if run_id.startswith(start.lower())]
        if len(found) != 1:
            hint = suggest(start, results.timings) if results.timings else "This host has no runs."
            raise InputError(f"{start!r} does not name one run. {hint}")
        ids.add(found[0])
    return ids


def _calibrations(results: HostResults, chosen: set[str]) -> list[CalibrationResult]:
    found = [CalibrationResult(run, results.timings[run.id]) for run in results.calibrations]
    for model in {result.run.model for result in found}:
        own = [result for result in found if result.run.model == model]
        # A new run takes over once it has a slope to show.
        picks = [r for r in own if r.run.id in chosen] or (r for r in own if r.groups)
        next(iter(picks), own[0]).current = True
    return sorted(found, key=lambda result: (not result.current, result.run.model != "logreg"))


def analyse(results: HostResults, runs: Sequence[str] = (), intercept: bool = False) -> Study:
    """Analyse a host's runs."""
    # The current run is the latest of its model, or of its model and source, unless `runs` names another.
    chosen = _chosen_ids(results, runs)
    calibrations = _calibrations(results, chosen)
    groups = {result.run.model: result.groups for result in calibrations if result.current}
    evaluations, seen = [], set()
    sources: dict[str, list[str]] = {}
    for run in sorted(results.evaluations, key=lambda run: run.id not in chosen):
        data = run.dataset
        namesakes = sources.setdefault(data.name, [])
        if data.source not in namesakes:
            namesakes.append(data.source)
        number = namesakes.index(data.source) + 1
        name = data.name if number == 1 else f"{data.name} ({number})"
        timings = sorted(results.timings[run.id], key=lambda timing: timing.round)
        current = (run.model, data.source) not in seen
        evaluations.append(
            EvaluationResult(run, timings, name, groups.get(run.model, []), intercept, current)
        )
        seen.add((run.model, data.source))
    evaluations.sort(key=lambda result: (not result.current, result.run.model != "logreg", result.name))
    return Study(results.host, calibrations, evaluations, intercept)
