"""A form: labelled fields, a line that checks them at each key, and a slower look that follows."""

import asyncio
import shlex
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from textual import on, work
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal, VerticalScroll
from textual.suggester import SuggestFromList
from textual.widgets import Button, Input, Label, Static

from fptc_tui.errors import InputError
from fptc_tui.text import parse_counts
from fptc_tui.ui.core import EXPECTED, Core
from fptc_tui.ui.widgets.choice import Choice
from fptc_tui.ui.widgets.dialogs import Dialog, literal
from fptc_tui.ui.widgets.file_picker import FilePicker

Result = TypeVar("Result")
Value = TypeVar("Value")
_TYPING_PAUSE = 0.5
_HERE = "this machine"
_WIDEST_CHOICES = 58


@dataclass(frozen=True)
class Field:
    key: str
    label: str
    hint: str = ""
    default: str = ""
    choices: Sequence[str] = ()
    suggestions: Sequence[str] = ()
    browse: bool = False
    secret: bool = False


def count(text: str) -> int:
    first, *more = parse_counts(text)
    if more:
        raise InputError(f"{text!r} is not one whole number. Write it with no separator.")
    return first


def words(text: str) -> list[str]:
    try:
        return shlex.split(text)
    except ValueError as error:
        raise InputError(f"{error}.") from error


class Form(Dialog[Result]):
    HEADING = ""
    FIELDS: Sequence[Field] = ()
    PICKS_FOLDERS = False
    OFFERS_PARTITIONS = False
    NEEDS_PARTITION = False
    IS_REMEMBERED = True  # it opens as it was left
    AUTO_FOCUS = "Input, Choice"
    BINDINGS = [
        Binding("enter", "submit", "Go", priority=True),
        # With priority, so that keys which arrive in one burst each reach their own field.
        Binding("down", "step(1)", "Next field", key_display="↓", priority=True),
        Binding("up", "step(-1)", show=False, priority=True),
        Binding("tab", "app.focus_next", "Field or button", priority=True),
        Binding("shift+tab", "app.focus_previous", show=False, priority=True),
    ]

    def __init__(self, core: Core) -> None:
        super().__init__(self.HEADING)
        self.core = core
        self._verdict, self._details = Static(id="verdict"), Static(id="details")
        self._submitting = False
        self._touched, self._opened_with = False, dict[str, str]()
        self.fields = list(self.FIELDS)
        if self.OFFERS_PARTITIONS and (names := core.partitions):
            places = tuple(names) if self.NEEDS_PARTITION else (_HERE, *names)
            listed = Field("partition", "Partition", choices=places)
            typed = Field("partition", "Partition", f"one of: {', '.join(places)}", suggestions=names)
            fits = sum(len(name) + 4 for name in places) <= _WIDEST_CHOICES
            self.fields.insert(0 if self.NEEDS_PARTITION else len(self.fields), listed if fits else typed)

    def partition_words(self) -> list[str]:
        chosen = self.text("partition") if any(field.key == "partition" for field in self.fields) else ""
        return [f"--partition={chosen}"] if chosen not in ("", _HERE) else []

    def check(self) -> str:
        """Say what will be done, or raise InputError for a field that is wrong."""
        raise NotImplementedError

    async def examine(self) -> list[str]:
        """Say what takes too long to find at each key."""
        return []

    async def submit(self) -> Result:
        raise NotImplementedError

    def text(self, key: str) -> str:
        field = self.query_one(f"#{key}")
        assert isinstance(field, Input | Choice)
        return field.value.strip()

    def value(self, key: str, parse: Callable[[str], Value]) -> Value | None:
        try:
            return parse(self.text(key)) if self.text(key) else None
        except InputError as error:
            label = next(field.label for field in self.fields if field.key == key)
            raise InputError(f"{label}: {error}") from error

    def body(self) -> ComposeResult:
        typed = self.core.typed.get(self.HEADING, {})
        for field in self.fields:
            value = typed.get(field.key, field.default)
            with Horizontal(classes="field"):
                yield Label(field.label)
                if field.choices:
                    yield Choice(field.choices, value, field.key)
                    continue
                suggester = SuggestFromList(field.suggestions, case_sensitive=False)
                entry = Input(
                    value, field.hint, suggester=suggester, id=field.key, compact=True, password=field.secret
                )
                entry.cursor_blink = False
                yield entry
                if field.browse:
                    yield Button("Browse…", name=field.key, compact=True)
        with VerticalScroll(id="findings", can_focus=False):
            yield self._verdict
            yield self._details

    def _say(self, place: Static, *lines: str, failed: bool = False) -> None:
        place.update(literal(*(["✗ " + lines[0]] if failed else lines)))
        place.set_class(failed, "failed")

    def _is_valid(self) -> bool:
        try:
            self._say(self._verdict, self.check())
        except EXPECTED as error:
            self._say(self._verdict, str(error), failed=self._touched)  # until then it is only a hint
            return False
        return True

    def on_mount(self) -> None:
        self._changed()

    @on(Input.Changed)
    @on(Choice.Changed)
    def _changed(self) -> None:
        typed = {field.key: self.text(field.key) for field in self.fields}
        if self.IS_REMEMBERED:
            self.core.typed[self.HEADING] = typed
        self._opened_with = self._opened_with or typed
        self._touched |= typed != self._opened_with
        self.workers.cancel_group(self, "examine")
        self._say(self._details)
        if self._is_valid():
            self._examine()

    @work(group="examine")
    async def _examine(self) -> None:
        await asyncio.sleep(_TYPING_PAUSE)
        try:
            self._say(self._details, *await self.examine())
        except EXPECTED as error:
            self._say(self._details, str(error), failed=True)

    def show_waiting(self, text: str) -> None:
        self._say(self._details, text)

    def on_button_pressed(self, event: Button.Pressed) -> None:
        entry = self.query_one(f"#{event.button.name}", Input)

        def chosen(path: Path | None) -> None:
            if path:
                entry.value = str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)
            entry.focus()

        self.app.push_screen(FilePicker(entry.value, self.PICKS_FOLDERS), chosen)

    def action_step(self, step: int) -> None:
        (self.focus_next if step > 0 else self.focus_previous)("Input, Choice")

    def action_submit(self) -> None:
        self._touched |= not isinstance(self.focused, Button)
        if isinstance(self.focused, Button):
            self.focused.press()
        elif not self._submitting and self._is_valid():
            self._submitting = True
            self._submit()

    @work
    async def _submit(self) -> None:
        self.workers.cancel_group(self, "examine")
        try:
            result = await self.submit()
        except EXPECTED as error:
            self._say(self._details, str(error), failed=True)
            self._submitting = False
        else:
            self.dismiss(result)
