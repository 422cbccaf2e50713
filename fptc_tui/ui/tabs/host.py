"""This host, its load, and the other hosts in the store."""

import asyncio

from textual import work
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Container, VerticalScroll
from textual.widgets import Static

from fptc_store import Host
from fptc_tui.measure import limits
from fptc_tui.measure.host import differences, previous_host, this_host
from fptc_tui.report import exchange
from fptc_tui.report.hosts import comparison, hosts_table
from fptc_tui.report.table import Table
from fptc_tui.study.run_state import Status
from fptc_tui.ui.core import EXPECTED
from fptc_tui.ui.forms.export import HostFileForm, ImportForm, may_write
from fptc_tui.ui.tabs.base import TabBody
from fptc_tui.ui.widgets.dialogs import Page, literal
from fptc_tui.ui.widgets.table_view import TableView


def _about(before: Host | None) -> list[str]:
    here = this_host()
    lines = [f"{part:<14} {value}" for part, value in here.parts.items()]
    if before is None:
        return lines
    return [f"Changed since {before.fingerprint}: {'; '.join(differences(before, here))}", *lines]


class HostTab(TabBody):
    BINDINGS = [
        Binding("b", "base", "Compare from"),
        Binding("i", "import", "Import"),
        Binding("s", "save", "Save"),
    ]
    _base: Host | None = None

    def body(self) -> ComposeResult:
        self._load, self._parts, self._table = Static(id="load"), Static(id="parts"), TableView()
        self._box = VerticalScroll(self._load, self._parts, can_focus=False)
        yield Container(self._box, self._table)

    def version(self) -> object:
        return super().version(), self._base, self.core.store.journal.revision()

    def load(self) -> tuple[list[str], Table]:
        table, base = hosts_table(self.core.store), self._base or this_host()
        table.note = f"Enter compares a host's slopes with those of {base.label} ({base.fingerprint})."
        return _about(previous_host(self.core.store)), table

    def fill(self, loaded: tuple[list[str], Table]) -> None:
        here = this_host()
        self._box.border_title = literal(f"{here.label}, fingerprint {here.fingerprint}")
        self._parts.update(literal(*loaded[0]))
        self._table.show(loaded[1])
        self.set_notice()

    def poll(self, status: Status) -> None:
        busy = limits.busy_warning(own_load=status.state == "running")
        text = literal(busy or f"Load {limits.load():.1f}: quiet enough for good timings.")
        if text != self._load.content:
            self._load.update(text)
            self._load.set_class(bool(busy), "failed")
        super().poll(status)

    def action_base(self) -> None:
        if self._table.current:
            self._base = self._table.current[1]
            self.enter()
            self.app.poll()

    @work
    async def on_table_view_opened(self, event: TableView.Opened) -> None:
        base = self._base or this_host()
        if base.fingerprint == event.source.fingerprint:
            self.app.tell("Choose another host to compare with this one. Press i to import one.")
            return
        try:
            table = await asyncio.to_thread(comparison, self.core.store, base, event.source)
        except EXPECTED as error:
            self.app.tell(str(error), failed=True)
        else:
            self.app.push_screen(Page(table.title, TableView(table)))

    @work
    async def action_import(self) -> None:
        if said := await self.app.push_screen_wait(ImportForm(self.core)):
            self.app.tell(said)
            self.enter()
            self.app.poll()

    @work
    async def action_save(self) -> None:
        host = self._table.current[1] if self._table.current else this_host()
        while path := await self.app.push_screen_wait(HostFileForm(self.core)):
            allowed = await may_write(self.app, path)
            if allowed and await self.app.attempt(exchange.export_host, self.core.store, host, path):
                self.app.tell(f"Wrote the results of {host.label} to {path}")
            if allowed is not False:
                return


TAB = HostTab
