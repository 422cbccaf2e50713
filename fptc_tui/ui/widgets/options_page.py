"""The ways to meet a deadline, side by side. Enter gives the change of the chosen one."""

from collections.abc import Awaitable, Callable

from textual import work
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import VerticalScroll
from textual.widgets import Static

from fptc_tui.report.answers import Document
from fptc_tui.report.options import finding, option_lines, options_table
from fptc_tui.text import duration
from fptc_tui.ui.core import EXPECTED
from fptc_tui.ui.widgets.dialogs import CopyPage, Dialog, literal
from fptc_tui.ui.widgets.table_view import TableView

_WAITING = (
    "Timing and scoring each option, which takes 9 s or about 15% of the fit's own time. Escape stops it."
)


class OptionsPage(Dialog[None]):
    BINDINGS = [Binding("enter", "choose", "Choose", priority=True)]

    def __init__(self, deadline: float, ask: Callable[[], Awaitable[Document]]) -> None:
        """`ask` gives the `options` and the `notes` of a plan."""
        super().__init__(f"Ways to end within {duration(deadline)}")
        self._deadline, self._ask = deadline, ask
        self._table, self._text = TableView(), Static(_WAITING)
        self._table.display = False

    def body(self) -> ComposeResult:
        yield self._table
        yield VerticalScroll(self._text)

    @work
    async def on_mount(self) -> None:
        try:
            plan = await self._ask()
        except EXPECTED as error:
            self._text.update(literal(f"✗ {error}").stylize("$text-error"))
            return
        options = plan["options"]
        self._text.update(literal(*filter(None, ["", options and finding(options), *plan["notes"]])))
        if options:
            self._table.display = True
            self._table.show(options_table(options, self._deadline))
            self._table.grid.focus()
            self.refresh_bindings()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "choose" or self._table.current is not None

    def action_choose(self) -> None:
        if self._table.current:
            self.app.push_screen(CopyPage("The change to make", option_lines(self._table.current[1])))

    def on_table_view_opened(self) -> None:
        self.action_choose()
