"""statsmodels. A model is given its data when it is made, so it has no stand-in, and its fits really run."""

from fptc_tui.instrument.adapter import Adapter
from fptc_tui.instrument.events import TrainingCall


class ModelFit(TrainingCall):
    methods = frozenset({"fit", "fit_regularized", "fit_constrained"})

    def read(self) -> None:
        self.title = f"{type(self.arguments[0]).__name__}.{self.name}"


ADAPTER = Adapter("statsmodels", oldest="0.14", module="statsmodels.base.model", models={"Model": ModelFit})
