"""The tabs, the keys that work everywhere, and the once-a-second look at the runner."""

import threading
from collections.abc import Iterable
from importlib import import_module
from typing import Any

from textual import work
from textual.app import ComposeResult, SystemCommand
from textual.binding import Binding
from textual.css.query import NoMatches
from textual.screen import Screen
from textual.widgets import Footer, Static, TabbedContent, TabPane

from fptc_store import Store
from fptc_tui.slurm.tools import is_installed
from fptc_tui.study import control, requests
from fptc_tui.study.run_state import Status
from fptc_tui.text import plain
from fptc_tui.ui.core import EXPECTED
from fptc_tui.ui.shell import Shell
from fptc_tui.ui.tabs.base import TabBody
from fptc_tui.ui.widgets.dialogs import Ask, Page

TABS = "home", "predict", "jobs", "history", "study", "host"
STUDY_VIEWS = {"run": "Progress", "results": "Tables", "figures": "Figures", "runs": "Past runs"}
# In the order of their number keys.
_TITLES = {name: name.capitalize() for name in TABS} | STUDY_VIEWS
_KEYS = {name: str(number) for number, name in enumerate(_TITLES)}
_QUICK_START_RUNS = 3
_COMMANDS = (
    ("Time my training", "From a data file or a script", "first_question"),
    ("Quick start", "Calibrate, then evaluate on the bundled datasets", "quick_start"),
    ("Calibrate", "Measure this host's slopes", "calibrate"),
    ("Evaluate", "Time real fits on your datasets", "evaluate"),
    ("Pause or resume", "Stop the run and keep its results, or carry on", "toggle_run"),
    ("Export", "Write the answers, or from Study its tables, as Markdown", "export"),
    ("Export as", "Choose the format, the place and the figures", "export(True)"),
    ("Help", "What the tabs and keys do", "help"),
    *(
        (f"Go to {'Study: ' * (name in STUDY_VIEWS)}{title}", f"Key {_KEYS[name]}", f"open('{name}')")
        for name, title in _TITLES.items()
    ),
)


def _pane(name: str) -> TabPane:
    return TabPane(f"{_KEYS[name]} {_TITLES[name]}", id=name)


