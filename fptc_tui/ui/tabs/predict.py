"""The workbench: the kept answers side by side, and the chosen one under other conditions."""

import os
import shlex
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from textual import events, on, work
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Container
from textual.widgets import Input

from fptc_store.answers import KeptAnswer
from fptc_tui.masking import MASK, mask_words
from fptc_tui.measure.host import this_host
from fptc_tui.predict.core.basis import Change
from fptc_tui.predict.outcomes import real_seconds
from fptc_tui.report.answers import Document, answer_lines, growth_figure
from fptc_tui.report.predictions import bars_table, kept_answers, record_line, title_of
from fptc_tui.report.ticket import Ticket
from fptc_tui.report.what_if import WhatIf
from fptc_tui.ui.core import EXPECTED
from fptc_tui.ui.forms.predict import PredictForm
from fptc_tui.ui.forms.script import ScriptForm
from fptc_tui.ui.forms.secrets import SecretsForm
from fptc_tui.ui.forms.submit import SubmitForm
from fptc_tui.ui.tabs.base import TabBody
from fptc_tui.ui.widgets.answer_view import AnswerView
from fptc_tui.ui.widgets.dialogs import CopyPage, Page
from fptc_tui.ui.widgets.figure_view import FigureView
from fptc_tui.ui.widgets.options_page import OptionsPage
from fptc_tui.ui.widgets.table_view import TableView
from fptc_tui.ui.widgets.what_if import WhatIfLine

_INVITATION = (
    "Press n to ask how long a fit will take, or r for a whole script.",
    "",
    "With your data, a probe spends about 5% of the fit to find out.",
    "From a shape alone the answer is instant, and much less sure.",
)
_ON_AN_ANSWER = "what_if", "plan", "tree", "sbatch", "submit", "watch", "graph", "delete"
_CARRIED_OPTIONS = b"--trust", b"--allow-loading", b"--allow-network"
_BAR_SHARE = 0.27  # of the width


