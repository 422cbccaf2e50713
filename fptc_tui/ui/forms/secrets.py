"""Ask again for the secrets of a kept command, which were masked before it was stored."""

import re

from textual.widgets import Input

from fptc_tui.errors import InputError
from fptc_tui.masking import MASK
from fptc_tui.text import plain
from fptc_tui.ui.core import Core
from fptc_tui.ui.forms.base import Field, Form


class SecretsForm(Form[list[str]]):
    """Gives the command's words with the secrets in them."""

    HEADING = "The script's secrets"
    IS_REMEMBERED = False

    def __init__(self, core: Core, words: list[str]) -> None:
        super().__init__(core)
        self._words = words
        places = (
            f"{before} {word}" if word == MASK else word
            for before, word in zip(("", *words), words, strict=False)
            for _ in range(word.count(MASK))
        )
        self.fields = [
            Field(f"secret{n}", f"Secret {n}", plain(place), secret=True) for n, place in enumerate(places, 1)
        ]

    def _typed(self) -> list[str]:
        return [self.query_one(f"#{field.key}", Input).value for field in self.fields]

    def check(self) -> str:
        if not all(self._typed()):
            raise InputError(f"Type what each {MASK} stands for. It was not stored.")
        return "Enter goes on. They are passed to the script, and are not stored."

    async def submit(self) -> list[str]:
        typed = iter(self._typed())
        return [re.sub(re.escape(MASK), lambda _: next(typed), word) for word in self._words]
