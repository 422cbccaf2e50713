"""skorch, whose nets are scikit-learn estimators with a loop of epochs inside."""

import copy
from typing import Any

from fptc_tui.instrument.adapter import Adapter
from fptc_tui.instrument.counting import Count, Frame
from fptc_tui.instrument.events import FrameworkFit, FrameworkPhase, Schedule
from fptc_tui.instrument.names import Names, locals_of

_LOOP = Names("skorch.net", "NeuralNet.fit_loop", "epochs _ iterator_train iterator_valid")


class SkorchLoop(FrameworkFit):
    title = ""  # the net's `fit` has the name
    ends_by_its_loader = True

    def read(self) -> None:
        self._net, self.counter = self.arguments[0], self.count
        self._batches: int | None = None
        self._is_finishing = False

    def _patiences(self) -> list[int]:
        return [each.patience for _, each in self._net.callbacks_ if type(each).__name__ == "EarlyStopping"]

    def count(self, frame: Frame, *_: Any) -> Count:
        now = locals_of(frame, _LOOP)
        batches = self._batches = self._batches or len(now["iterator_train"])
        done = min(max(len(self._net.history[-1]["batches"]) - 1, 0), batches - 1)
        return Count("epoch", now["_"], now["epochs"], bool(self._patiences()), Count("batch", done, batches))

    def schedule(self, frame: Frame) -> Schedule:
        validations = locals_of(frame, _LOOP)["iterator_valid"] is not None
        return Schedule(validations, patience=min((each + 1 for each in self._patiences()), default=None))

    def finish(self, step: FrameworkPhase) -> bool:
        self._is_finishing = True
        return True

    def after_epoch(self) -> None:
        if self._is_finishing:
            raise KeyboardInterrupt  # as its own early stopping does

    def pad_history(self, epochs: int) -> None:
        history = self._net.history
        history.extend(copy.copy(history[-1]) | {"epoch": len(history) + 1} for _ in range(epochs))


class SkorchPhase(FrameworkPhase):
    def read(self) -> None:
        if self.name == "run_single_epoch":
            self.phase = None if self.given["training"] or self.given["iterator"] is None else "validation"
        elif (event := self.given["method_name"]) == "on_batch_end":
            self.phase = "step" if self.keywords["training"] else None
        else:
            self.phase = "epoch" if event == "on_epoch_end" else None


ADAPTER = Adapter(
    "skorch",
    oldest="1.4",
    module="skorch",
    functions={
        "NeuralNet.fit_loop": SkorchLoop,
        "NeuralNet.notify": SkorchPhase,
        "NeuralNet.run_single_epoch": SkorchPhase,
    },
    reads=(_LOOP,),
)
