"""Notices code that asks for a GPU and gets none, so that the CPU is never priced in silence."""

import functools
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import wrapt

from fptc_tui.measure.limits import gpu_devices
from fptc_tui.predict.rehearsal.blocked import BlockedLog
from fptc_tui.predict.rehearsal.places import is_importing_a_library, places_of
from fptc_tui.sandbox.denials import Denial

_QUESTIONS = ("cuda", "is_available"), ("cuda", "device_count"), ("accelerator", "is_available")
_ON_THE_CPU = "The code asks for a GPU{} and gets none here, so this is its time on the CPU."
_UNUSABLE = Denial(
    "the use of this machine's GPU, which PyTorch could not start",
    "Check that PyTorch finds it outside a rehearsal, or set CUDA_VISIBLE_DEVICES= to price the CPU.",
)


def _should_have_one(torch: Any) -> bool:
    hidden = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
    return bool((torch.version.cuda or torch.version.hip) and gpu_devices()) and not hidden


def notice_questions(blocked: BlockedLog, warn: Callable[[str], None]) -> None:
    def noticing(torch: Any, original: Callable[[], Any]) -> Callable[[], Any]:
        @functools.wraps(original)
        def ask() -> Any:
            found, caller = original(), sys._getframe(1)
            by_torch = caller.f_globals.get("__name__", "").partition(".")[0] == "torch"
            if not (found or by_torch or is_importing_a_library(caller)):
                place = next(iter(places_of(caller)), None)
                warn(_ON_THE_CPU.format(f" at {Path(place[0]).name}:{place[1]}" if place else ""))
                if _should_have_one(torch):
                    blocked.add(_UNUSABLE, place)
            return found

        return ask

    def hook(torch: Any) -> None:
        for module, name in _QUESTIONS:
            if original := getattr(getattr(torch, module, None), name, None):
                setattr(getattr(torch, module), name, noticing(torch, original))

    wrapt.register_post_import_hook(hook, "torch")
