"""The study's tables."""

import statistics

from fptc_store import Timing
from fptc_tui.analysis.accuracy import deviation, percent_error
from fptc_tui.analysis.anova import Anova
from fptc_tui.analysis.slopes import NOISY_SPREAD, Group
from fptc_tui.report import findings
from fptc_tui.report.methods import METHOD_TITLES, method_predictions
from fptc_tui.report.study import CalibrationResult, EvaluationResult, Study
from fptc_tui.report.table import Cell, Table, columns
from fptc_tui.text import counted, moment

HINDSIGHT = "logreg's FPTC here is hindsight: it uses the true Q, which is known only once the fit has run."
ANOVA_COLUMNS = "p:.3g", "rank p:.3g", "η²:.2f", "max/min:.2f", "verdict"


def _flags(timings: list[Timing]) -> list[str]:
    capped, failed = sum(t.hit_max_iter for t in timings), sum(bool(t.failure) for t in timings)
    return [
        text for count, text in ((capped, f"{capped} hit max_iter"), (failed, f"{failed} failed")) if count
    ]


def _group_notes(group: Group, timings: list[Timing]) -> str:
    outliers = ", ".join(map(str, group.outlier_rounds))
    return "; ".join(
        [
            *(["noisy"] if group.noisy else []),
            *([f"outlier in round {outliers}"] if outliers else []),
            *_flags(timings),
        ]
    )


def progress_text(result: CalibrationResult | EvaluationResult) -> str:
    done, total = len(result.timings), result.run.total
    return "complete" if result.complete else f"partial, {done:,} of {total:,} fits"


def protocol_text(result: CalibrationResult) -> str:
    run, protocol = result.run, result.run.protocol
    setting = f"{protocol.trees} trees" if run.model == "forest" else f"sag, max_iter {protocol.max_iter}"
    return (
        f"{run.preset} preset ({setting}), {counted(run.rounds, 'round')}; "
        f"features {', '.join(map(str, protocol.features))}; rows {', '.join(map(str, protocol.rows))}; "
        f"drawn from {protocol.pool_rows} × {protocol.pool_features}, seed {protocol.seed}"
    )


def facts(study: Study) -> list[tuple[str, str]]:
    """Return the host, the versions and the protocol."""
    host = study.host
    found = [("host", f"{host.label} (fingerprint {host.fingerprint})"), *host.parts.items()]
    for result in study.calibrations:
        run = result.run
        about = f"{progress_text(result)}; {protocol_text(result)}; run {run.id}, {moment(run.created)}"
        found.append((f"{run.model} calibration", about))
    earlier = (
        len(study.all_calibrations) + len(study.all_evaluations) - len(study.calibrations + study.evaluations)
    )
    if earlier:
        found.append(("not shown", f"{counted(earlier, 'other run')}; see fptc-tui runs"))
    return found


def slopes(study: Study) -> Table:
    names = (
        "model",
        "features:d",
        "rounds:d",
        "median ω:.3e",
        "spread:.0%",
        "R²:.3f",
        "corrected ω:.2e",
        "notes",
    )
    table = Table(
        "Slopes",
        columns(*names),
        f"Spread is the interquartile range over the median; above {NOISY_SPREAD:.0%}, or with R² below 0.8, "
        "a group is noisy. The corrected ω uses √v for a forest, and classes in place of m² for logreg.",
    )
    for result in study.calibrations:
        fixed = {group.features: group.median for group in result.corrected_groups}
        for group in result.groups:
            timings = [timing for timing in result.timings if timing.features == group.features]
            notes = "; ".join(
                filter(None, ["" if result.complete else "partial", _group_notes(group, timings)])
            )
            figures = len(group.lines), group.median, group.spread, group.r_squared, fixed.get(group.features)
            table.add(result.run.model, group.features, *figures, notes, source=timings)
    return table


def anova_cells(test: Anova) -> list[Cell]:
    verdict = "inconclusive" if test.is_inconclusive else test.verdict
    return [test.p_value, test.kruskal_p, test.eta_squared, test.median_ratio, verdict]


def anovas(study: Study) -> Table:
    table = Table(
        "ANOVA",
        columns("model", "formula", "without", *ANOVA_COLUMNS),
        "If p ≤ 0.05 the means differ, and so ω depends on the features. The rank test is Kruskal–Wallis, "
        "which one outlier cannot sway. η² is the share of the variance that lies between groups; "
        "max/min compares their medians.",
    )
    for result in (result for result in study.calibrations if result.groups):
        for formula, tests in (("paper", result.anovas), ("corrected", result.corrected_anovas)):
            for test in tests:
                excluded = ", ".join(map(str, test.excluded)) or "none"
                table.add(result.run.model, formula, excluded, *anova_cells(test), source=result.timings)
    return table


