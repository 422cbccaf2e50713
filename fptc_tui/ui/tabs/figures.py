"""The study's figures, one at a time."""

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Container
from textual.widgets import OptionList

from fptc_tui.report.figure import Figure
from fptc_tui.report.figures import study_figures
from fptc_tui.ui.tabs.base import TabBody
from fptc_tui.ui.widgets.dialogs import literal
from fptc_tui.ui.widgets.figure_view import FigureView

NO_FIGURES = "Figures appear with the first slopes. Press c to calibrate."


class Titles(OptionList):
    BINDINGS = [
        Binding("down,right,right_square_bracket", "cursor_down", "Figure", key_display="↑↓"),
        Binding("up,left,left_square_bracket", "cursor_up", show=False),
    ]


class FiguresTab(TabBody):
    BINDINGS = [Binding("X", "app.export(True)", "Save as images")]
    _figures: list[Figure] = []

    def body(self) -> ComposeResult:
        self._titles, self._view = Titles(compact=True), FigureView()
        yield Container(self._titles, self._view)

    def load(self) -> list[Figure]:
        return study_figures(self.core.study(self.core.opened))

    def fill(self, loaded: list[Figure]) -> None:
        before, titles = [figure.title for figure in self._figures], [figure.title for figure in loaded]
        shown = self._view.figure.title if self._view.figure else ""
        self._figures = loaded
        self.set_notice(*([] if loaded else [NO_FIGURES]))
        if titles != before:
            self._titles.set_options(literal(f"{i:>2} {title}") for i, title in enumerate(titles, 1))
            self._titles.highlighted = titles.index(shown) if shown in titles else 0
        self.on_option_list_option_highlighted()

    def on_option_list_option_highlighted(self) -> None:
        index = self._titles.highlighted
        self._view.show(None if index is None else self._figures[index])
        self._view.border_subtitle = f"{(index or 0) + 1} of {len(self._figures)}"


TAB = FiguresTab
