"""The Home tab's panels: jobs, what needs attention, and the latest answers."""

from textual.app import ComposeResult
from textual.containers import Vertical, VerticalScroll
from textual.widgets import Static

from fptc_tui.report.jobs import jobs_table
from fptc_tui.report.overview import Overview
from fptc_tui.report.predictions import bars_table
from fptc_tui.ui.widgets.dialogs import literal
from fptc_tui.ui.widgets.table_view import TableView

_BAR_SHARE = 0.22  # of the width


class OverviewView(Vertical):
    def __init__(self, overview: Overview) -> None:
        super().__init__()
        self._overview, self._alert_lines = overview, Static()
        self._jobs, self._answers = TableView(id="jobs-now", quiet=True), TableView(id="latest", quiet=True)
        self._alerts = VerticalScroll(self._alert_lines, id="alerts")
        self._alerts.border_title, self._answers.border_title = "Needs attention", "Latest answers"

    def compose(self) -> ComposeResult:
        yield from (self._jobs, self._alerts, self._answers)

    def on_mount(self) -> None:
        self.show(self._overview)
        self._show_answers()

    def on_resize(self) -> None:
        self._show_answers()

    def show(self, overview: Overview) -> None:
        earlier, self._overview, running = self._overview, overview, len(overview.live)
        self._jobs.border_title = f"Jobs: {running} running or queued" if running else "Jobs: none is running"
        self._jobs.display, self._alerts.display = bool(overview.jobs), bool(overview.alerts)
        self._jobs.show(jobs_table(overview.jobs))
        if overview is earlier or overview.alerts != earlier.alerts:
            self._alert_lines.update(literal(*overview.alerts))
        if overview.records is not earlier.records:
            self._show_answers()

    def _show_answers(self) -> None:
        records, width = self._overview.records, max(int(_BAR_SHARE * self.app.size.width), 16)
        self._answers.display = bool(records.answers)
        rows = [(answer, answer.document) for answer in records.answers]
        self._answers.show(bars_table(rows, records.real, width))
