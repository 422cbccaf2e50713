"""What runs on this machine or its cluster, from whichever connection it was started."""

import time

from textual.app import ComposeResult
from textual.containers import VerticalScroll
from textual.widgets import Static

from fptc_store.jobs import Job
from fptc_tui.report.jobs import LIVE, NO_JOBS, current_jobs, detail_lines, jobs_table
from fptc_tui.slurm.following import Look
from fptc_tui.ui.tabs.base import TabBody
from fptc_tui.ui.widgets.dialogs import Page, literal
from fptc_tui.ui.widgets.table_view import TableView


class JobsTab(TabBody):
    _running_now, _entered = False, 0

    def body(self) -> ComposeResult:
        self._table, self._detail = TableView(), Static()
        self._look = Look()
        self._details: dict[str, list[str]] = {}
        yield self._table
        yield VerticalScroll(self._detail)

    def version(self) -> object:
        # A death changes no file.
        store = self.core.store
        posted = store.registry.revision(), store.slurm_registry.revision(), store.submissions.revision()
        return posted, self._entered, self._running_now and time.monotonic()

    def enter(self) -> None:
        self._entered += 1  # a study on a cluster changes none of those files
        super().enter()

    def load(self) -> list[tuple[Job, list[str]]]:
        log_lines = max(self.app.size.height // 6 - 1, 1)
        return [(job, detail_lines(job, log_lines)) for job in current_jobs(self.core.store, look=self._look)]

    def fill(self, loaded: list[tuple[Job, list[str]]]) -> None:
        jobs, chosen = [job for job, _ in loaded], self._table.current
        self._details = {job.id: lines for job, lines in loaded}
        self._running_now = any(job.state in LIVE for job in jobs)
        self.set_notice(*([] if jobs else [NO_JOBS]))
        self._table.show(jobs_table(jobs))
        if chosen and (self._table.current or chosen)[1].id != chosen[1].id:
            self._table.move_to(lambda job: job.id == chosen[1].id)
        self.on_table_view_moved()

    def on_table_view_moved(self) -> None:
        if self._table.current:
            self._detail.update(literal(*self._details.get(self._table.current[1].id, [])))

    def on_table_view_opened(self, event: TableView.Opened) -> None:
        self.app.push_screen(Page(event.source.name, Static(literal(*detail_lines(event.source)))))


TAB = JobsTab
