"""Start or queue a calibration. The form gives the tab that shows it."""

import asyncio

from textual.widgets import Input

from fptc_tui.measure.limits import busy_warning
from fptc_tui.study import control, requests
from fptc_tui.text import parse_counts
from fptc_tui.ui.forms.base import Field, Form, count

MODELS = Field("models", "Models", choices=("both", *requests.MODELS))
FRESH = Field("fresh", "Stored fits", choices=("reuse them", "start afresh"))


def chosen_models(form: Form[str]) -> list[str]:
    return [model for model in requests.MODELS if form.text("models") in (model, "both")]


def cautions(form: Form[str]) -> list[str]:
    if form.partition_words():
        return ["It takes a whole node, and shows in the Jobs tab."]
    if form.core.run_state.is_running():
        return ["Another run is going on, so this one will be queued."]
    return list(filter(None, [busy_warning()]))


class CalibrateForm(Form[str]):
    HEADING = "Calibrate"
    OFFERS_PARTITIONS = True
    FIELDS = (
        Field("preset", "Preset", choices=tuple(requests.PRESETS)),
        MODELS,
        Field("rounds", "Rounds"),
        Field("features", "Features"),
        Field("rows", "Rows"),
        Field("trees", "Trees"),
        Field("max_iter", "max_iter"),
        FRESH,
    )

    def _request(self) -> requests.Calibrate:
        return requests.calibration(
            self.text("preset"),
            chosen_models(self),
            self.value("rounds", count),
            self.text("fresh") == FRESH.choices[1],
            None,
            **{key: self.value(key, parse_counts) for key in ("features", "rows")},
            **{key: self.value(key, count) for key in ("trees", "max_iter")},
        )

    def check(self) -> str:
        protocol, rounds = requests.PRESETS[self.text("preset")]
        for key in ("rounds", "features", "rows", "trees", "max_iter"):
            preset = rounds if key == "rounds" else getattr(protocol, key)
            self.query_one(f"#{key}", Input).placeholder = str(preset).strip("()")
        return self._request().outline() + "."

    async def examine(self) -> list[str]:
        return cautions(self)

    async def submit(self) -> str:
        request = self._request()
        if not self.partition_words():
            await asyncio.to_thread(control.submit, self.core.run_state, request)
            return "run"
        keys = "preset", "rounds", "features", "rows", "trees", "max_iter"
        options = [f"--{key.replace('_', '-')}={self.text(key)}" for key in keys if self.text(key)]
        options += [
            *(f"--model={model}" for model in request.models),
            *(["--fresh"] if request.fresh else []),
        ]
        await self.core.command("calibrate", "--detach", *options, *self.partition_words())
        return "jobs"