class PredictTab(TabBody):
    BINDINGS = [
        Binding("n", "ask", "New"),
        Binding("r", "ask(True)", "Script", show=False),
        Binding("i", "what_if", "What if"),
        Binding("l", "plan", "Options"),
        Binding("f", "tree", "Tree"),
        Binding("b", "sbatch", "sbatch"),
        Binding("u", "submit", "Submit"),
        Binding("w", "watch", "Watch"),
        Binding("g", "graph", "Graph"),
        Binding("x", "app.export", "Export"),
        Binding("d,delete", "delete", "Delete", show=False),
        Binding("escape", "back", "Back"),
    ]
    _waiting: tuple[str, ...] = ()  # said in place of the answers

    def body(self) -> ComposeResult:
        self._answers: list[KeptAnswer] = []
        self._real: dict[str, float] = {}
        self._record = ""
        self._chosen: KeptAnswer | None = None
        self._list, self._what_if = TableView(quiet=True), WhatIfLine()
        self._detail, self._figure = AnswerView(), FigureView()
        yield from (self._list, self._what_if)
        yield Container(self._detail, self._figure)

    def version(self) -> object:
        store = self.core.store
        return store.answers.revision(), store.journal.revision(), store.registry.revision()[1:]

    def load(self) -> tuple[list[KeptAnswer], dict[str, float], str]:
        answers = kept_answers(store := self.core.store)
        return answers, real_seconds(store, answers), record_line(store, this_host())

    def fill(self, loaded: tuple[list[KeptAnswer], dict[str, float], str]) -> None:
        known = {answer.id for answer in self._answers}
        self._answers, self._real, self._record = loaded
        self._show_notice()
        if not self._answers:
            self._chosen = None
            return
        self._show_list(None)
        kept = self._chosen.id if self._chosen and self._answers[0].id in known else self._answers[0].id
        kept, self.core.wanted_id = self.core.wanted_id or kept, None
        self._list.move_to(lambda answer: answer.id == kept)
        self._chosen = self._chosen if self._chosen and self._chosen.id == kept else None
        self.on_table_view_moved()

    def _show_notice(self) -> None:
        self.set_notice(*self._waiting or (_INVITATION if not self._answers else ()))
        self.refresh_bindings()

    def _show_list(self, changed: Document | None) -> None:
        rows = [
            (each, changed if changed and each == self._chosen else each.document) for each in self._answers
        ]
        self._list.show(bars_table(rows, self._real, max(int(_BAR_SHARE * self.app.size.width), 16)))

    def on_table_view_moved(self) -> None:
        if self._list.current and self._answers:
            if (answer := self._list.current[1]) != self._chosen:
                self._chosen = answer
                self._what_if.offer(answer)
                self.refresh_bindings()
            self._reprice()

    def _asked(self) -> WhatIf:
        assert self._chosen
        return self._what_if.applied_to(self._chosen)

    def _ticket(self) -> Ticket:
        asked = self._asked()
        real = self._real.get(asked.answer.id) if asked.change == Change() else None
        return Ticket(asked.answer, asked.document(), asked.command(), real)

    def ticket(self) -> Ticket | None:
        with suppress(*EXPECTED):
            return self._ticket() if self._chosen and not self._waiting else None
        return None

    @on(Input.Changed)
    def _reprice(self) -> None:
        if not self._chosen:
            return
        try:
            ticket = self._ticket()
        except EXPECTED as error:
            self._detail.show_error(str(error))
            return
        told = ticket.told
        has_figure = told["curve"] and told["complete"]
        self._show_list(told)
        self._detail.show(ticket, self._record)
        self._figure.show(growth_figure(told) if has_figure else None)
        self.set_class(not has_figure, "no-figure")

    def on_resize(self, _: events.Resize) -> None:
        self._reprice()

    def on_input_submitted(self) -> None:
        self._list.grid.focus()

    def on_table_view_opened(self) -> None:
        try:
            assert self._chosen
            self.app.push_screen(Page(title_of(self._chosen), AnswerView(self._ticket(), self._record)))
        except EXPECTED as error:
            self.app.tell(str(error), failed=True)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "back":
            return bool(self._waiting) or (
                self.is_mounted and (self._what_if.has_focus_within or self._detail.has_focus_within)
            )
        if action not in _ON_AN_ANSWER:
            return True
        if self._waiting or not (self.is_mounted and self._chosen):
            return False
        script = bool(self._chosen.script)
        only = {
            "tree": bool(self._chosen.document["tree"]) and not self._detail.has_focus_within,
            "watch": script,
            "submit": script and bool(self.core.partitions),
            "graph": not script and self.screen.has_class("-narrow", "-short"),
        }
        return only.get(action, True)

    def action_ask(self, script: bool = False) -> None:
        self.app.push_screen((ScriptForm if script else PredictForm)(self.core), self.app.predict)

    def action_back(self) -> None:
        self.workers.cancel_group(self, "predict")
        self._waiting = ()
        self._show_notice()
        self.take_focus()

    def enter(self) -> None:
        if words := self.core.question:
            self.core.question = None
            self._predict(words)
        if self.core.wanted_id:
            self._shown = None
        super().enter()

    @work(exclusive=True, group="predict")
    async def _predict(self, words: list[str]) -> None:
        needed = [word for word in words if word != "--method=auto"]
        self._waiting = (
            "Predicting… Escape stops it.",
            "",
            shlex.join(["fptc-tui", "predict", *mask_words(needed)]),
        )
        self._show_notice()
        try:
            told = await self.core.json("predict", *needed)
            loaded = self.load()
            if not told["id"]:
                self._waiting = (
                    *answer_lines(told),
                    *told["warnings"],
                    "",
                    "The store could not keep this answer.",
                )
                self._show_notice()
                return
        except EXPECTED as error:
            self._waiting = str(error), "", "Press n for a fit or r for a script, or Escape to go back."
            self._show_notice()
            return
        self._waiting = ()
        self.fill(loaded)

    def action_what_if(self) -> None:
        self._what_if.begin()

    def action_graph(self) -> None:
        self.toggle_class("graph")

    def _show_page(self, heading: str, lines: Callable[[WhatIf], list[str]]) -> None:
        try:
            self.app.push_screen(CopyPage(heading, lines(self._asked())))
        except EXPECTED as error:
            self.app.tell(str(error), failed=True)

    def action_tree(self) -> None:
        self.remove_class("graph")
        self._detail.time_tree.focus(scroll_visible=False)

    def action_plan(self) -> None:
        async def of_script() -> Document:
            return asked.script_advice().document()

        try:
            asked = self._asked()
            deadline, folder = asked.plan_deadline(), asked.answer.folder and os.fsdecode(asked.answer.folder)
        except EXPECTED as error:
            self.app.tell(str(error), failed=True)
            return
        if asked.answer.script:
            self.app.push_screen(OptionsPage(deadline, of_script))
        elif words := asked.plan_words():
            self.app.push_screen(
                OptionsPage(deadline, partial(self.core.json, "plan", *words, folder=folder or None))
            )
        else:
            self._show_page("Plan", WhatIf.plan_lines)

    def action_sbatch(self) -> None:
        self._show_page("For your batch script", WhatIf.sbatch_lines)

    async def _script_command(self) -> tuple[list[str], str | None] | None:
        """Return the last words of `watch` and `submit` and their folder, or None if the user backs out."""
        answer = self._chosen
        assert answer
        own = answer.words[: answer.words.index(b"--")] if b"--" in answer.words else answer.words
        script: list[str] | None = list(map(os.fsdecode, answer.script))
        if script and any(MASK in word for word in script):
            script = await self.app.push_screen_wait(SecretsForm(self.core, script))
        options = [os.fsdecode(word) for word in own if word in _CARRIED_OPTIONS]
        return (
            ([*options, "--", *script], os.fsdecode(answer.folder) if answer.folder else None)
            if script
            else None
        )

    @work
    async def action_submit(self) -> None:
        command = await self._script_command()
        if command is None:
            return
        if await self.app.push_screen_wait(SubmitForm(self.core, *command)):
            self.app.action_open("jobs")

    @work
    async def action_watch(self) -> None:
        assert self._chosen
        text = f"{title_of(self._chosen)} will really run here, in the background, and write its files."
        agreed = await self.app.agrees("Run it?", text, "Not now", "Run it")
        if agreed and (command := await self._script_command()):
            try:
                await self.core.command("watch", "--detach", *command[0], folder=command[1])
            except EXPECTED as error:
                self.app.tell(str(error), failed=True)
            else:
                self.app.action_open("jobs")

    @work
    async def action_delete(self) -> None:
        answer = self._chosen
        assert answer
        if await self.app.agrees("Delete?", title_of(answer), "Keep it", "Delete"):
            await self.app.attempt(self.core.store.answers.remove, answer)


TAB = PredictTab