class FptcApp(Shell):
    TITLE = "fptc-tui"
    CSS_PATH = "app.tcss"
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (130, "-wide")]
    VERTICAL_BREAKPOINTS = [(0, "-short"), (36, "-tall")]
    BINDINGS = [
        *(Binding(key, f"open('{name}')", name, show=False) for name, key in _KEYS.items()),
        Binding("c", "calibrate", "Calibrate", show=False),
        Binding("e", "evaluate", "Evaluate", show=False),
        Binding("p", "toggle_run", "Pause or resume", show=False),
        Binding("x", "export", "Export", show=False),
        Binding("X", "export(True)", "Export as", show=False),
        Binding("t", "toggle_dark", "Light or dark", show=False),
        Binding("colon", "command_palette", "Commands", show=False),
        Binding("question_mark", "help", "Help"),
        Binding("q", "quit", "Quit"),
        Binding("ctrl+c", "quit", "Quit", show=False),
    ]

    def __init__(self, store: Store) -> None:
        super().__init__(store)
        self.animation_level = "none"  # every frame would cross the connection
        self.status: Status = self.core.run_state.status()
        self._results_awaited = False

    def compose(self) -> ComposeResult:
        first = "home" if self.status.state == "idle" else "study"
        self._tabs, self._activity = TabbedContent(initial=first), Static(id="activity")
        self._study_views = TabbedContent(id="study-views")
        # Focus that arrives late would bring back a tab that the user has left.
        for each in (self._tabs, self._study_views):
            each.disable_messages(TabPane.Focused)
        with self._tabs:
            for name in TABS:
                with _pane(name):
                    if name == "study":
                        with self._study_views:
                            yield from map(_pane, STUDY_VIEWS)
        yield self._activity
        yield Footer(show_command_palette=False)

    def on_mount(self) -> None:
        self.set_interval(1, self.poll)
        if is_installed():  # as a daemon, so that a silent Slurm cannot keep us from quitting
            threading.Thread(target=self.core.find_partitions, daemon=True).start()
        if self.status.state == "paused":
            self.offer_to_resume()

    async def on_tabbed_content_tab_activated(self) -> None:
        if (pane := self._shown_pane()) and not pane.children:
            await pane.mount(import_module(f"fptc_tui.ui.tabs.{pane.id}").TAB(self.core))
        if tab := self._shown_tab():
            tab.enter()
        self.poll()

    def _shown_pane(self) -> TabPane | None:
        """Return the shown pane, or None while the tabs are being built or taken down."""
        try:
            return (self._study_views if self._tabs.active == "study" else self._tabs).active_pane
        except NoMatches:
            return None

    def _shown_tab(self) -> TabBody | None:
        pane = self._shown_pane()
        return next((tab for tab in pane.query(TabBody) if tab.is_mounted), None) if pane else None

    def _shows(self, name: str) -> bool:
        return bool((pane := self._shown_pane()) and name in (pane.id, self._tabs.active))

    def poll(self) -> None:
        before = self.status.state
        try:
            self.status = self.core.run_state.status()
        except EXPECTED as error:
            activity = plain(str(error))
        else:
            pane = self.status.current
            activity = (
                ""
                if self.status.state == "idle"
                else f"study {self.status.state} {pane.done / max(pane.total, 1):.0%}"
            )
        if activity != self._activity.content:
            self._activity.update(activity)
        if tab := self._shown_tab():
            tab.poll(self.status)
        if (before, self.status.state) == ("running", "idle") and self._results_awaited:
            self._results_awaited = False
            if self._shows("run"):
                self.core.summary_due = True
                self.action_open("results")

    def get_system_commands(self, screen: Screen[Any]) -> Iterable[SystemCommand]:
        if len(self.screen_stack) <= 2:  # the palette is open, and no dialog is under it
            for title, about, action in _COMMANDS:
                yield SystemCommand(
                    title, about, lambda action=action: self.call_later(self.run_action, action)
                )
        yield from (c for c in super().get_system_commands(screen) if c.title in ("Theme", "Quit"))

    def action_open(self, name: str) -> None:
        self._tabs.screen.set_focus(None)  # or a hidden tab would get the next keys
        if self._shows(name) and (tab := self._shown_tab()):
            tab.enter()
        if name in STUDY_VIEWS:
            self._study_views.active = name
        self._tabs.active = "study" if name in STUDY_VIEWS else name

    def action_help(self) -> None:
        from fptc_tui.ui.help import help_text

        self.push_screen(Page("Help", Static(help_text())))

    def _started(self, tab: str | None) -> None:
        if tab:
            self.action_open(tab)
            self.poll()

    def action_first_question(self) -> None:
        from fptc_tui.ui.forms.first_question import FirstQuestionForm

        self.push_screen(FirstQuestionForm(self.core), self.predict)

    def action_calibrate(self) -> None:
        from fptc_tui.ui.forms.calibrate import CalibrateForm

        self.push_screen(CalibrateForm(self.core), self._started)

    def action_evaluate(self) -> None:
        from fptc_tui.ui.forms.evaluate import EvaluateForm

        self.push_screen(EvaluateForm(self.core), self._started)

    @work
    async def action_quick_start(self) -> None:
        def submit() -> None:
            control.submit(self.core.run_state, requests.calibration("quick"))
            control.submit(self.core.run_state, requests.evaluation(runs=_QUICK_START_RUNS))

        self.action_open("run")
        self._results_awaited = await self.attempt(submit) or self._results_awaited

    @work
    async def action_toggle_run(self) -> None:
        await self.attempt(
            control.pause if self.core.run_state.is_running() else control.resume, self.core.run_state
        )

    @work
    async def action_export(self, choose: bool = False) -> None:
        from fptc_tui.ui.forms.export import export_report

        tab, of_answers = self._shown_tab(), not (self._shows("study") or self._shows("host"))
        await export_report(self, choose, of_answers, tab.ticket() if tab else None)

    @work
    async def offer_to_resume(self) -> None:
        pane = self.status.current
        text = f"The {pane.title} stopped at {pane.done:,} of {pane.total:,} fits. Nothing was lost."
        choices = {"r": "Resume", "l": "Later", "f": "Forget it"}
        answer = await self.push_screen_wait(Ask("Unfinished work", text, choices))
        if answer in ("r", "f"):
            await self.attempt(control.resume if answer == "r" else control.cancel, self.core.run_state)

    async def action_quit(self) -> None:
        self._quit()

    @work(exclusive=True, group="quit")
    async def _quit(self) -> None:
        self.poll()
        if self.status.state != "running":
            self.exit()
            return
        choices = {"k": "Keep it going", "p": "Pause it"}
        answer = await self.push_screen_wait(
            Ask("Quit", f"The {self.status.current.title} is running.", choices)
        )
        if answer == "k":
            self.exit("The run goes on. Open fptc-tui again to watch it, or stop it with `fptc-tui pause`.")
        elif answer == "p" and await self.attempt(control.pause, self.core.run_state):
            self.exit("Paused. Open fptc-tui again to carry on.")
