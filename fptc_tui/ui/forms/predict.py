"""Ask how long a fit will take. The form gives the words of a `predict` command."""

import re

from fptc_tui.data.options import CODE_SUFFIXES
from fptc_tui.errors import InputError
from fptc_tui.instrument.programs.finding import checked_program
from fptc_tui.predict.options import COMMON_MODELS, METHODS, USUAL_EFFORT, is_own_model
from fptc_tui.text import duration, parse_duration, parse_effort
from fptc_tui.ui.core import Core
from fptc_tui.ui.forms.base import Field, Form, count
from fptc_tui.ui.forms.reading import LABEL, READING, Preview, data_field, reading_words

_BEFORE_A_KEY = re.compile(r"[\s,;]+(?=\w+\s*=)")
_PREPARED = "gets it prepared"
REHEARSES = "Enter rehearses it, with stand-ins for its fits. Your files stay as they are."
EFFORT = Field("effort", "Effort", "the share of the time to spend on predicting; 5% if empty")
CORES = Field("cores", "Cores", "to answer for; the machine's own if empty")


def settings(text: str) -> list[str]:
    found = _BEFORE_A_KEY.split(text)
    if odd := next((each for each in found if not re.fullmatch(r"\w+\s*=\s*\S.*", each)), None):
        raise InputError(f"{odd!r} is not KEY=VALUE.")
    return found


def model_names(text: str) -> list[str]:
    return re.findall(r"[^\s,;]+", text)


def names_script(form: Form[list[str]]) -> bool:
    """Say whether the field for data holds a script instead. A faulty one raises."""
    is_code = form.text("data").lower().endswith(CODE_SUFFIXES)
    return is_code and bool(form.value("data", checked_program))


def cores_words(form: Form[list[str]]) -> list[str]:
    return [f"--cores={form.text('cores')}"] if form.value("cores", count) else []


def effort_words(form: Form[list[str]]) -> list[str]:
    return [f"--effort={form.text('effort')}"] if form.value("effort", parse_effort) else []


class PredictForm(Form[list[str]]):
    HEADING = "Predict"
    OFFERS_PARTITIONS = True
    FIELDS = (
        data_field("a file or a script; empty for a shape"),
        LABEL,
        READING,
        Field(
            "model",
            "Models",
            "one or several, such as SVC, LGBMClassifier, mymodels:pipeline",
            "forest",
            suggestions=COMMON_MODELS,
        ),
        Field("prepare", "Own model", choices=("gets the table as read", _PREPARED)),
        Field("param", "Parameters", "such as n_estimators=500 max_depth=12"),
        Field("grid", "Grid search", "such as C=0.1,1,10"),
        Field("rows", "Rows", "how many, or how many to grow the data to"),
        Field("features", "Features", "how many columns, if you name no data"),
        Field("classes", "Classes", "how many the label has, if you name no data; 2 if empty"),
        Field("deadline", "Deadline", "such as 10m"),
        Field("budget", "Budget", "the most that predicting may take, such as 5s"),
        EFFORT,
        CORES,
        Field("method", "Method", choices=METHODS),
    )

    def __init__(self, core: Core) -> None:
        super().__init__(core)
        self._preview = Preview(core)

    def _model_words(self) -> list[str]:
        if not (names := model_names(self.text("model"))):
            raise InputError("Models: name one, such as forest, logreg or SVC.")
        given = (f"--{key}={each}" for key in ("param", "grid") for each in self.value(key, settings) or [])
        prepare = is_own_model(self.text("model")) and self.text("prepare") == _PREPARED
        return [*(f"--model={name}" for name in names), *(["--prepare"] if prepare else []), *given]

    def _shape(self) -> dict[str, int]:
        return {key: size for key in ("rows", "features", "classes") if (size := self.value(key, count))}

    def _words(self) -> list[str]:
        data, shape = self.text("data"), self._shape()
        times = {key: self.text(key) for key in ("deadline", "budget") if self.value(key, parse_duration)}
        where = [*effort_words(self), *cores_words(self), *self.partition_words()]
        if names_script(self):
            return [f"--script={data}", *(f"--{key}={value}" for key, value in times.items()), *where]
        if data and shape.keys() - {"rows"}:
            raise InputError("The data has its own features and classes. Empty those two fields.")
        if not data and {"rows", "features"} - shape.keys():
            raise InputError("Name the data, or give the rows and features of a shape.")
        options = [
            f"--{key}={value}" for key, value in (shape | times | {"method": self.text("method")}).items()
        ]
        options += where
        return [*self._model_words(), *options, *([*reading_words(self), "--", data] if data else [])]

    def check(self) -> str:
        self._words()
        return REHEARSES if names_script(self) else "Enter asks."

    async def examine(self) -> list[str]:
        if names_script(self):
            return ["It names its own data and models. For arguments, press Escape and then r."]
        if self.partition_words():
            return ["A short job on one of its nodes will read the data and answer."]
        lines, shape = [], self._shape()
        if data := self.text("data"):
            lines = await self._preview.read(self, [data], reading_words(self))
            about = self._preview.datasets[0]
            shape = {"rows": about["rows"], "features": about["features"], "classes": about["classes"] or 2}
        if is_own_model(self.text("model")):  # a half-typed name could run the wrong script
            return ["Your module is imported from this folder when you ask.", *lines]
        rough = await self.core.json(
            "predict", "--no-save", *self._model_words(), *(f"--{k}={n}" for k, n in shape.items())
        )
        share = self.value("effort", parse_effort) or USUAL_EFFORT
        probe = f", so a probe about {duration(max(share * rough['seconds'], 0.2))}" if data else ""
        return [f"By its shape the fit takes roughly {duration(rough['seconds'])}{probe}.", *lines]

    async def submit(self) -> list[str]:
        return self._words()
