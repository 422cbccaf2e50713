"""A watched script's process is ours, so each library is hooked as the script imports it."""

from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import wrapt

from fptc_store import Store
from fptc_tui.imports import own_imports
from fptc_tui.live import fits, hooks, studies
from fptc_tui.live.hiding import UNSEEN, hidden
from fptc_tui.measure.host import this_host
from fptc_tui.predict.core.work import Place

_ALWAYS_RECORDED = 3  # fits of one line; later ones must be long enough to be worth the cost
_WORTH_RECORDING = 0.5


def _scikit_learn(base: Any) -> None:
    @hidden
    def new(kind: Any, /, *arguments: Any, **keywords: Any) -> Any:
        hooks.rehook(kind)
        with UNSEEN:
            if (make := super(base.BaseEstimator, kind).__new__) is not object.__new__:
                return make(kind, *arguments, **keywords)
            # `object` checks this only for a class that has no `__new__` but its own.
            if (arguments or keywords) and kind.__init__ is object.__init__ and kind.__new__ is new:
                raise TypeError(f"{kind.__name__}() takes no arguments")
            return make(kind)

    base.BaseEstimator.__new__ = staticmethod(new)


def _booster(library: Any) -> None:
    for name in ("train", "cv"):
        hooks.hook_function(library, name, fits.train)


_HOOKS: dict[str, Callable[[Any], None]] = {
    "joblib": hooks.hook_joblib,
    "sklearn.base": _scikit_learn,
    "lightgbm": _booster,
    "xgboost": _booster,
    "catboost": lambda library: hooks.hook_classes(library.CatBoost.__subclasses__()),
    "optuna": lambda library: hooks.hook_function(library.Study, "optimize", studies.optimize),
}


def hook_libraries() -> None:
    def hook(library: Any) -> None:
        with suppress(Exception):  # another version, or the user's own module of that name
            _HOOKS[library.__name__](library)

    for name in _HOOKS:
        wrapt.register_post_import_hook(hook, name)


class Recorder:
    """Of the fits that the script itself calls."""

    def __init__(self, store: Store, name: str, say: Callable[[str], None]) -> None:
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
                        self._store.journal.append(this_host(), [fit])
            except Exception as error:
                if not self._complained:
                    self._say(f"A fit was not recorded. {error}")
                self._complained = True

        site, subject = (place, type(model)), None
        with suppress(Exception):  # it takes something other than X and y
            if self._quick[site] < _ALWAYS_RECORDED:
                with own_imports:
                    from fptc_tui.data.rows import is_plain_data
                    from fptc_tui.predict.recording import Subject

                    subject = Subject.of(model, X, y) if is_plain_data(X) and is_plain_data(y) else None
        return record
