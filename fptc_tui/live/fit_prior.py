"""What a tracked fit is expected to take, from the cheapest source that will do."""

import signal
import traceback
from dataclasses import dataclass
from typing import Any

from fptc_store import Store, digest
from fptc_store.outlines import Outlines
from fptc_tui import log
from fptc_tui.analysis import priors
from fptc_tui.instrument.registry import counter_of
from fptc_tui.live.forecast.prior_estimate import PriorEstimate
from fptc_tui.measure.host import this_host
from fptc_tui.measure.limits import gpu_conditions
from fptc_tui.predict.answering import answer
from fptc_tui.predict.core.estimate import Estimate
from fptc_tui.predict.core.machine import Machine
from fptc_tui.predict.core.pricing import price
from fptc_tui.predict.core.spec import FitSpec, measure
from fptc_tui.predict.methods.choice import Question, most_labels
from fptc_tui.predict.methods.history import by_history, libraries_of
from fptc_tui.predict.recording import Subject
from fptc_tui.tree import Node

_PROBE_LIMIT_SECONDS = 30
SHORTEST_KEPT = 1.0  # seconds, of a run whose outline is stored
_STOPS = "n_iter_no_change", "early_stopping_rounds", "early_stopping_round"


def _counts_to_its_end(model: Any) -> bool:
    """Say whether its counter will soon tell more than a probe could."""
    rounds = hasattr(model, "n_estimators") or hasattr(model, "tree_count_")
    rounds |= getattr(model, "early_stopping", None) is False and hasattr(model, "max_leaf_nodes")
    stops = hasattr(model, "n_estimators") and any(getattr(model, name, None) for name in _STOPS)
    return bool(counter_of(type(model))) and rounds and not stops


def _from_signal_handler(error: Exception) -> bool:
    """Say whether an error came from a signal handler, such as the user's own alarm."""
    handlers = {getattr(signal.getsignal(number), "__code__", None) for number in signal.valid_signals()}
    return any(frame.f_code in handlers for frame, _ in traceback.walk_tb(error.__traceback__))


@dataclass(frozen=True)
class FitPrior:
    subject: Subject
    name: str | None
    store: Store

    @property
    def step_name(self) -> str:
        return f"{type(self.subject.model).__name__}.fit"

    @property
    def _outlines(self) -> Outlines:
        return self.store.outlines(self.subject.job())

    def _conditions(self) -> str:
        subject = self.subject
        sizes, libraries = (subject.shape.rows, subject.shape.features), libraries_of(subject.model)
        return digest(sizes, subject.data, this_host().fingerprint, libraries, *gpu_conditions())

    def _of_block(self, fit: PriorEstimate) -> PriorEstimate:
        block = Node("", fit.prior.seconds, 1)
        block.add(fit.outline)
        return PriorEstimate(block, fit.prior)

    def _from(self, found: Estimate | None) -> PriorEstimate | None:
        return self._of_block(PriorEstimate.of(found, self.step_name)) if found and found.complete else None

    def known(self) -> PriorEstimate | None:
        """Look up what is already known. This runs no code and reads no data, so our thread may call it."""
        subject = self.subject
        if subject.data and (earlier := self._outlines.load(self._conditions())):
            return self._of_block(PriorEstimate.like(earlier, priors.EARLIER_RUN_DEVIATION))
        if found := subject.last_estimate(subject.job()):
            return self._from(found)
        work = by_history(FitSpec(subject.model, subject.shape), self.name, self.store, subject.data)
        return self._from(price(work, Machine.here())) if work else None

    def _measured(self, X: Any, y: Any) -> PriorEstimate | None:
        model = self.subject.model
        if _counts_to_its_end(model):
            return self._from(answer(Question(FitSpec(model, self.subject.shape), self.store)).estimate())
        spec = measure(model, X, y, None, most_labels(_PROBE_LIMIT_SECONDS))
        return self._from(
            answer(Question(spec, self.store, "auto", _PROBE_LIMIT_SECONDS, self.name)).estimate()
        )

    def at_once(self, X: Any, y: Any) -> PriorEstimate | None:
        """Find a prior by a probe if need be, in the user's thread and before the fit."""
        for source in (self.known, lambda: self._measured(X, y) if self.subject.is_read else None):
            try:
                if expected := source():
                    return expected
            except Exception as error:  # no fault of ours may stop the fit
                if _from_signal_handler(error):
                    raise
                log.fault("predicting a tracked fit", error)
        return None

    def keep(self, ended: Node) -> None:
        """Store this run's outline, so that the next run of the same fit needs no probe."""
        fits = [part for part in ended.parts if part.name == self.step_name]
        if len(fits) == 1 and fits[0].count == 1 and fits[0].seconds > SHORTEST_KEPT and self.subject.data:
            with log.swallowing("storing a fit's outline"):
                self._outlines.save(
                    self._conditions(), Node(self.step_name, fits[0].seconds, 1, parts=fits[0].parts).stored()
                )
