"""Experiment trackers. A rehearsal must leave no run on their servers, even while it may load data."""

import os
import sys
from contextlib import nullcontext
from typing import Any

from fptc_tui.instrument.events import TrackerAddress
from fptc_tui.instrument.hiding import hidden
from fptc_tui.predict.rehearsal.context import TraceContext
from fptc_tui.sandbox.inside import Sandbox
from fptc_tui.warning import CodedWarning

# Each one's own switch, by its package.
_OFFLINE_MODES = {
    "wandb": {"WANDB_MODE": "offline", "WANDB_ERROR_REPORTING": "false"},
    "comet_ml": {"COMET_START_ONLINE": "0"},
    "neptune": {"NEPTUNE_MODE": "offline"},
    "clearml": {"CLEARML_OFFLINE_MODE": "1"},
}
_OFFLINE = CodedWarning(
    "tracker-offline",
    "{} was kept offline, so no run was left on its server, and its uploads are not priced.",
)


def _may_connect() -> bool:
    return Sandbox.here is None or Sandbox.here.network == "allowed"


def keep_offline() -> None:
    for variables in () if _may_connect() else _OFFLINE_MODES.values():
        os.environ.update(variables)


def note_those_used(context: TraceContext) -> None:
    for package in () if _may_connect() else _OFFLINE_MODES.keys() & sys.modules.keys():
        context.warn(_OFFLINE.format(package))


@hidden
def redirect(call: TrackerAddress) -> Any:
    """Give a tracker an empty store in the scratch folder, in place of its server."""
    if not (call.is_remote and TraceContext.running) or _may_connect():
        return call.run()
    TraceContext.running.warn(_OFFLINE.format(call.library))
    with context.untimed() if (context := TraceContext.here()) else nullcontext():  # it makes its tables
        return call.run_locally()
