"""The first screen: three things to do."""

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Vertical
from textual.content import Content
from textual.widgets import OptionList, Static

from fptc_tui.ui.tabs.base import TabBody

# A key, a title, what it does, and its action.
_CHOICES = (
    (
        "n",
        "Time my training",
        "From a data file or a script, in seconds. Or try built-in data.",
        "app.first_question",
    ),
    ("j", "Watch my jobs", "The time left of what runs on this machine or its cluster.", "app.open('jobs')"),
    (
        "s",
        "Run the study",
        "Quick start: calibrate, then test the FPTC formula. About 90 s.",
        "app.quick_start",
    ),
)


class HomeTab(TabBody):
    BINDINGS = [Binding(key, action, title) for key, title, _, action in _CHOICES]

    def body(self) -> ComposeResult:
        choices = (
            Content.assemble((f"{key}  {title}\n", "bold"), f"   {about}")
            for key, title, about, _ in _CHOICES
        )
        with Vertical(id="choices"):
            yield Static("How long will this training take on this machine?")
            yield OptionList(*(each for choice in choices for each in (choice, None)))

    def on_mount(self) -> None:
        self.set_notice()

    def version(self) -> object:
        return None

    async def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        await self.app.run_action(_CHOICES[event.option_index][-1])


TAB = HomeTab
