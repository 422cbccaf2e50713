"""The runs of named jobs, and tracked fits, against their usual times."""

from dataclasses import replace

from textual.app import ComposeResult
from textual.binding import Binding
from textual.widgets import Static

from fptc_store.trends import JobRun
from fptc_tui.measure.host import this_host
from fptc_tui.report.history import NO_HISTORY, History, history_of, masked_fit
from fptc_tui.report.job_runs import RunHistory, run_history, run_lines
from fptc_tui.report.table import Amount, Table
from fptc_tui.slurm.following import Look
from fptc_tui.ui.tabs.base import TabBody
from fptc_tui.ui.widgets.dialogs import Page, literal
from fptc_tui.ui.widgets.figure_view import FigureView
from fptc_tui.ui.widgets.table_view import TableView

_MOST_ROWS = 500


def _narrowed(table: Table) -> Table:
    """Leave out the year and the count of rows, so that each row takes one line."""
    kept = [place for place, column in enumerate(table.columns) if column.name != "rows"]
    rows = [
        [Amount(str(row[0])[len("2000-") :], -at), *(row[i] for i in kept[1:])]
        for at, row in enumerate(table.rows)
    ]
    return replace(table, columns=[table.columns[place] for place in kept], rows=rows)


class HistoryTab(TabBody):
    BINDINGS = [
        Binding("f", "switch(False)", "Fits"),
        Binding("r", "switch(True)", "Runs"),
        Binding("g", "graph", "Graph"),
    ]
    _loaded: tuple[RunHistory, History] | None = None
    _shows_runs = False

    def body(self) -> ComposeResult:
        self._table, self._figure, self._look = TableView(), FigureView(), Look()
        self._findings = Static(classes="banner")
        yield from (self._figure, self._findings, self._table)

    def version(self) -> object:
        return self.core.store.journal.revision(), self.core.store.trends.revision()

    def load(self) -> tuple[RunHistory, History]:
        store = self.core.store
        runs = run_history(store, most=_MOST_ROWS, look=self._look)
        return runs, history_of(store, this_host(), most=_MOST_ROWS)

    def fill(self, loaded: tuple[RunHistory, History]) -> None:
        is_first, (runs, fits) = not (self._loaded and self._table.current), loaded
        self._loaded = loaded
        self.set_notice(*([] if runs.shown or fits.fits else [NO_HISTORY]))
        if is_first:
            self._shows_runs = bool(runs.shown) and bool(runs.drifted or not fits.drifted)
        self.action_switch(self._shows_runs)
        drifted = (
            [each.run for each in runs.drifted] if self._shows_runs else [j[-1].fit for j in fits.drifted]
        )
        if is_first and drifted:  # the job that the note warns of
            self._table.move_to(lambda source: source.id == drifted[0].id)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "graph":
            return self.screen.has_class("-short") and not self.has_class("empty")
        if action != "switch":
            return True
        has_both = bool(self._loaded and self._loaded[0].shown and self._loaded[1].fits)
        return has_both and parameters != (self._shows_runs,)

    def action_switch(self, shows_runs: bool) -> None:
        if self._loaded:
            self._shows_runs = shows_runs
            table = self._loaded[not shows_runs].table()
            self._table.show(_narrowed(table) if self.screen.has_class("-narrow") else table)
            self.refresh_bindings()
            self.on_table_view_moved()

    def action_graph(self) -> None:
        self.toggle_class("graph")

    def on_resize(self) -> None:
        self.action_switch(self._shows_runs)

    def on_table_view_moved(self) -> None:
        findings = []
        if self._loaded and self._table.current:
            name = self._table.current[1].name
            self._figure.show(self._loaded[not self._shows_runs].figure(name))
            findings = self._loaded[0].of(name).warnings() if self._shows_runs else []
        self._findings.update(literal(*findings))
        self._findings.display = bool(findings)

    def on_table_view_opened(self, event: TableView.Opened) -> None:
        if isinstance(run := event.source, JobRun) and self._loaded:
            findings = self._loaded[0].of(run.name).warnings()
            self.app.push_screen(Page(run.name, Static(literal(*run_lines(run), "", *findings))))
            return
        fit = event.source
        shape = (
            f"{fit.model} on {fit.rows:,} × {fit.features:,}, {fit.iterations or 'no'} trees or iterations"
        )
        lines = shape, "", *(f"{key} = {value}" for key, value in masked_fit(fit).params.items())
        self.app.push_screen(Page(fit.name, Static(literal(*lines))))


TAB = HistoryTab
