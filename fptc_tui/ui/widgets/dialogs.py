"""Modal screens: a question with a key for each answer, and a page to read."""

from typing import TypeVar

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal, Vertical, VerticalScroll
from textual.content import Content
from textual.screen import ModalScreen
from textual.widget import Widget
from textual.widgets import Button, Footer, Static

from fptc_tui.text import plain

Result = TypeVar("Result")


def literal(*lines: str) -> Content:
    """Make text that is never read as markup or as an escape sequence."""
    return Content("\n".join(map(plain, lines)))


class Dialog(ModalScreen[Result | None]):
    """A titled box over the dimmed screen. Escape leaves it with no result."""

    BINDINGS = [Binding("escape", "dismiss", "Back")]

    def __init__(self, heading: str) -> None:
        super().__init__()
        self._heading = heading

    def body(self) -> ComposeResult:
        raise NotImplementedError

    def compose(self) -> ComposeResult:
        with Vertical(classes="box") as box:
            box.border_title = literal(self._heading)
            yield from self.body()
        yield Footer(show_command_palette=False)


class Ask(Dialog[str]):
    """Gives the key of the chosen answer. Enter takes the first, so that must be a safe one."""

    BINDINGS = [
        Binding("right", "app.focus_next", show=False),
        Binding("left", "app.focus_previous", show=False),
    ]

    def __init__(self, heading: str, text: str, choices: dict[str, str]) -> None:
        super().__init__(heading)
        self.text, self._choices = text, choices

    def body(self) -> ComposeResult:
        yield Static(literal(self.text))
        with Horizontal(classes="buttons"):
            for key, label in self._choices.items():
                yield Button(literal(f"{label} ({key})"), name=key, compact=True)

    def on_key(self, event: events.Key) -> None:
        if event.key in self._choices and self.is_active:
            event.stop()
            self.dismiss(event.key)

    def on_button_pressed(self, event: Button.Pressed) -> None:
        self.dismiss(event.button.name)


class Page(Dialog[None]):
    BINDINGS = [Binding("q,question_mark", "dismiss", show=False)]

    def __init__(self, heading: str, content: Widget) -> None:
        super().__init__(heading)
        self._content = content

    def body(self) -> ComposeResult:
        yield VerticalScroll(self._content) if isinstance(self._content, Static) else self._content


class CopyPage(Page):
    BINDINGS = [Binding("c", "copy", "Copy")]

    def __init__(self, heading: str, lines: list[str]) -> None:
        super().__init__(heading, Static(literal(*lines)))
        self._text = "".join(f"{plain(line)}\n" for line in lines)

    def action_copy(self) -> None:
        self.app.copy_to_clipboard(self._text)
        self.notify("Sent to the clipboard, if your terminal allows that.")
