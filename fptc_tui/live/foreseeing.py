"""What a tracked fit is expected to take, from the cheapest source that will do."""

import signal
import traceback
from dataclasses import dataclass
from typing import Any

from fptc_store import Store, digest
from fptc_store.outlines import Outline, load_outline, save_outline
from fptc_tui.live.counters import reader_of
from fptc_tui.live.outlining import EARLIER_RUN, Prospect, prospect_of
from fptc_tui.measure.host import this_host
from fptc_tui.predict.answering import answer
from fptc_tui.predict.api import estimate
from fptc_tui.predict.core.estimate import Estimate
from fptc_tui.predict.core.machine import Machine
from fptc_tui.predict.core.pricing import price
from fptc_tui.predict.core.spec import FitSpec
from fptc_tui.predict.methods.choice import Question
from fptc_tui.predict.methods.history import by_history, libraries_of
from fptc_tui.predict.recording import Subject

_PROBE_LIMIT_SECONDS = 30
_SHORTEST_KEPT = 1.0
_STOPS = "n_iter_no_change", "early_stopping_rounds", "early_stopping_round"


def _counts_to_its_end(model: Any) -> bool:
    """Its counter will soon say more than a probe could."""
    rounds = hasattr(model, "n_estimators") or hasattr(model, "tree_count_")
    rounds |= getattr(model, "early_stopping", None) is False and hasattr(model, "max_leaf_nodes")
    stops = hasattr(model, "n_estimators") and any(getattr(model, name, None) for name in _STOPS)
    return bool(reader_of(type(model))) and rounds and not stops


def _from_signal_handler(error: Exception) -> bool:
    """Such as the user's own alarm."""
    handlers = {getattr(signal.getsignal(number), "__code__", None) for number in signal.valid_signals()}
    return any(frame.f_code in handlers for frame, _ in traceback.walk_tb(error.__traceback__))


@dataclass(frozen=True)
class Foresight:
    subject: Subject
    name: str | None
    store: Store

    @property
    def step_name(self) -> str:
        return f"{type(self.subject.model).__name__}.fit"

    def _keys(self) -> tuple[str, str]:
        subject = self.subject
        sizes, libraries = (subject.shape.rows, subject.shape.features), libraries_of(subject.model)
        return subject.job(), digest(sizes, subject.data, this_host().fingerprint, libraries)

    def _of_block(self, fit: Prospect) -> Prospect:
        block = Outline("", fit.belief.seconds, 1)
        block.add(fit.outline)
        return Prospect(block, fit.belief)

    def _from(self, found: Estimate | None) -> Prospect | None:
        return self._of_block(prospect_of(found, self.step_name)) if found and found.complete else None

    def known(self) -> Prospect | None:
        """Runs none of the user's code and reads none of the data, so our thread may call it."""
        subject = self.subject
        if subject.data and (earlier := load_outline(self.store.path, *self._keys())):
            return self._of_block(Prospect.like(earlier, EARLIER_RUN))
        if found := subject.last_estimate(subject.job()):
            return self._from(found)
        work = by_history(FitSpec(subject.model, subject.shape), self.name, self.store, subject.data)
        return self._from(price(work, Machine.here())) if work else None

    def _measured(self, X: Any, y: Any) -> Prospect | None:
        model = self.subject.model
        if _counts_to_its_end(model):
            return self._from(answer(Question(FitSpec(model, self.subject.shape), self.store)).estimate())
        return self._from(estimate(model, X, y, _PROBE_LIMIT_SECONDS, name=self.name, store=self.store.path))

    def at_once(self, X: Any, y: Any) -> Prospect | None:
        """In the user's thread, before the fit."""
        for source in (self.known, lambda: self._measured(X, y) if self.subject.is_read else None):
            try:
                if prospect := source():
                    return prospect
            except Exception as error:  # no fault of ours may stop the fit
                if _from_signal_handler(error):
                    raise
        return None

    def keep(self, ended: Outline) -> None:
        """The next run of the same needs no probe."""
        fits = [part for part in ended.parts.values() if part.name == self.step_name]
        if len(fits) == 1 and fits[0].count == 1 and fits[0].seconds > _SHORTEST_KEPT and self.subject.data:
            [fit] = fits
            save_outline(self.store.path, *self._keys(), Outline(fit.name, fit.seconds, 1, parts=fit.parts))
