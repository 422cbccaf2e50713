"""Tells of code that asks for a GPU and gets none, so that the CPU is never priced in silence."""

import os

from fptc_tui.instrument.events import GpuQuery
from fptc_tui.instrument.stack import calling_frame, is_importing_a_library, places_of
from fptc_tui.measure.limits import gpu_devices
from fptc_tui.predict.rehearsal.context import TraceContext
from fptc_tui.predict.rehearsal.running.blocked import BlockedLog
from fptc_tui.sandbox.denials import Denial
from fptc_tui.tree import line_name
from fptc_tui.warning import CodedWarning, code_of

_ON_THE_CPU = CodedWarning(
    "gpu-not-priced", "The code asks for a GPU{} and gets none here, so this is its time on the CPU."
)
_UNUSABLE = Denial(
    "the use of this machine's GPU, which PyTorch could not start",
    "Check that PyTorch finds it outside a rehearsal, or set CUDA_VISIBLE_DEVICES= to price the CPU.",
)


def report_none(context: TraceContext, blocked: BlockedLog, query: GpuQuery) -> None:
    caller = calling_frame()
    if caller.f_globals.get("__name__", "").partition(".")[0] == query.library or is_importing_a_library(
        caller
    ):
        return
    place = next(iter(places_of(caller)), None)
    if not any(code_of(each) == _ON_THE_CPU.code for each in context.warnings):
        context.warn(_ON_THE_CPU.format(f" at {line_name(place)}" if place else ""))
    if query.can_use_gpus() and gpu_devices() and os.environ.get("CUDA_VISIBLE_DEVICES") not in ("", "-1"):
        blocked.add(_UNUSABLE, place)
