"""Keras, of which only the start of training is known."""

from fptc_tui.instrument.adapter import Adapter
from fptc_tui.instrument.events import TrainingStep

ADAPTER = Adapter(
    "keras",
    oldest="3.10",
    module="keras",
    functions={"Model.fit": TrainingStep, "Model.train_on_batch": TrainingStep},
)
