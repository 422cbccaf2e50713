"""Every stored run, to open or to delete."""

from textual import work
from textual.app import ComposeResult
from textual.binding import Binding

from fptc_tui.report.hosts import runs_table
from fptc_tui.report.table import Table
from fptc_tui.study import control
from fptc_tui.ui.core import OpenedRun
from fptc_tui.ui.tabs.base import TabBody
from fptc_tui.ui.widgets.table_view import TableView

NO_RUNS = "No runs yet. Press c to calibrate, or e to evaluate."


class RunsTab(TabBody):
    BINDINGS = [Binding("d,delete", "delete", "Delete")]

    def body(self) -> ComposeResult:
        self._table = TableView()
        yield self._table

    def load(self) -> Table:
        table = runs_table(self.core.store)
        table.note = "Enter opens a run in Tables and Figures."
        return table

    def fill(self, loaded: Table) -> None:
        self.set_notice(*([] if loaded.rows else [NO_RUNS]))
        self._table.show(loaded)

    def on_table_view_opened(self, event: TableView.Opened) -> None:
        host, run = event.source
        self.core.opened = OpenedRun(host, run.id)
        self.app.action_open("results")

    @work
    async def action_delete(self) -> None:
        if not self._table.current:
            return
        (_, started, model, subject, done, *_), (host, run) = self._table.current
        text = f"The run of {model} on {subject}, from {started}, has done {done} fits. This is final."
        if await self.app.agrees("Delete this run?", text, "Keep it", "Delete"):
            if self.core.opened and self.core.opened.run_id == run.id:
                self.core.opened = None
            self.enter()
            await self.app.attempt(control.delete_run, self.core.run_state, host, run)


TAB = RunsTab
