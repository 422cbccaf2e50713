"""One line of fields that price an answer again as they are typed in."""

from collections.abc import Callable
from typing import TypeVar

from textual.app import ComposeResult
from textual.containers import Horizontal
from textual.widgets import Input, Label

from fptc_store.answers import KeptAnswer
from fptc_tui.errors import InputError
from fptc_tui.predict.core.basis import Change
from fptc_tui.predict.options import MOST_CORES, MOST_ROWS
from fptc_tui.report.what_if import WhatIf, basis_of
from fptc_tui.text import duration, parse_count, parse_duration, parse_scale

Value = TypeVar("Value")
_LABELS = {"rows": "Rows", "rounds": "Rounds", "cores": "Cores", "deadline": "Deadline"}
_MOST_ROUNDS = 10**9


class WhatIfLine(Horizontal):
    def __init__(self) -> None:
        super().__init__()
        self._fields = {key: Input(compact=True, id=f"if-{key}") for key in _LABELS}
        self._labels = {key: Label(text) for key, text in _LABELS.items()}
        self._is_script = False  # whose data is given as a factor, in the place of the rows
        self._rounds_noun = "rounds"

    def compose(self) -> ComposeResult:
        for key, field in self._fields.items():
            field.cursor_blink = False
            yield from (self._labels[key], field)

    def offer(self, answer: KeptAnswer) -> None:
        """Empty the fields, so that they show the answer's own figures."""
        told, basis = answer.document, basis_of(answer)
        self._is_script = not told["rows"]
        self._rounds_noun = basis.rounds_noun if basis else "rounds"
        for key, label in self._labels.items():
            label.update(self._label(key))
        own = {
            "rows": basis and (f"{basis.scale:g}" if self._is_script else f"{told['rows']:,}"),
            "rounds": basis and told["rows"] and basis.rounds and f"{basis.rounds:,}",
            "cores": basis and str(basis.cores),
            "deadline": duration(told["deadline_seconds"]) if told["deadline_seconds"] else "none",
        }
        for key, field in self._fields.items():
            with field.prevent(Input.Changed):
                field.value, field.placeholder, field.disabled = "", own[key] or "–", not own[key]

    def _label(self, key: str) -> str:
        if key == "rounds":
            return self._rounds_noun.capitalize()
        return "Data ×" if key == "rows" and self._is_script else _LABELS[key]

    def begin(self) -> None:
        next(field for field in self._fields.values() if not field.disabled).focus()

    def _value(self, key: str, parse: Callable[[str], Value]) -> Value | None:
        try:
            return parse(text) if (text := self._fields[key].value.strip()) else None
        except InputError as error:
            raise InputError(f"{self._label(key)}: {error}") from error

    def _count(self, key: str, most: int) -> int | None:
        return self._value(key, lambda text: parse_count(text, most))

    def applied_to(self, answer: KeptAnswer) -> WhatIf:
        counts = (
            None if self._is_script else self._count("rows", MOST_ROWS),
            self._count("rounds", _MOST_ROUNDS),
            self._count("cores", MOST_CORES),
        )
        scale = self._value("rows", parse_scale) if self._is_script else None
        return WhatIf(answer, Change(*counts, scale), self._value("deadline", parse_duration))
