"""One of a few words, all in sight on one line."""

from collections.abc import Sequence

from textual import events
from textual.binding import Binding
from textual.content import Content
from textual.message import Message
from textual.widget import Widget


class Choice(Widget, can_focus=True):
    BINDINGS = [
        Binding("right,space", "step(1)", "Change", key_display="←→"),
        Binding("left", "step(-1)", show=False),
    ]

    class Changed(Message):
        pass

    def __init__(self, words: Sequence[str], value: str, id: str) -> None:
        super().__init__(id=id)
        self._words = list(words)
        self.value = value if value in words else words[0]

    def _labels(self) -> list[str]:
        return [f"{'●' if word == self.value else '○'} {word}  " for word in self._words]

    def render(self) -> Content:
        styles = ("bold" if word == self.value else "$text-muted" for word in self._words)
        return Content.assemble(*zip(self._labels(), styles, strict=True))

    def action_step(self, step: int) -> None:
        self.value = self._words[(self._words.index(self.value) + step) % len(self._words)]
        self.refresh()
        self.post_message(self.Changed())

    def on_click(self, event: events.Click) -> None:
        columns = [i for i, label in enumerate(self._labels()) for _ in label]
        if event.x < len(columns):
            self.action_step(columns[event.x] - self._words.index(self.value))
