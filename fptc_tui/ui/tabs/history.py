"""Tracked fits against their predictions."""

from textual.app import ComposeResult
from textual.widgets import Static

from fptc_tui.measure.host import this_host
from fptc_tui.report.history import NO_HISTORY, History, history_of, masked_fit
from fptc_tui.ui.tabs.base import TabBody
from fptc_tui.ui.widgets.dialogs import Page, literal
from fptc_tui.ui.widgets.figure_view import FigureView
from fptc_tui.ui.widgets.table_view import TableView

_MOST_ROWS = 500


class HistoryTab(TabBody):
    _history: History | None = None

    def body(self) -> ComposeResult:
        self._table, self._figure = TableView(), FigureView()
        yield from (self._figure, self._table)

    def version(self) -> object:
        return self.core.store.journal.revision()

    def load(self) -> History:
        return history_of(self.core.store, this_host(), most=_MOST_ROWS)

    def fill(self, loaded: History) -> None:
        is_first, self._history = self._history is None, loaded
        self.set_notice(*([] if loaded.fits else [NO_HISTORY]))
        self._table.show(loaded.table())
        if is_first and loaded.drifted:  # the job that the note warns of
            self._table.move_to(lambda fit: fit.id == loaded.drifted[0][-1].fit.id)
        self.on_table_view_moved()

    def on_table_view_moved(self) -> None:
        if self._history and self._table.current:
            self._figure.show(self._history.figure(self._table.current[1].name))

    def on_table_view_opened(self, event: TableView.Opened) -> None:
        fit = event.source
        shape = (
            f"{fit.model} on {fit.rows:,} × {fit.features:,}, {fit.iterations or 'no'} trees or iterations"
        )
        lines = shape, "", *(f"{key} = {value}" for key, value in masked_fit(fit).params.items())
        self.app.push_screen(Page(fit.name, Static(literal(*lines))))


TAB = HistoryTab
