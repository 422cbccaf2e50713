"""Closes the network that `--allow-loading` leaves open, at the first training step."""

from fptc_tui.sandbox.inside import Sandbox
from fptc_tui.warning import CodedWarning

NEVER_ENDED = CodedWarning(
    "network-stayed-open",
    "No training step that a rehearsal knows was reached, so the network stayed open to the end, and any "
    "write to a server was real.",
)


def training_begins() -> None:
    if Sandbox.here:
        Sandbox.here.end_loading()
