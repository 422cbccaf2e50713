"""The study's tables, each with the figure that explains its row."""

from textual.app import ComposeResult
from textual.binding import Binding
from textual.content import Content
from textual.widgets import Static, Tab, Tabs

from fptc_tui.report import figures, tables
from fptc_tui.report.figure import Figure
from fptc_tui.report.study import Study
from fptc_tui.report.table import Table, timings_table
from fptc_tui.ui.tabs.anova import AnovaExplorer
from fptc_tui.ui.tabs.base import TabBody
from fptc_tui.ui.widgets.dialogs import Page, literal
from fptc_tui.ui.widgets.figure_view import FigureView
from fptc_tui.ui.widgets.table_view import TableView

NO_RESULTS = "No results yet. Press c to calibrate, or 1 and then s for the quick start."
_NEXT = "Escape shows the tables. To time your own training, press 0 from there."
_WHEN_EMPTY = {
    "Slopes": "A slope appears once all its row counts are timed. Press c to calibrate.",
    "ANOVA": "This needs slopes. Press c to calibrate.",
    "Errors": "This needs both a calibration (c) and an evaluation (e).",
    "Failures": "No fit has failed.",
}


class ResultsTab(TabBody):
    BINDINGS = [
        Binding("right_square_bracket", "turn(1)", "Table", key_display="[ ]"),
        Binding("left_square_bracket", "turn(-1)", show=False),
        Binding("a", "anova", "ANOVA"),
        Binding("m", "summary", "Summary"),
        Binding("x", "app.export", "Export"),
        Binding("l", "latest", "Latest"),
    ]
    _study: Study | None = None

    def body(self) -> ComposeResult:
        self._names = Tabs(*(Tab(name, id=name) for name in tables.NAMES))
        self._names.can_focus = False
        self._banner, self._table, self._figure = Static(classes="banner"), TableView(), FigureView()
        yield from (self._banner, self._names, self._table, self._figure)

    def load(self) -> tuple[Study, dict[str, Table]]:
        study = self.core.study(self.core.opened)
        return study, tables.named_tables(study)

    def fill(self, loaded: tuple[Study, dict[str, Table]]) -> None:
        self._study, self._tables = loaded
        opened, partial = self.core.opened, [r for r in self._study.calibrations if not r.complete]
        lines = (
            [f"Run {opened.run_id} of {opened.host.label}. Press l for this host's latest."] if opened else []
        )
        lines += ["; ".join(f"{r.run.model}: {tables.progress_text(r)}" for r in partial)] if partial else []
        self._banner.update(literal(*lines))
        self._banner.display = bool(lines)
        self.set_notice(
            *([NO_RESULTS] if not self._study.calibrations and not self._study.evaluations else [])
        )
        self.refresh_bindings()
        self.on_tabs_tab_activated()
        if self.core.summary_due:
            self.core.summary_due = False
            self.action_summary()

    def enter(self) -> None:
        if self.core.summary_due:
            self._shown = None
        super().enter()

    def action_summary(self) -> None:
        found = [table for table in self._tables.values() if table.lead] if self._study else []
        lines = [Content.assemble((f"{table.title}. ", "bold"), literal(table.lead)) for table in found]
        text = Content("\n\n").join([*lines, literal(_NEXT)])
        self.app.push_screen(Page("What the study shows about this host", Static(text)))

    def on_tabs_tab_activated(self, event: Tabs.TabActivated | None = None) -> None:
        if event:
            event.stop()
        if self._study:
            table = self._tables[name := self._names.active or "Slopes"]
            advice = _WHEN_EMPTY.get(name, "Press e to evaluate some datasets.")
            self._table.show(table if table.rows else Table(table.title, table.columns, advice))
            self.on_table_view_moved()

    def _figure_of_row(self, study: Study) -> Figure | None:
        name, row = self._names.active, self._table.current[0] if self._table.current else []
        if name in ("Actual", "Methods"):
            return figures.predicted_against_actual(study)
        if name in ("Slopes", "ANOVA"):
            found = (r for r in study.calibrations if r.groups and [r.run.model] == row[:1])
            return next(map(figures.slope_distribution, found), None)
        evaluated = (r for r in study.evaluations if r.errors and [r.name, r.run.model] == row[:2])
        return next(map(figures.errors_by_slope, evaluated), None)

    def on_table_view_moved(self) -> None:
        self._figure.show(self._figure_of_row(self._study) if self._study else None)

    def on_table_view_opened(self, event: TableView.Opened) -> None:
        table = timings_table(f"Timings: {event.row[0]}, {event.row[1]}", event.source)
        self.app.push_screen(Page(table.title, TableView(table)))

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "latest" or self.core.opened is not None

    def action_turn(self, step: int) -> None:
        self._names.action_next_tab() if step > 0 else self._names.action_previous_tab()

    def action_latest(self) -> None:
        self.core.opened = None
        self.enter()
        self.app.poll()

    def action_anova(self) -> None:
        if found := [result for result in (self._study.calibrations if self._study else []) if result.groups]:
            self.app.push_screen(AnovaExplorer(found))
        else:
            self.app.tell(_WHEN_EMPTY["ANOVA"])


TAB = ResultsTab
