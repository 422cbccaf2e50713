"""The study's figures."""

from fptc_tui.analysis.formulas import fptc
from fptc_tui.analysis.slopes import Group
from fptc_tui.report.figure import Figure, Series
from fptc_tui.report.methods import method_predictions
from fptc_tui.report.study import CalibrationResult, EvaluationResult, Study
from fptc_tui.text import plain


def slope_distribution(result: CalibrationResult) -> Figure:
    return slope_figure(result.run.model, result.groups)


def slope_figure(model: str, groups: list[Group]) -> Figure:
    return Figure(
        f"{model}: slopes by feature count",
        "features",
        "ω, ns",
        [
            Series("median", "line", [(group.features, group.median * 1e9) for group in groups]),
            Series(
                "rounds",
                "boxes",
                [(group.features, slope * 1e9) for group in groups for slope in group.slopes],
            ),
        ],
        x_ticks=[group.features for group in groups],
    )


def seconds_by_complexity(result: CalibrationResult) -> Figure:
    """Plot the narrowest, middle and widest groups: one ω would put them on one line."""
    model, groups, series = result.run.model, result.groups, []
    for group in dict.fromkeys((groups[0], groups[len(groups) // 2], groups[-1])):
        own = [t for t in result.timings if t.features == group.features]
        points = [(fptc(model, t.rows, t.features, 2, t.count) / 1e9, t.seconds) for t in own if t.seconds]
        line = [(x, group.intercept + group.median * x * 1e9) for x, _ in (min(points), max(points))]
        series += [Series(f"{group.features} features", "line", line), Series("", "points", points)]
    return Figure(f"{model}: seconds against F", "F, billions", "seconds", series)


def errors_by_slope(result: EvaluationResult) -> Figure:
    errors = result.errors
    return Figure(
        f"{result.run.model} on {plain(result.name)}: errors by slope",
        "features of the slope",
        "RMSE, s",
        [
            Series("RMSE", "line", [(error.slope_features, error.rmse) for error in errors]),
            Series("MAPE", "points", [(error.slope_features, error.mape) for error in errors], right=True),
        ],
        "MAPE, %",
        x_ticks=[error.slope_features for error in errors],
    )


def predicted_against_actual(study: Study) -> Figure | None:
    points: dict[str, list[tuple[float, float]]] = {"fptc (logreg: true Q)": [], "probe": []}
    for result in study.evaluations:
        found = method_predictions(result, study.rates)
        for kept, seconds in zip(
            points.values(), (found["fptc_true_q"] or found["fptc"], found["probe"]), strict=True
        ):
            if result.mean and seconds and seconds > 0:
                kept.append((result.mean, seconds))
    actual = [x for kept in points.values() for x, _ in kept]
    if not actual:
        return None
    exact = Series("exact", "guide", [(min(actual) / 1.3,) * 2, (max(actual) * 1.3,) * 2])
    series = [exact, *(Series(name, "points", kept) for name, kept in points.items() if kept)]
    return Figure("Predicted against actual", "actual seconds", "predicted", series, logarithmic=True)


def study_figures(study: Study) -> list[Figure]:
    calibrations = [result for result in study.calibrations if result.groups]
    return [
        *map(slope_distribution, calibrations),
        *map(seconds_by_complexity, calibrations),
        *filter(None, [predicted_against_actual(study)]),
        *(errors_by_slope(result) for result in study.evaluations if result.errors),
    ]
