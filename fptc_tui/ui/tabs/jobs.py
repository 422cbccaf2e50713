"""What runs on this machine or its cluster, from whichever connection it was started."""

import os
import shlex
import time

from textual import work
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import VerticalScroll
from textual.widgets import Input, Static

from fptc_store.jobs import KEPT_JOBS, Job
from fptc_tui.masking import MASK
from fptc_tui.report.jobs import LIVE, MOST_ENDED, NO_JOBS, current_jobs, detail_lines, jobs_table, matching
from fptc_tui.service import pruning, stopping
from fptc_tui.slurm.following import Look
from fptc_tui.ui.core import EXPECTED
from fptc_tui.ui.forms.secrets import SecretsForm
from fptc_tui.ui.tabs.base import TabBody
from fptc_tui.ui.widgets.dialogs import Page, literal
from fptc_tui.ui.widgets.job_log import JobLog
from fptc_tui.ui.widgets.table_view import TableView

_MOST_MATCHES = 50


class JobsTab(TabBody):
    BINDINGS = [
        Binding("slash", "filter", "Filter"),
        Binding("l", "log", "Log"),
        Binding("s", "stop", "Stop"),
        Binding("r", "again", "Run again"),
        Binding("d,delete", "delete", "Delete"),
        Binding("escape", "unfilter", "All jobs"),
    ]
    _running_now, _entered, _wanted = False, 0, ""

    def body(self) -> ComposeResult:
        self._table, self._detail = TableView(quiet=True), Static()
        self._filter = Input(placeholder="A name, an id or a state", compact=True, id="filter")
        self._filter.display = self._filter.cursor_blink = False
        self._look = Look()
        self._details: dict[str, list[str]] = {}
        yield from (self._table, self._filter)
        yield VerticalScroll(self._detail)

    def version(self) -> object:
        # A death changes no file.
        return self.core.jobs_version(), self._entered, self._wanted, self._running_now and time.monotonic()

    def enter(self) -> None:
        self._entered += 1  # a study on a cluster changes none of those files
        super().enter()

    def load(self) -> list[tuple[Job, list[str]]]:
        log_lines, wanted = max(self.app.size.height // 6 - 1, 1), self._wanted
        jobs = current_jobs(self.core.store, KEPT_JOBS if wanted else MOST_ENDED, self._look)
        jobs = matching(jobs, wanted)[:_MOST_MATCHES] if wanted else jobs
        return [(job, detail_lines(job, log_lines)) for job in jobs]

    def fill(self, loaded: list[tuple[Job, list[str]]]) -> None:
        jobs, chosen = [job for job, _ in loaded], self._table.current
        self._details = {job.id: lines for job, lines in loaded}
        self._running_now = any(job.state in LIVE for job in jobs)
        self.set_notice(*([] if jobs or self._filter.display else [NO_JOBS]))
        self._table.show(jobs_table(jobs))
        wanted, self.core.wanted_id = self.core.wanted_id or (chosen and chosen[1].id), None
        if self._table.current and self._table.current[1].id != wanted:
            self._table.move_to(lambda job: job.id == wanted)
        self.on_table_view_moved()

    @property
    def _chosen(self) -> Job | None:
        return self._table.current[1] if self.is_mounted and self._table.current else None

    def on_table_view_moved(self) -> None:
        job = self._chosen
        self._detail.update(literal(*self._details.get(job.id, [])) if job else "No job matches.")
        self.refresh_bindings()

    def on_table_view_opened(self, event: TableView.Opened) -> None:
        self.app.push_screen(Page(event.source.name, Static(literal(*detail_lines(event.source)))))

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        job = self._chosen
        is_live = bool(job and job.state in LIVE)
        allowed = {
            "filter": not self.has_class("empty"),
            "unfilter": self.is_mounted and self._filter.display,
            "log": job and job.log and job.state != "queued",
            "stop": is_live,
            "again": job and job.invocation and not is_live,
            "delete": job and (job.pid or job.allocation) and not is_live,
        }
        return bool(allowed.get(action, True))

    def action_filter(self) -> None:
        self._filter.display = True
        self._filter.focus()

    def action_unfilter(self) -> None:
        self._filter.value, self._filter.display = "", False
        self.on_input_submitted()

    def on_input_changed(self) -> None:
        self._wanted, self._rested = self._filter.value.strip(), 0.0
        self.app.poll()

    def on_input_submitted(self) -> None:
        self._table.grid.focus()

    def action_log(self) -> None:
        if job := self._chosen:

            def latest() -> Job:
                return next((each for each in self._table.table.sources if each.id == job.id), job)

            self.app.push_screen(Page(f"The log of {job.name}", JobLog(latest)))

    @work
    async def action_stop(self) -> None:
        if not (job := self._chosen):
            return
        fate = (
            f"Slurm's job {job.slurm_id} will be cancelled"
            if job.slurm_id
            else "All that it started ends too"
        )
        if await self.app.agrees("Stop it?", f"{job.name} will end. {fate}.", "Leave it", "Stop"):
            await self.app.attempt(stopping.stop, self.core.store, job)

    @work
    async def action_again(self) -> None:
        if not ((job := self._chosen) and job.invocation):
            return
        words: list[str] | None = list(map(os.fsdecode, job.invocation.words))
        text = f"This will really run, and write its files: fptc-tui {shlex.join(words or [])}"
        if not await self.app.agrees("Run it again?", text, "Not now", "Run it"):
            return
        if words and any(MASK in word for word in words):
            words = await self.app.push_screen_wait(SecretsForm(self.core, words))
        if not words:
            return
        (name, *rest), folder = words, os.fsdecode(job.invocation.folder)
        self.app.tell(f"Starting {job.name}…")
        try:
            await self.core.command(name, *["--detach"] * (name == "watch"), *rest, folder=folder)
        except EXPECTED as error:
            self.app.tell(str(error), failed=True)

    @work
    async def action_delete(self) -> None:
        text = "leaves this list, with any log that fptc-tui made for it. Its run stays in History."
        if (job := self._chosen) and await self.app.agrees(
            "Delete?", f"{job.name} {text}", "Keep it", "Delete"
        ):
            await self.app.attempt(pruning.remove, self.core.store, [job])


TAB = JobsTab
