"""One answer: its sentences, the tree of its time, and the command that asks for it."""

from textual.app import ComposeResult
from textual.containers import VerticalScroll
from textual.content import Content
from textual.widgets import Static

from fptc_tui.report.answers import effect_lines, scaling_lines, summary_lines, tree_heading
from fptc_tui.report.ticket import Ticket
from fptc_tui.report.time_tree import time_tree
from fptc_tui.text import duration
from fptc_tui.ui.widgets.dialogs import literal
from fptc_tui.ui.widgets.time_tree import TimeTree


class AnswerView(VerticalScroll):
    def __init__(self, ticket: Ticket | None = None, record: str = "") -> None:
        super().__init__()
        self._above, self.time_tree, self._below = Static(), TimeTree(), Static()
        self._first = ticket, record

    def compose(self) -> ComposeResult:
        yield from (self._above, self.time_tree, self._below)

    def on_mount(self) -> None:
        ticket, record = self._first
        if ticket:
            self.show(ticket, record)

    def show(self, ticket: Ticket, record: str) -> None:
        told = ticket.told
        (headline, *rest), branches = summary_lines(told), time_tree(told, ticket.answer.sources)
        above = [
            literal(headline).stylize("bold"),
            *([literal(f"The real run then took {duration(ticket.real)}.")] if ticket.real else []),
            *(literal(f"Warning: {warning}").stylize("$text-warning") for warning in told["warnings"]),
            literal(*rest),
            *([literal(f"{tree_heading(told)}:")] if branches else []),
        ]
        below = [*scaling_lines(told), *effect_lines(told), *filter(None, [record])]
        self._above.update(Content("\n").join(above))
        self.time_tree.show(branches)
        self._below.update(
            Content("\n").join([*map(literal, below), literal(ticket.command).stylize("$text-muted")])
        )

    def show_error(self, text: str) -> None:
        self._above.update(literal(f"✗ {text}").stylize("$text-error"))
        self.time_tree.show(())
        self._below.update("")
