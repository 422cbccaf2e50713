"""The shortest way to an answer. The form gives the words of a `predict` command."""

from fptc_tui.data.options import expand
from fptc_tui.predict.options import COMMON_MODELS
from fptc_tui.report.answers import dataset_lines
from fptc_tui.text import parse_duration
from fptc_tui.ui.core import Core
from fptc_tui.ui.forms.base import Field, Form
from fptc_tui.ui.forms.predict import REHEARSES, model_names, names_script
from fptc_tui.ui.forms.reading import LABEL, Preview

_BUILT_IN = "sklearn:digits"
_FORESTS = {"classification": "RandomForestClassifier", "regression": "RandomForestRegressor"}
_BUDGET = "8s"  # a first answer must not keep anyone waiting


class FirstQuestionForm(Form[list[str]]):
    HEADING = "Time my training"
    OFFERS_PARTITIONS = True
    FIELDS = (
        Field("data", "File", "data or a script; built-in data if empty", browse=True),
        Field(
            "model",
            "Models",
            "such as SVC, LGBMClassifier; a random forest if empty",
            suggestions=COMMON_MODELS,
        ),
        LABEL,
        Field("deadline", "Deadline", "such as 10m, if you have one"),
    )

    def __init__(self, core: Core) -> None:
        super().__init__(core)
        self._preview = Preview(core)

    @property
    def _reading(self) -> list[str]:
        return [f"--target={self.text('target')}"] if self.text("target") else []

    def check(self) -> str:
        self.value("deadline", parse_duration)
        if names_script(self):
            return REHEARSES
        self.value("data", expand)
        return "Enter times a few trial fits" + (f", on {_BUILT_IN}" if not self.text("data") else "") + "."

    async def _read(self) -> None:
        await self._preview.read(self, [self.text("data") or _BUILT_IN], self._reading)

    async def examine(self) -> list[str]:
        if names_script(self) or self.partition_words() or not self.text("data"):
            return []
        await self._read()
        return dataset_lines(self._preview.datasets[0])

    async def submit(self) -> list[str]:
        options = [
            *self.partition_words(),
            *([f"--deadline={self.text('deadline')}"] if self.text("deadline") else []),
        ]
        if names_script(self):
            return [f"--script={self.text('data')}", *options]
        if not (models := model_names(self.text("model"))):
            models = [_FORESTS["classification"]]
            if self.text("data") and not self.partition_words():
                await self._read()
                models = [_FORESTS[self._preview.datasets[0]["task"]]]
        options += [f"--budget={_BUDGET}", *self._reading]
        return [*(f"--model={model}" for model in models), *options, "--", self.text("data") or _BUILT_IN]
