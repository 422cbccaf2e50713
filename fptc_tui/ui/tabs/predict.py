"""The answer to the latest question, and how it changes as the data grows."""

import shlex

from textual import work
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import VerticalScroll
from textual.content import Content
from textual.widgets import Static

from fptc_tui.report.answers import answer_lines, growth_figure
from fptc_tui.ui.core import EXPECTED
from fptc_tui.ui.forms.predict import PredictForm
from fptc_tui.ui.forms.script import ScriptForm
from fptc_tui.ui.tabs.base import TabBody
from fptc_tui.ui.widgets.dialogs import literal
from fptc_tui.ui.widgets.figure_view import FigureView

_INVITATION = (
    "Press n to ask how long a fit will take, or r for a whole script.",
    "",
    "With your data, a probe spends about 5% of the fit to find out.",
    "From a shape alone the answer is instant, and much less sure.",
)


def _is_script(words: list[str]) -> bool:
    return words[0].startswith("--script=")


def _command_line(words: list[str]) -> str:
    needed = words
    if not _is_script(words):
        needed = [word for word in words if word != "--method=auto" and (word != "--" or words[-1][0] == "-")]
    return shlex.join(["fptc-tui", "predict", *needed])


class PredictTab(TabBody):
    BINDINGS = [
        Binding("n,enter", "ask", "New question"),
        Binding("r", "ask(True)", "Script"),
        Binding("escape", "stop", "Stop"),
    ]
    _asking = False

    def body(self) -> ComposeResult:
        self._answer, self._figure = Static(id="answer"), FigureView()
        yield VerticalScroll(self._answer)
        yield self._figure

    def on_mount(self) -> None:
        self.set_notice(*_INVITATION)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "stop" or self._asking

    def action_ask(self, script: bool = False) -> None:
        def asked(words: list[str] | None) -> None:
            if words:
                self._predict(words)

        self.app.push_screen((ScriptForm if script else PredictForm)(self.core), asked)

    def action_stop(self) -> None:
        self.workers.cancel_group(self, "predict")
        self.set_notice(*_INVITATION)

    @work(exclusive=True, group="predict")
    async def _predict(self, words: list[str]) -> None:
        self.set_notice("Predicting… Escape stops it.", "", _command_line(words))
        self._asking = True
        self.refresh_bindings()
        try:
            answer = await self.core.json("predict", *words)
        except EXPECTED as error:
            self.set_notice(
                str(error), "", f"Press {'r' if _is_script(words) else 'n'} to change the question."
            )
            return
        finally:
            self._asking = False
            self.refresh_bindings()
        headline, *rest = answer_lines(answer)
        lines = [
            literal(headline).stylize("bold"),
            literal(*rest),
            *(literal(f"Warning: {warning}").stylize("$text-warning") for warning in answer["warnings"]),
            literal(_command_line(words)).stylize("$text-muted"),
        ]
        self._answer.update(Content("\n").join(lines))
        self._figure.display = bool(answer["curve"])
        self.set_class(not answer["curve"], "no-figure")
        if answer["curve"]:
            self._figure.show(growth_figure(answer))
        self.set_notice()


TAB = PredictTab
