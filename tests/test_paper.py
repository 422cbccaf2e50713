"""The authors' published slopes and times, through our analysis."""

import csv
import statistics
from collections import defaultdict

import pytest

from fptc_tui.analysis.accuracy import slope_errors
from fptc_tui.analysis.anova import anova
from fptc_tui.analysis.formulas import corrected, fptc
from fptc_tui.analysis.slopes import Group, Line, without
from tests.helpers import SHARED, needs_shared

pytestmark = needs_shared


def rows(name):
    return list(csv.DictReader((SHARED / "paper" / name).read_text().splitlines()))


def groups(model):
    lines = defaultdict(list)
    for row in rows(f"slopes_{model}.csv"):
        lines[int(row["features"])].append(Line(int(row["round"]), float(row["slope"])))
    return [Group(features, tuple(found)) for features, found in sorted(lines.items())]


def test_forest_anova_and_medians():
    found = groups("forest")
    assert f"{anova(found).p_value:.4e}" == "9.0225e-222"
    assert [f"{group.median:.4e}" for group in (found[0], found[-1])] == ["8.5707e-10", "2.1220e-10"]


def test_the_corrected_formula_removes_most_of_the_forests_drift():
    def restated(group):
        # The formulas differ in the rows too, but all groups have the same rows.
        factor = fptc("forest", 3100, group.features, 2, 80) / corrected(
            "forest", 3100, group.features, 2, 80
        )
        return Group(group.features, tuple(Line(line.round, line.slope * factor) for line in group.lines))

    published = groups("forest")
    assert anova(published).median_ratio > 4 and anova(list(map(restated, published))).median_ratio < 1.25


@pytest.mark.parametrize(
    ("features", "rounds", "p_value"),
    [((), (0,), "0.00186"), ((), (), "0.4220"), ((501, 1002), (0,), "0.9978")],
)
def test_logreg_anova(features, rounds, p_value):
    assert f"{anova(groups('logreg'), features, rounds).p_value:.{len(p_value) - 2}f}" == p_value


def test_the_outlier_that_moves_p_is_flagged():
    assert 0 in groups("logreg")[0].outlier_rounds


@pytest.mark.parametrize(
    ("model", "dataset", "mape"),
    [("logreg", "adult", 9.37), ("logreg", "aps", 8.77), ("forest", "aps", 15.47)],
)
def test_lowest_mape(model, dataset, mape):
    fits = [row for row in rows("fit_times.csv") if (row["model"], row["dataset"]) == (model, dataset)]
    # The reference figures take Q as a whole number; unrounded, aps gives 8.78.
    count = round(statistics.fmean(float(row["iterations_or_trees"]) for row in fits))
    complexity = fptc(model, *(int(fits[0][key]) for key in ("rows", "features", "classes")), count)
    slopes = without(groups(model), rounds=[0] * (model == "logreg"))
    errors = slope_errors(slopes, complexity, [float(row["seconds"]) for row in fits])
    assert round(min(error.mape for error in errors), 2) == mape
