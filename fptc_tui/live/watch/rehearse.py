"""A watched script's rehearsal, in a process of its own so that the script's stays clean. Prints JSON."""

import os
import sys

import msgspec

from fptc_tui.errors import FptcError
from fptc_tui.instrument.programs.finding import checked_program
from fptc_tui.live.forecast.prior_estimate import PriorEstimate
from fptc_tui.live.watch.settings import WatchSettings
from fptc_tui.measure.process import die_with
from fptc_tui.predict.worker.process import WORKER


def rehearse(settings: WatchSettings) -> tuple[PriorEstimate | None, str]:
    """Return what the script is expected to take, or else why that is unknown."""
    script = checked_program(settings.script, settings.arguments)
    WORKER.start(settings.network, is_bare=True)  # now, so that it makes its imports while we make ours
    from fptc_tui.predict.rehearsing import Rehearsal

    try:
        found = Rehearsal(script, settings.budget, trust=settings.trust, network=settings.network).estimate()
    except FptcError as error:
        return None, str(error)
    if not found.complete:
        return None, str(next(iter(found.warnings), "The rehearsal is incomplete."))
    return PriorEstimate.of(found), ""


if __name__ == "__main__":
    die_with(os.getppid())
    expected, reason = rehearse(WatchSettings.read(sys.argv[1:]))
    sys.stdout.buffer.write(msgspec.json.encode([expected and msgspec.Raw(expected.encoded()), reason]))
