"""Start or queue an evaluation. The form gives the tab that shows it."""

from fptc_tui.analysis.rough_cost import rough_seconds
from fptc_tui.errors import InputError
from fptc_tui.study import requests
from fptc_tui.text import duration
from fptc_tui.ui.core import Core
from fptc_tui.ui.forms.base import Field, Form, count
from fptc_tui.ui.forms.calibrate import FRESH, MODELS, cautions, chosen_models
from fptc_tui.ui.forms.reading import LABEL, READING, Preview, data_field, reading_words


class EvaluateForm(Form[str]):
    HEADING = "Evaluate"
    PICKS_FOLDERS = OFFERS_PARTITIONS = True
    FIELDS = (
        data_field("a file or a folder; the bundled sets if empty"),
        LABEL,
        READING,
        MODELS,
        Field("runs", "Runs", str(requests.DEFAULT_RUNS)),
        FRESH,
    )

    def __init__(self, core: Core) -> None:
        super().__init__(core)
        self._preview = Preview(core)

    def _request(self) -> requests.Evaluate:
        reading_words(self)
        data = [self.text("data")] if self.text("data") else []
        return requests.evaluation(
            data, chosen_models(self), self.value("runs", count) or requests.DEFAULT_RUNS
        )

    def check(self) -> str:
        return self._request().outline() + "."

    async def examine(self) -> list[str]:
        if self.partition_words():  # the data is the node's to read
            return cautions(self)
        request = self._request()
        lines = await self._preview.read(self, list(request.sources), reading_words(self))
        usable = [about for about in self._preview.datasets if about["classes"]]
        if not usable:
            raise InputError(f"The study's models need classes. Choose another label. {lines[0]}.")
        seconds = request.runs * sum(
            rough_seconds(model, about["rows"], about["features"], about["classes"])
            for model in request.models
            for about in usable
        )
        return [f"Roughly {duration(seconds)}, going by the shapes alone.", *cautions(self), "", *lines]

    async def submit(self) -> str:
        request = self._request()
        options = [f"--runs={request.runs}", *(f"--model={model}" for model in request.models)]
        options += ["--fresh"] if self.text("fresh") == FRESH.choices[1] else []
        data = [self.text("data")] if self.text("data") else []
        options += [*self.partition_words(), *reading_words(self)]
        await self.core.command("evaluate", "--detach", *options, "--", *data)
        return "jobs" if self.partition_words() else "run"