def datasets(study: Study) -> Table:
    table = Table(
        "Datasets",
        columns("dataset", "model", "n:,d", "v:,d", "m:d", "Q or s:,.0f", "runs:d", "notes"),
        "n rows, v features and m classes; Q is logreg's mean iterations, and s the forest's trees.",
    )
    for result in study.evaluations:
        data, seconds = result.run.dataset, result.seconds
        noisy = (deviation(seconds) or 0) > NOISY_SPREAD * (result.mean or 0)
        notes = [
            *([progress_text(result)] if not result.complete else []),
            *(["noisy"] if noisy else []),
            *_flags(result.timings),
        ]
        sizes = data.rows, data.features, data.classes, result.count, len(seconds)
        table.add(result.name, result.run.model, *sizes, "; ".join(notes), source=result.timings)
    return table


def _prediction_note(study: Study) -> str:
    return HINDSIGHT + (" Each prediction adds its group's median intercept." if study.intercept else "")


def errors(study: Study) -> Table:
    table = Table(
        "Errors by slope",
        columns("dataset", "model", "slope from:d", "predicted s:.3g", "RMSE s:.3g", "MAPE %:.1f"),
        f"Each group's median slope against the mean time. {_prediction_note(study)}",
    )
    for result in study.evaluations:
        for error in result.errors:
            figures = error.slope_features, error.predicted, error.rmse, error.mape
            table.add(result.name, result.run.model, *figures, source=result.timings)
    return table


def actual_and_predicted(study: Study) -> Table:
    table = Table(
        "Actual against predicted",
        columns("dataset", "model", "actual s:.3g", "actual sd:.2g", "FPTC s:.3g", "FPTC sd:.2g"),
        f"Means and standard deviations: over the runs, and over the slopes. {_prediction_note(study)}",
    )
    for result in (result for result in study.evaluations if result.seconds):
        predicted = [error.predicted for error in result.errors]
        figures = result.mean, deviation(result.seconds), statistics.fmean(predicted) if predicted else None
        table.add(result.name, result.run.model, *figures, deviation(predicted), source=result.timings)
    return table


def methods(study: Study) -> Table:
    table = Table(
        "Error of each method",
        columns("dataset", "model", "actual s:.3g", *(f"{title}:.0%" for title in METHOD_TITLES.values())),
        "Those with the true Q are hindsight; the others use nothing from the fit. "
        "A fit so short that the probe simply ran it has no probe error.",
    )
    for result in study.evaluations:
        if actual := result.mean:
            predictions = method_predictions(result, study.rates).values()
            found = [
                None if seconds is None else percent_error(seconds, actual) / 100 for seconds in predictions
            ]
            table.add(result.name, result.run.model, actual, *found, source=result.timings)
    return table


def failures(study: Study) -> Table:
    table = Table("Failed fits", columns("model", "data", "round:d", "rows:,d", "features:,d", "cause"))
    results: list[CalibrationResult | EvaluationResult] = [*study.calibrations, *study.evaluations]
    for result in results:
        for t in (timing for timing in result.timings if timing.failure):
            data = result.name if isinstance(result, EvaluationResult) else "synthetic"
            table.add(result.run.model, data, t.round, t.rows, t.features, t.failure, source=[t])
    return table


_BUILDERS = {
    "Slopes": (slopes, findings.of_slopes),
    "ANOVA": (anovas, findings.of_anova),
    "Datasets": (datasets, findings.of_datasets),
    "Errors": (errors, findings.of_errors),
    "Actual": (actual_and_predicted, findings.of_actual),
    "Methods": (methods, findings.of_methods),
    "Failures": (failures, findings.of_failures),
}
NAMES = tuple(_BUILDERS)


def named_tables(study: Study) -> dict[str, Table]:
    found = {}
    for name, (build, finding) in _BUILDERS.items():
        found[name] = table = build(study)
        table.lead = finding(study) if table.rows else ""
    return found


def study_tables(study: Study) -> list[Table]:
    """List the study's tables that have rows."""
    return [table for table in named_tables(study).values() if table.rows]
