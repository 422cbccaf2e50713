"""Keras, on its PyTorch back end. On another, its training runs whole."""

import math
import sys
from typing import Any

from fptc_tui.instrument.adapter import Adapter
from fptc_tui.instrument.counting import Count, Frame
from fptc_tui.instrument.events import FrameworkFit, FrameworkPhase, Schedule, TrainingStep
from fptc_tui.instrument.names import Names, locals_of

_FIT = Names(
    "keras.src.backend.torch.trainer", "TorchTrainer.fit", "epoch epochs epoch_iterator step|begin_step"
)


class KerasFit(FrameworkFit):
    def read(self) -> None:
        self._model, self.counter = self.arguments[0], self.count
        self.title = f"{type(self._model).__name__}.fit"

    def _stoppers(self) -> list[Any]:
        callbacks = self.given["callbacks"] or ()
        listed = getattr(callbacks, "callbacks", callbacks)
        stopping = sys.modules["keras"].callbacks.EarlyStopping
        return [
            each
            for each in (listed if isinstance(listed, list | tuple) else [listed])
            if isinstance(each, stopping)
        ]

    def count(self, frame: Frame, *_: Any) -> Count:
        now = locals_of(frame, _FIT)
        batch = Count(
            "batch", now["step" if "step" in now else "begin_step"], now["epoch_iterator"].num_batches
        )
        return Count("epoch", now["epoch"], now["epochs"], bool(self._stoppers()), batch)

    def schedule(self, frame: Frame) -> Schedule:
        given, often = self.given, self.given["validation_freq"]
        is_validated = given["validation_data"] is not None or given["validation_split"]
        validations = 1 / often if isinstance(often, int) else len(often) / given["epochs"]
        patience = min((each.patience + each.start_from_epoch + 1 for each in self._stoppers()), default=None)
        return Schedule(validations if is_validated else 0, patience=patience)

    def finish(self, step: FrameworkPhase) -> bool:
        self._model.stop_training = True
        vars(self._model)["_should_eval"] = lambda *_: True
        return True

    def after_epoch(self) -> None:
        vars(self._model).pop("_should_eval", None)

    def pad_history(self, epochs: int) -> None:
        history = self._model.history
        history.epoch += range(history.epoch[-1] + 1, history.epoch[-1] + 1 + epochs)
        for figures in history.history.values():
            figures += figures[-1:] * epochs


class KerasPhase(FrameworkPhase):
    def read(self) -> None:
        if self.name == "evaluate":
            self.phase, self.most_batches = "validation", self.given["steps"] or math.inf
        else:
            self.phase = "step" if self.name == "on_train_batch_end" else "epoch"


ADAPTER = Adapter(
    "keras",
    oldest="3.10",
    module="keras",
    functions={
        "Model.fit": KerasFit,
        "Model.train_on_batch": TrainingStep,
        "Model.evaluate": KerasPhase,
        "callbacks.CallbackList.on_train_batch_end": KerasPhase,
        "callbacks.CallbackList.on_epoch_end": KerasPhase,
    },
    reads=(_FIT,),
)
