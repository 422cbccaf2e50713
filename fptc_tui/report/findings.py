"""What each of the study's tables shows about this host, in a sentence."""

import statistics
from collections import Counter

from fptc_tui.analysis.accuracy import percent_error
from fptc_tui.analysis.anova import SIGNIFICANCE
from fptc_tui.report.methods import method_predictions
from fptc_tui.report.study import Study
from fptc_tui.text import counted, duration

_FORESIGHT = {"probe": "a probe", "model": "the shape model", "fptc": "FPTC"}


def _joined(clauses: list[str]) -> str:
    return "; ".join(clauses)


def of_slopes(study: Study) -> str:
    clauses = []
    for result in (result for result in study.calibrations if result.groups):
        medians, noisy = (
            [group.median for group in result.groups],
            sum(group.noisy for group in result.groups),
        )
        if len(medians) < 2 or min(medians) <= 0:
            clauses.append(f"{result.run.model}'s cannot be compared yet")
        else:
            doubt = f" ({noisy} of {len(medians)} are noisy)" if noisy else ""
            clauses.append(f"{result.run.model}'s varies {max(medians) / min(medians):.1f}-fold{doubt}")
    return (
        "FPTC takes ω, this host's seconds for a unit of work, to be fixed. "
        f"From narrow data to wide, {_joined(clauses)}."
    )


def of_anova(study: Study) -> str:
    clauses = []
    for result in (result for result in study.calibrations if result.groups):
        model, (paper, fixed) = (
            result.run.model,
            (result.anovas[0].p_value, result.corrected_anovas[0].p_value),
        )
        if paper is None:
            clauses.append(f"{model} has too few slopes to test")
        elif result.anovas[0].is_inconclusive:
            ratio = result.anovas[0].median_ratio
            spread = f"varies {ratio:.1f}-fold with the data's width" if ratio else "is very noisy"
            clauses.append(
                f"{model}'s test is inconclusive (p = {paper:.2g}): its ω {spread}, so run more rounds"
            )
        elif paper > SIGNIFICANCE:
            clauses.append(f"the data's width is not seen to move {model}'s ω (p = {paper:.2g})")
        else:
            mended = ", though not with the corrected formula" if (fixed or 0) > SIGNIFICANCE else ""
            clauses.append(f"{model}'s ω depends on the data's width (p = {paper:.2g}){mended}")
    return f"On this host, {_joined(clauses)}."


def of_datasets(study: Study) -> str:
    timed = sorted(
        (result.mean, result.run.model, result.name) for result in study.evaluations if result.mean
    )
    if not timed:
        return "No fit has been timed yet."
    count, (seconds, model, name) = len({name for *_, name in timed}), timed[-1]
    return (
        f"Real fits were timed on {counted(count, 'dataset')}. "
        f"The longest, {model} on {name}, takes {duration(seconds)}."
    )


def of_errors(study: Study) -> str:
    each = [[error.mape for error in result.errors] for result in study.evaluations if result.errors]
    best, worst = (statistics.median(map(pick, each)) for pick in (min, max))
    return (
        f"On the median fit, FPTC is off by {best:,.0f}% with its luckiest slope, "
        f"and by {worst:,.0f}% with its worst."
    )


def of_actual(study: Study) -> str:
    ratios = [
        statistics.fmean(error.predicted for error in result.errors) / result.mean
        for result in study.evaluations
        if result.errors and result.mean
    ]
    if not ratios:
        return "These fits have no prediction until this host is calibrated."
    near, short = sum(0.5 <= ratio <= 2 for ratio in ratios), sum(ratio < 0.5 for ratio in ratios)
    return (
        f"FPTC is within a factor of two of the real time for {near} of {counted(len(ratios), 'fit')}; "
        f"it is shorter than that for {short}, and longer for {len(ratios) - near - short}."
    )


def of_methods(study: Study) -> str:
    errors: dict[str, list[float]] = {method: [] for method in _FORESIGHT}
    for result in study.evaluations:
        for method, seconds in method_predictions(result, study.rates).items():
            if method in errors and seconds is not None and result.mean:
                errors[method].append(percent_error(seconds, result.mean))
    ranked = sorted(
        (statistics.median(found), _FORESIGHT[method], len(found))
        for method, found in errors.items()
        if found
    )
    if not ranked:
        return "No method has predicted these fits yet."
    told = ", ".join(f"{name} {error:,.0f}% ({counted(count, 'fit')})" for error, name, count in ranked)
    return f"The median errors here, knowing nothing of the fit: {told}."


def of_failures(study: Study) -> str:
    timings = (
        t for results in (study.calibrations, study.evaluations) for each in results for t in each.timings
    )
    causes = Counter(timing.failure for timing in timings if timing.failure)
    return f"{counted(causes.total(), 'fit')} failed, most often as {causes.most_common(1)[0][0]}."
