"""Closes the network that `--allow-loading` leaves open, at the first training step."""

from contextlib import suppress
from typing import Any

import wrapt

from fptc_tui.sandbox.inside import Sandbox

# By module, the training steps that really run, and that no other hook sees.
_STEPS = {
    "torch": ("autograd.backward", "autograd.grad"),
    "keras": ("Model.fit", "Model.train_on_batch"),
    "catboost": ("CatBoost._train", "CatBoost._tune_hyperparams", "cv"),
}
NEVER_ENDED = (
    "No training step that a rehearsal knows was reached, so the network stayed open to the end, and any "
    "write to a server was real."
)


def training_begins() -> None:
    if Sandbox.here:
        Sandbox.here.end_loading()


def _step(original: Any, _: Any, arguments: Any, keywords: Any) -> Any:
    training_begins()
    return original(*arguments, **keywords)


def _hook(module: Any) -> None:
    for name in _STEPS[module.__name__]:
        with suppress(AttributeError):  # not in this version
            wrapt.wrap_function_wrapper(module, name, _step)


def hook_other_libraries() -> None:
    for name in _STEPS:
        wrapt.register_post_import_hook(_hook, name)
