"""Lightning's Trainer."""

import math
from typing import Any

from fptc_tui.instrument.adapter import Adapter
from fptc_tui.instrument.counting import Count, Frame
from fptc_tui.instrument.events import Call, FrameworkFit, FrameworkPhase, Schedule

_PHASES = {"advance": "step", "on_advance_end": "epoch", "run": "validation", "save_checkpoint": "checkpoint"}


def _is_a(callback: Any, name: str) -> bool:
    return any(base.__name__ == name for base in type(callback).__mro__)


class LightningFit(FrameworkFit):
    title = "Trainer.fit"

    def read(self) -> None:
        self._trainer, self.counter = self.arguments[0], self.count

    def _callbacks(self, name: str) -> list[Any]:
        return [each for each in self._trainer.callbacks if _is_a(each, name)]

    def count(self, frame: Frame, *_: Any) -> Count:
        trainer = self._trainer
        batches, progress = trainer.num_training_batches, trainer.fit_loop.epoch_loop.batch_progress
        if not (progress.total.ready and batches):
            raise LookupError("no step has begun")
        epochs = math.inf if trainer.max_epochs in (None, -1) else trainer.max_epochs
        if trainer.max_steps > 0 and batches < math.inf:
            # A step is an optimizer's, and there may be several of those.
            steps = math.ceil(batches / trainer.accumulate_grad_batches) * max(len(trainer.optimizers), 1)
            epochs = min(epochs, trainer.max_steps / steps)
        batch = Count("batch", max(progress.current.ready - 1, 0), batches if batches < math.inf else None)
        may_stop = bool(self._callbacks("EarlyStopping") or self._callbacks("Timer"))
        return Count("epoch", trainer.current_epoch, epochs if epochs < math.inf else None, may_stop, batch)

    def schedule(self, frame: Frame) -> Schedule:
        trainer, batches = self._trainer, self._trainer.num_training_batches
        often = trainer.val_check_batch if trainer.enable_validation and trainer.val_check_batch else math.inf
        every = trainer.check_val_every_n_epoch
        validations = batches // often / every if every else batches / often
        checkpoints = 0.0
        for each in self._callbacks("ModelCheckpoint"):
            steps = each._every_n_train_steps * trainer.accumulate_grad_batches
            chances = batches / steps if steps else (validations or 1) / (each.every_n_epochs or math.inf)
            checkpoints = max(checkpoints, chances * bool(each.save_top_k or each.save_last))
        waits = (each.patience / (validations or 1) + 1 for each in self._callbacks("EarlyStopping"))
        patience = min(waits, default=None)
        limit = min(filter(None, (each.time_remaining() for each in self._callbacks("Timer"))), default=None)
        patience = patience and max(patience, trainer.min_epochs or 0)
        return Schedule(validations, checkpoints, patience, limit, trainer.max_steps > 0)

    def finish(self, step: FrameworkPhase) -> bool:
        trainer = self._trainer
        if trainer.fit_loop.epoch_loop.batch_progress.current.ready % trainer.accumulate_grad_batches:
            return False
        trainer.should_stop, trainer.fit_loop.min_epochs, trainer.fit_loop.epoch_loop.min_steps = (
            True,
            0,
            None,
        )
        trainer.check_val_every_n_epoch = trainer.check_val_every_n_epoch and 1
        for each in self._callbacks("ModelCheckpoint"):
            if each._every_n_train_steps or each._every_n_epochs:
                each._every_n_train_steps, each._every_n_epochs = 0, 1
        return True

    def uses_several_devices(self) -> bool:
        return self._trainer.world_size > 1 or self._trainer.num_devices > 1


class LightningPhase(FrameworkPhase):
    def read(self) -> None:
        self.phase = _PHASES[self.name]  # type: ignore[assignment]

    @property
    def most_batches(self) -> float:  # type: ignore[override]
        return max(self.arguments[0].max_batches, default=math.inf)


def adapter_for(library: str, module: str) -> Adapter:
    functions: dict[str, type[Call]] = {
        "Trainer.fit": LightningFit,
        "Trainer.save_checkpoint": LightningPhase,
        "loops.training_epoch_loop._TrainingEpochLoop.advance": LightningPhase,
        "loops.fit_loop._FitLoop.on_advance_end": LightningPhase,
        "loops.evaluation_loop._EvaluationLoop.run": LightningPhase,
    }
    return Adapter(library, oldest="2.6", module=module, functions=functions)


ADAPTER = adapter_for("lightning", "lightning.pytorch")
