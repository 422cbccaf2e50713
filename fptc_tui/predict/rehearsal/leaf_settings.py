"""The settings of the leaves that a rehearsal has met, and data of each kind to probe them on afterwards."""

import math
import statistics
from collections import defaultdict
from collections.abc import Hashable, Mapping
from contextlib import suppress
from dataclasses import replace
from numbers import Number
from typing import Any

import numpy as np
from joblib.parallel import get_active_backend

from fptc_tui.errors import InputError
from fptc_tui.predict.composites.outline import outline
from fptc_tui.predict.core.estimators import fresh, is_estimator, variant
from fptc_tui.predict.core.machine import Machine
from fptc_tui.predict.core.pricing import seconds_of
from fptc_tui.predict.core.spec import FitSpec, check_parameters, class_codes
from fptc_tui.predict.families.boosters.settings import library_of, patience_of
from fptc_tui.predict.rehearsal.trace import DataKind, Setting, size_class

_NO_EFFECT_ON_COST = "random_state", "seed", "random_seed", "verbose", "verbosity"
_RECALLED = 5
_LABELS_FOR_BALANCE = 1000
_MOST_HELD_BYTES = 500e6  # beyond the first data of each class of leaf


def token(value: Any) -> Hashable:
    """Return a value that is equal for parameters that cost the same."""
    if value is None or isinstance(value, Number | str):
        return "nan" if value != value else value
    if isinstance(value, Mapping):
        return tuple((str(key), token(item)) for key, item in value.items() if key not in _NO_EFFECT_ON_COST)
    if isinstance(value, list | tuple):
        return tuple(map(token, value[:100]))
    if is_estimator(value):
        return type(value).__qualname__, token(value.get_params(deep=False))
    shape = getattr(value, "shape", None)
    return shape if isinstance(shape, tuple) else getattr(value, "__qualname__", type(value).__name__)


def params_of(model: Any) -> dict[str, Hashable]:
    given = model.get_params(deep=False)
    return {key: token(value) for key, value in given.items() if key not in _NO_EFFECT_ON_COST}


def _kind_of(spec: FitSpec) -> DataKind:
    shape, balance = spec.shape, 0
    with suppress(TypeError, ValueError):  # a list or a set of labels in each row
        if shape.classes:
            codes = class_codes(spec.y, _LABELS_FOR_BALANCE)[1]
            balance = int(10 * np.bincount(codes).max() / len(codes))
    sizes = shape.rows, shape.features, shape.stored_per_row ** (0.25 if shape.sparse else 0)
    rows, features, stored = map(size_class, sizes)
    return DataKind(rows, features, stored, shape.classes, balance, tuple(sorted(spec.fit_params)))


def _to_hold(spec: FitSpec) -> FitSpec:
    """Copy what a probe will need."""
    # Later code may change a table's columns, and a callback may belong to a trial that has ended.
    keywords = dict(spec.fit_params)
    if keywords.get("callbacks"):
        keywords["callbacks"] = list(filter(patience_of, keywords["callbacks"]))
    X = spec.X.copy(deep=False) if hasattr(spec.X, "iloc") else spec.X
    return replace(spec, model=None, X=X, fit_params=keywords)


class LeafSettings:
    def __init__(self, machine: Machine) -> None:
        self._machine = machine
        self._known: dict[object, Setting] = {}
        self._ratios: dict[type, list[float]] = defaultdict(list)  # of real fits' seconds to the formula's
        self._latest: dict[tuple[type, DataKind], float] = {}
        self.stood_in: set[type] = set()
        self.held: dict[tuple[type, DataKind], FitSpec] = {}

    @property
    def held_bytes(self) -> float:
        return sum({id(spec.X): spec.shape.bytes for spec in self.held.values()}.values())

    def without_held(self, peak: float) -> float:
        """Take the tables that we keep off a peak."""
        # The real code would have let go of all but one of the tables that we keep.
        largest = max((spec.shape.bytes for spec in self.held.values()), default=0)
        return max(peak - (self.held_bytes - largest), peak / 2)

    def _rough(self, model: Any, like: FitSpec | Setting, threads: int) -> float:
        machine = replace(self._machine, cores=threads)
        return seconds_of(outline(FitSpec(model, like.shape), machine), machine)

    def of(self, spec: FitSpec, threads: int) -> Setting:
        kind, params, data = type(spec.model), params_of(spec.model), _kind_of(spec)
        # The probe comes later, outside whatever `parallel_config` holds now.
        open_jobs = params.get("n_jobs", 1) is None and not library_of(spec.model)
        if jobs := open_jobs and get_active_backend(prefer="threads")[1]:
            params["n_jobs"] = jobs
        if (key := (kind, tuple(params.items()), data, threads)) not in self._known:
            model = fresh(spec.model).set_params(n_jobs=jobs) if jobs else fresh(spec.model)
            self._known[key] = Setting(
                model, params, data, spec.shape, threads, self._rough(model, spec, threads)
            )
        if (kind, data) not in self.held:
            first = all(other is not kind for other, _ in self.held)
            if first or self.held_bytes + spec.shape.bytes < _MOST_HELD_BYTES:
                self.held[kind, data] = _to_hold(spec)
        return self._known[key]

    def on_rows(self, setting: Setting, rows: float) -> float:
        """Return the formula's seconds on another number of rows."""
        fewer = replace(setting, shape=replace(setting.shape, rows=round(rows)))
        return self._rough(setting.model, fewer, setting.threads)

    def expected(self, setting: Setting, rows: int | None = None) -> float:
        """Guess a fit's seconds: from its own real runs, or by its formula and those of its class."""
        if setting.timings and not rows:
            return min(setting.timings[-2:])
        ratio = statistics.median(self._ratios[type(setting.model)][-_RECALLED:] or [1])
        return ratio * (self.on_rows(setting, rows) if rows else setting.rough)

    def latest_like(self, setting: Setting) -> float:
        """Return the seconds of the latest real fit of its class on such data, or infinity."""
        return self._latest.get((type(setting.model), setting.data), math.inf)

    def note_timing(self, setting: Setting, seconds: float) -> None:
        setting.timings.append(seconds)
        self._latest[type(setting.model), setting.data] = seconds
        self._ratios[type(setting.model)].append(seconds / setting.rough)

    def note_too_long(self, setting: Setting, seconds: float) -> None:
        setting.is_too_long = True
        self._latest.pop((type(setting.model), setting.data), None)
        self._ratios[type(setting.model)].append(max(seconds / setting.rough, 1))

    def changed(self, setting: Setting, changes: dict[str, Any]) -> Setting:
        """Return the setting with other parameters, or raise InputError if the leaf would refuse them."""
        if not changes:
            return setting
        params = setting.params | {name: token(value) for name, value in changes.items()}
        key = type(setting.model), tuple(params.items()), setting.data, setting.threads
        if key not in self._known:
            try:
                check_parameters(model := variant(setting.model, **changes))
            except (TypeError, ValueError) as error:
                raise InputError(str(error)) from error
            rough = self._rough(model, setting, setting.threads)
            self._known[key] = Setting(model, params, setting.data, setting.shape, setting.threads, rough)
        return self._known[key]
