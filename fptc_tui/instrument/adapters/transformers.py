"""The Trainer of Hugging Face's Transformers."""

from typing import Any

from fptc_tui.instrument.adapter import Adapter
from fptc_tui.instrument.counting import Count, Frame
from fptc_tui.instrument.events import FrameworkFit, FrameworkPhase, Schedule
from fptc_tui.instrument.names import Names, locals_of

_LOOP = Names("transformers.trainer", "Trainer._inner_training_loop", "num_update_steps_per_epoch epoch")
_PHASES = {
    "on_step_end": "step",
    "on_epoch_end": "epoch",
    "evaluate": "validation",
    "_save_checkpoint": "checkpoint",
}


class TrainerTrain(FrameworkFit):
    def read(self) -> None:
        self._trainer, self.counter = self.arguments[0], self.count
        self.title = f"{type(self._trainer).__name__}.train"

    def _patiences(self) -> list[int]:
        callbacks = self._trainer.callback_handler.callbacks
        return [
            each.early_stopping_patience for each in callbacks if hasattr(each, "early_stopping_patience")
        ]

    def _steps_in_epoch(self, frame: Frame) -> int:
        now = locals_of(frame, _LOOP)
        if "epoch" not in now:
            raise LookupError("no step has begun")
        return now["num_update_steps_per_epoch"]

    def count(self, frame: Frame, *_: Any) -> Count:
        state, steps = self._trainer.state, self._steps_in_epoch(frame)
        # The step that has just ended still counts as in hand, since its validation may follow.
        epoch, step = divmod(max(state.global_step - 1, 0), steps)
        return Count(
            "epoch", epoch, state.max_steps / steps, bool(self._patiences()), Count("step", step, steps)
        )

    def schedule(self, frame: Frame) -> Schedule:
        settings, state, steps = self._trainer.args, self._trainer.state, self._steps_in_epoch(frame)
        left, epochs = (
            state.max_steps - state.global_step + 1,
            -(-state.max_steps // steps) - (state.global_step - 1) // steps,
        )

        def in_each_epoch(strategy: str, every: int) -> float:
            if strategy == "steps":  # and once more at the end
                return (-(-state.max_steps // every) - (state.global_step - 1) // every) * steps / left
            return epochs * steps / left * (strategy != "no")

        validations = in_each_epoch(settings.eval_strategy, state.eval_steps)
        patience = min((each + 1 for each in self._patiences()), default=None)
        return Schedule(
            validations,
            in_each_epoch(settings.save_strategy, state.save_steps),
            patience and patience / (validations or 1),
            has_step_limit=settings.max_steps > 0,
        )

    def finish(self, step: FrameworkPhase) -> bool:
        settings, control = self._trainer.args, step.given["control"]
        control.should_training_stop = True
        control.should_evaluate |= settings.eval_strategy == "steps"
        control.should_save |= settings.save_strategy == "steps"
        return True


class TrainerPhase(FrameworkPhase):
    def read(self) -> None:
        self.phase = _PHASES[self.name]  # type: ignore[assignment]


ADAPTER = Adapter(
    "transformers",
    oldest="5.27",
    module="transformers.trainer",
    functions={
        "Trainer.train": TrainerTrain,
        "Trainer.evaluate": TrainerPhase,
        "Trainer._save_checkpoint": TrainerPhase,
        "CallbackHandler.on_step_end": TrainerPhase,
        "CallbackHandler.on_epoch_end": TrainerPhase,
    },
    reads=(_LOOP,),
    offline={"HF_HUB_OFFLINE": "1"},  # or it asks the hub about each cached file, and tries again for minutes
)
