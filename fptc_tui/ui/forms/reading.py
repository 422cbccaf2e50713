"""The fields that name a dataset, and the preview of how it is read."""

from typing import Any

from fptc_tui.data.options import BUNDLED, expand
from fptc_tui.report.answers import Document, dataset_line, dataset_lines
from fptc_tui.ui.core import Core
from fptc_tui.ui.forms.base import Field, Form, words

LABEL = Field("target", "Label", "a name or position; found by itself if empty")
READING = Field("reading", "Reading", "such as --drop id --separator tab --no-scale")


def data_field(hint: str) -> Field:
    return Field("data", "Data", hint, suggestions=[f"sklearn:{name}" for name in BUNDLED], browse=True)


def reading_words(form: Form[Any]) -> list[str]:
    form.value("data", expand)
    target = form.text("target")
    return [*([f"--target={target}"] if target else []), *(form.value("reading", words) or [])]


class Preview:
    """Reads a dataset again only when the words that name it change."""

    def __init__(self, core: Core) -> None:
        self._core = core
        self._asked: list[str] = []
        self.datasets: list[Document] = []
        self._skipped: list[str] = []

    async def read(self, form: Form[Any], sources: list[str], options: list[str]) -> list[str]:
        asked = [*options, "--", *sources]
        if asked != self._asked:
            form.show_waiting("Reading the data…")
            found = await self._core.json("inspect", *asked)
            self._asked, self.datasets, self._skipped = (
                asked,
                found.get("datasets", [found]),
                found.get("skipped", []),
            )
        if len(self.datasets) == 1 and not self._skipped:
            return dataset_lines(self.datasets[0])
        return [*(f"Skipped {cause}" for cause in self._skipped), *map(dataset_line, self.datasets)]
