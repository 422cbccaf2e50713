"""The network while data is loaded: `--allow-loading` leaves it open until the first training step."""

import os

from fptc_tui.instrument.registry import ADAPTERS
from fptc_tui.sandbox.inside import Sandbox
from fptc_tui.warning import CodedWarning

_OFFLINE_ERRORS = "LocalEntryNotFoundError", "OfflineModeIsEnabled"
NEVER_ENDED = CodedWarning(
    "network-stayed-open",
    "No training step that a rehearsal knows was reached, so the network stayed open to the end, and any "
    "write to a server was real.",
)


IF_NOT_DOWNLOADED = ". A rehearsal uses only what has been downloaded before, unless you pass --allow-loading"


def keep_offline(sandbox: Sandbox) -> None:
    """Tell the libraries that download that there is no network."""
    for adapter in ADAPTERS if sandbox.network == "denied" else ():
        os.environ.update(adapter.offline)


def lacks_a_download(error: BaseException | None) -> bool:
    causes = []
    while error and error not in causes:
        causes.append(error)
        error = error.__cause__ or error.__context__
    return any(type(each).__name__ in _OFFLINE_ERRORS for each in causes)


def training_begins() -> None:
    if Sandbox.here:
        Sandbox.here.end_loading()
