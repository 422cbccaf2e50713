"""Puts the fits that a watched script itself calls into the history."""

from collections import Counter
from collections.abc import Callable
from typing import Any

from fptc_store import Store
from fptc_tui.imports import own_imports
from fptc_tui.log import swallowing
from fptc_tui.measure.host import this_host
from fptc_tui.tree import Place

_ALWAYS_RECORDED = 3  # fits of one line; later ones must be long enough to be worth the cost
_WORTH_RECORDING = 0.5


class Recorder:
    def __init__(
        self, store: Store, name: str, say: Callable[[str], None], on_rows: Callable[[int], None]
    ) -> None:
        self._on_rows = on_rows
        self._store, self._name, self._say = store, name, say
        self._quick: Counter[tuple[Place | None, type]] = Counter()
        self._complained = False

    def __call__(
        self, model: Any, place: Place | None, X: Any, y: Any, more: bool
    ) -> Callable[[float], None]:
        def record(seconds: float) -> None:
            self._quick[site] = self._quick[site] + 1 if seconds < _WORTH_RECORDING else 0
            try:
                if subject:
                    with own_imports:
                        fit = subject.record(self._name, seconds, given_more=more)
                        self._on_rows(fit.rows)
                        self._store.journal.append(this_host(), [fit])
            except Exception as error:
                if not self._complained:
                    self._say(f"A fit was not recorded. {error}")
                self._complained = True

        site, subject = (place, type(model)), None
        with swallowing("describing a fit, which may take something other than X and y"):
            if self._quick[site] < _ALWAYS_RECORDED:
                with own_imports:
                    from fptc_tui.data.rows import is_plain_data
                    from fptc_tui.predict.recording import Subject

                    subject = Subject.of(model, X, y) if is_plain_data(X) and is_plain_data(y) else None
        return record
