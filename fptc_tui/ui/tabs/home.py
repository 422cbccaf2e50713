"""The first screen: what runs, what is late and the latest answers; or before any, three things to do."""

import time
from typing import TYPE_CHECKING

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Vertical
from textual.content import Content
from textual.widget import Widget
from textual.widgets import OptionList, Static

from fptc_store.answers import KeptAnswer
from fptc_tui.slurm.following import Look
from fptc_tui.ui.tabs.base import TabBody

if TYPE_CHECKING:
    from fptc_tui.report.overview import Overview
    from fptc_tui.ui.widgets.table_view import TableView

# A key, a title, what it does, and its action.
_CHOICES = (
    (
        "n",
        "Time my training",
        "From a data file or a script, in seconds. Or try built-in data.",
        "app.first_question",
    ),
    ("j", "Watch my jobs", "The time left of what runs on this machine or its cluster.", "app.open('jobs')"),
    (
        "s",
        "Run the study",
        "Quick start: calibrate, then test the FPTC formula. About 90 s.",
        "app.quick_start",
    ),
)


class HomeTab(TabBody):
    BINDINGS = [Binding(key, action, title) for key, title, _, action in _CHOICES]
    _overview: "Overview | None" = None

    def body(self) -> ComposeResult:
        choices = (
            Content.assemble((f"{key}  {title}\n", "bold"), f"   {about}")
            for key, title, about, _ in _CHOICES
        )
        self._entered, self._look = 0, Look()
        with Vertical(id="choices"):
            yield Static("How long will this training take on this machine?")
            yield OptionList(*(each for choice in choices for each in (choice, None)))

    def _has_work(self) -> bool:
        return any((self.core.store.path / kind).exists() for kind in ("answers", "jobs", "submissions"))

    def on_mount(self) -> None:
        if not self._has_work():  # so that a first start need not wait for the reports' imports
            self.set_notice()

    def enter(self) -> None:
        self._entered += 1
        super().enter()

    def version(self) -> object:
        store, has_live_jobs = self.core.store, bool(self._overview and self._overview.live)
        stored = store.answers.revision(), store.trends.revision(), self.core.jobs_version()
        return stored, self._entered, has_live_jobs and time.monotonic()

    def load(self) -> "Overview | None":
        if not self._has_work():
            return None
        from fptc_tui.report.overview import Overview

        return Overview.of(self.core.store, self._look, self._overview)

    def fill(self, loaded: "Overview | None") -> None:
        has_news, was_shown = bool(loaded and loaded.has_news), self.has_class("overview")
        self._overview = loaded
        self.set_class(has_news, "overview")
        if loaded and has_news:
            from fptc_tui.ui.widgets.overview import OverviewView

            if view := next(iter(self.query(OverviewView)), None):
                view.show(loaded)
            else:
                self.call_next(self._add, OverviewView(loaded))
        self.set_notice()
        if has_news != was_shown:
            self.call_after_refresh(self.take_focus)

    async def _add(self, view: Widget) -> None:
        await self.query_one(".body").mount(view)
        self.call_after_refresh(self.take_focus)

    async def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        await self.app.run_action(_CHOICES[event.option_index][-1])

    def on_table_view_opened(self, event: "TableView.Opened") -> None:
        self.core.wanted_id = event.source.id
        self.app.action_open("predict" if isinstance(event.source, KeptAnswer) else "jobs")


TAB = HomeTab
