"""The progress of the calibration and of the evaluation."""

import time

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Container, Vertical, VerticalScroll
from textual.content import Content
from textual.widget import Widget
from textual.widgets import Static

from fptc_tui.report.table import Table
from fptc_tui.study.run_state import KINDS, RunProgress, Status
from fptc_tui.text import duration
from fptc_tui.ui.tabs.base import TabBody
from fptc_tui.ui.widgets.dialogs import literal
from fptc_tui.ui.widgets.table_view import TableView

_WELCOME = (
    "The study has not run on this machine.",
    "",
    "s  Quick start: calibrate, then evaluate on scikit-learn's own",
    "   datasets. About 90 seconds, with no download.",
    "c  Calibrate with another preset.",
    "e  Evaluate your own datasets.",
)
_TITLES = {"calibrate": "Calibration", "evaluate": "Evaluation"}
_INVITATIONS = {
    "calibrate": "None yet. Press c to measure this host's slopes.",
    "evaluate": "None yet. Press e to time real fits.",
}


class QuietLine(Widget):
    """One line, repainted only when it changes, and without a new layout."""

    text = Content()

    def show(self, text: Content) -> None:
        if not text.is_same(self.text):
            self.text = text
            self.refresh()

    def render(self) -> Content:
        return self.text


class Pane(Vertical):
    def __init__(self, kind: str) -> None:
        super().__init__(id=kind)
        self.kind, self.border_title = kind, _TITLES[kind]
        self._heading, self._bar, self._counts, self._current = (
            QuietLine(),
            QuietLine(),
            QuietLine(),
            QuietLine(),
        )
        self._log = Static()
        self._lines: list[str] = []

    def compose(self) -> ComposeResult:
        yield from (self._heading, self._bar, self._counts, self._current)
        yield VerticalScroll(self._log)

    def _show_bar(self, progress: RunProgress) -> None:
        width = self.content_size.width if progress.total else 0
        done = width * progress.done // max(progress.total, 1)
        self._bar.show(Content.assemble(("━" * done, "$success"), ("─" * (width - done), "$text-disabled")))

    def show(self, status: Status) -> None:
        progress = status.panes[self.kind]
        active = bool(status.queue) and status.current is progress
        running = active and status.state == "running"
        waiting = [entry for entry in status.queue[1:] if entry.request.kind == self.kind]
        state = status.state if active else "finished" if progress.done >= progress.total else "stopped"
        if progress.title:
            self._heading.show(literal(f"{state.capitalize()}: {progress.title}").stylize("bold"))
        else:
            self._heading.show(literal("Waiting its turn." if waiting else _INVITATIONS[self.kind]))
        counts = f"{progress.done:,} of {progress.total:,} fits" if progress.total else ""
        if active and progress.eta_seconds:
            left = progress.eta_seconds - running * (time.time() - progress.updated)
            counts += f", about {duration(round(max(left, 1)))} left"
        self._counts.show(literal(counts))
        self._current.show(literal(progress.current if running else ("Press p to resume." if active else "")))
        self._show_bar(progress)
        self.set_class(running, "running")
        lines = [
            *progress.log,
            *([f"Error: {progress.error}"] if progress.error else []),
            *(f"{'Paused' if entry.held else 'Queued'}: {entry.request.title()}" for entry in waiting),
        ]
        if lines != self._lines:
            self._lines = lines
            self._log.update(literal(*lines))
            self.query_one(VerticalScroll).scroll_end(animate=False)

    def on_resize(self) -> None:
        self.query_one(VerticalScroll).scroll_end(animate=False)
        self.query_ancestor(RunTab).app.poll()


class RunTab(TabBody):
    BINDINGS = [
        Binding("s", "app.quick_start", "Quick start"),
        Binding("c", "app.calibrate", "Calibrate"),
        Binding("e", "app.evaluate", "Evaluate"),
        Binding("p", "pause", "Pause"),
        Binding("p", "resume", "Resume"),
        Binding("f", "forget", "Forget"),
    ]
    _state = "idle"

    def body(self) -> ComposeResult:
        self._panes = [Pane(kind) for kind in KINDS]
        yield Container(*self._panes, id="panes")
        yield Container(TableView(), TableView(), id="so-far")

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return {"pause": "running", "resume": "paused", "forget": "paused"}.get(
            action, self._state
        ) == self._state

    def action_pause(self) -> None:
        self.app.action_toggle_run()

    action_resume = action_pause

    def action_forget(self) -> None:
        self.app.offer_to_resume()

    def _has_room(self) -> bool:
        return self.screen.has_class("-tall", "-wide")

    def version(self) -> object:
        return self._has_room() and self.core.store.database.revision()

    def load(self) -> list[Table]:
        if not self._shown:
            return []
        from fptc_tui.report import tables

        study = self.core.study(None)
        return [
            Table(t.title, t.columns, "", t.rows, t.sources)
            for t in (tables.slopes(study), tables.actual_and_predicted(study))
        ]

    def fill(self, loaded: list[Table]) -> None:
        for view, table in zip(self.query(TableView), loaded, strict=False):
            view.border_title = table.title
            view.show(table)

    def poll(self, status: Status) -> None:
        is_new = not any(pane.title for pane in status.panes.values())
        if is_new != self.has_class("empty") or (is_new and self._shown is None):
            self.set_notice(*_WELCOME * is_new)
        for pane in self._panes:
            pane.show(status)
        if status.state != self._state:
            self._state = status.state
            self.refresh_bindings()
        super().poll(status)


TAB = RunTab
