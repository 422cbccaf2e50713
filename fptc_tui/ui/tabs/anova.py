"""Leave groups or rounds out of the ANOVA, and see p change."""

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal
from textual.widgets import SelectionList

from fptc_tui.analysis.anova import anova
from fptc_tui.analysis.slopes import without
from fptc_tui.report.figures import slope_figure
from fptc_tui.report.study import CalibrationResult
from fptc_tui.report.table import Table, columns
from fptc_tui.report.tables import ANOVA_COLUMNS, anova_cells
from fptc_tui.ui.widgets.dialogs import Dialog
from fptc_tui.ui.widgets.figure_view import FigureView
from fptc_tui.ui.widgets.table_view import TableView


class Ticks(SelectionList[int]):
    BINDINGS = [Binding("space", "select", "Leave out or keep")]

    def __init__(self, title: str, labels: dict[int, str]) -> None:
        super().__init__(*((label, value, True) for value, label in labels.items()))
        self.border_title, self._offered = title, list(labels)

    @property
    def left_out(self) -> list[int]:
        return [value for value in self._offered if value not in self.selected]


class AnovaExplorer(Dialog[None]):
    AUTO_FOCUS = "Ticks"
    BINDINGS = [Binding("tab", "app.focus_next", "Other list"), Binding("m", "other_model", "Figure's model")]

    def __init__(self, results: list[CalibrationResult]) -> None:
        super().__init__("ANOVA of the slopes")
        self._results = results
        groups = [group for result in results for group in result.groups]
        outliers = {number for group in groups for number in group.outlier_rounds}
        rounds = sorted({line.round for group in groups for line in group.lines})
        self._groups = Ticks("Groups", {v: str(v) for v in sorted({group.features for group in groups})})
        self._rounds = Ticks("Rounds", {n: f"{n} outlier" if n in outliers else str(n) for n in rounds})
        self._table, self._figure, self._drawn = TableView(), FigureView(), 0

    def body(self) -> ComposeResult:
        yield self._table
        yield Horizontal(self._groups, self._rounds, self._figure)

    def on_mount(self) -> None:
        self._table.grid.show_cursor = self._table.grid.can_focus = False
        self._test()

    @on(SelectionList.SelectedChanged)
    def _test(self) -> None:
        left_out = self._groups.left_out, self._rounds.left_out
        table = Table("ANOVA", columns("model", "formula", *ANOVA_COLUMNS))
        for result in self._results:
            for formula, groups in (("paper", result.groups), ("corrected", result.corrected_groups)):
                table.add(result.run.model, formula, *anova_cells(anova(groups, *left_out)))
        self._table.show(table)
        drawn = self._results[self._drawn]
        kept = without(drawn.groups, *left_out)
        self._figure.show(slope_figure(drawn.run.model, kept) if kept else None)

    def action_other_model(self) -> None:
        self._drawn = (self._drawn + 1) % len(self._results)
        self._test()
