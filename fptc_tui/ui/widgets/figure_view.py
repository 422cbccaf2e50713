"""A report's figure on screen."""

from rich.text import Text
from textual.app import ComposeResult, RenderResult
from textual.containers import Vertical
from textual.widgets import Static
from textual_plotext import PlotextPlot

from fptc_tui.report.figure import Figure
from fptc_tui.report.terminal_plot import draw, legend
from fptc_tui.ui.widgets.dialogs import literal

_SMALLEST = 20, 6  # columns and lines; plotext fails on less


class _Plot(PlotextPlot):
    figure: Figure | None = None

    def render(self) -> RenderResult:
        width, height = self.size
        if self.figure is None or width < _SMALLEST[0] or height < _SMALLEST[1]:
            return ""
        draw(self.plt, self.figure, width, height)
        return super().render()


class FigureView(Vertical):
    def __init__(self) -> None:
        super().__init__()
        self._legend, self._plot = Static(classes="legend"), _Plot()

    def compose(self) -> ComposeResult:
        yield self._legend
        yield self._plot

    @property
    def figure(self) -> Figure | None:
        return self._plot.figure

    def show(self, figure: Figure | None) -> None:
        self.set_class(figure is None, "blank")
        if figure != self.figure:
            self._plot.figure = figure
            self.border_title = literal(figure.title if figure else "")
            self._legend.update(Text.from_ansi(legend(figure)) if figure else "")
            self._plot.refresh()
