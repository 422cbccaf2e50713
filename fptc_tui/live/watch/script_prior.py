"""What a watched script is expected to take: from an earlier run, else from a rehearsal."""

import subprocess
import sys
from collections.abc import Callable

import msgspec

from fptc_store import Store, digest
from fptc_tui import log
from fptc_tui.analysis import priors
from fptc_tui.instrument.script import Script
from fptc_tui.live.forecast.prior_estimate import PriorEstimate
from fptc_tui.live.watch.settings import WatchSettings
from fptc_tui.measure.host import speed_parts
from fptc_tui.measure.limits import gpu_conditions
from fptc_tui.measure.process import python_module
from fptc_tui.tree import Node

_SLACK_SECONDS = 15  # for a rehearsal's process to start and to end
# A script that imports only these has no fit to stand in for, so a rehearsal would be the whole run again.
_WITHOUT_FITS = sys.stdlib_module_names - {"runpy", "importlib"}


class ScriptPrior:
    def __init__(self, settings: WatchSettings, script: Script) -> None:
        self._settings, self._script = settings, script
        self._outlines = Store(settings.store).outlines(script.file_id)
        self._given = *script.as_given(), speed_parts(), *gpu_conditions()

    def _conditions(self) -> str:
        return digest(*self._given, self._script.input_sizes())

    def _earlier(self, conditions: str | None, deviation: float) -> PriorEstimate | None:
        with log.swallowing("reading an earlier run"):
            if found := self._outlines.load(conditions):
                return PriorEstimate.like(found, deviation)
        return None

    def _rehearsed(self, budget: float) -> tuple[PriorEstimate | None, str]:
        """Return what a rehearsal finds, or else why it found nothing."""
        with log.swallowing("the rehearsal", OSError, subprocess.SubprocessError, msgspec.DecodeError):
            reply = subprocess.check_output(
                python_module("fptc_tui.live.watch.rehearse", *self._settings.words()),
                stdin=subprocess.DEVNULL,
                stderr=log.CHILD_STDERR,
                timeout=budget + _SLACK_SECONDS,
            )
            found, reason = msgspec.json.decode(reply, type=tuple[msgspec.Raw, str])
            return PriorEstimate.decoded(found), reason
        return None, "The rehearsal failed. `fptc-tui predict --script` shows why."

    def find(
        self, say: Callable[[str], None], rehearsing: Callable[[], None], priced: PriorEstimate | None
    ) -> PriorEstimate | None:
        """Take the best source that there is. `priced` is from a rehearsal before the job was queued."""
        if found := self._earlier(self._conditions(), priors.EARLIER_RUN_DEVIATION) or priced:
            return found
        if self._settings.budget and not self._script.imported_packages() <= _WITHOUT_FITS:
            rehearsing()
            found, reason = self._rehearsed(self._settings.budget)
            if found:
                return found
            say(f"{reason} The script runs without it.")
        return self._earlier(None, priors.OTHER_RUN_DEVIATION)

    def keep(self, ended: Node, seconds: float) -> None:
        """Store this run under the conditions that it leaves, as an argument may name its output."""
        with log.swallowing("storing this run's outline"):
            self._outlines.save(
                self._conditions(), Node("", seconds, 1, parts=ended.parts, kind="script").stored()
            )
