"""Short trials in the caller's own process, for a budget that would end before the worker has started.

Nothing here can be killed. So only scikit-learn's own code runs, of our families, on bounded samples.
"""

import copy
import sys
import threading
import time
import traceback
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from numbers import Number
from typing import Any

import numpy as np
from msgspec.structs import replace

from fptc_tui.data.shape import shape_of
from fptc_tui.errors import InputError
from fptc_tui.measure.contention import LoadMeter
from fptc_tui.measure.process import cause_of
from fptc_tui.predict.composites.structure import estimators_in, innermost, is_search
from fptc_tui.predict.core.estimators import is_estimator, unfitted
from fptc_tui.predict.core.machine import Machine
from fptc_tui.predict.core.spec import FitSpec
from fptc_tui.predict.families import linear, svm
from fptc_tui.predict.families.registry import OURS, family_of
from fptc_tui.predict.probing.budget import Budget
from fptc_tui.predict.probing.sampler import Sample, Sampler
from fptc_tui.predict.probing.trials import FEWEST_ROWS, Trials
from fptc_tui.predict.rehearsal.context import TraceContext
from fptc_tui.predict.rehearsal.model_probe import probe_or_run
from fptc_tui.predict.worker.client import ProbeOutcome

_MARGIN = 0.45  # of the time left, that a trial may be planned to take
_CELLS_PER_SECOND = 10e6  # of budget; larger data is sampled first
_KERNEL_STEP_SECONDS = 1e-8  # an iteration of libsvm, for each row
_SIMPLE_STEPS = {  # a few passes over the rows
    *("Pipeline", "ColumnTransformer", "SimpleImputer", "OneHotEncoder", "OrdinalEncoder", "Normalizer"),
    *("StandardScaler", "MinMaxScaler", "MaxAbsScaler", "RobustScaler", "QuantileTransformer"),
    *("CountVectorizer", "TfidfVectorizer", "TfidfTransformer"),
}
_PLAIN = type(None), Number, str, slice, np.generic, np.ndarray, np.random.RandomState
_turn = threading.Lock()
_this_thread = threading.local()


class _OutOfReach(BaseException):
    """Ends trials that would take too long."""

    # No `except Exception` of a probe may take this for a trial that failed.


class _Unending(_OutOfReach):
    def __init__(self, seconds: float) -> None:
        self.seconds = seconds


class _IfInTrial(type):
    def __subclasscheck__(cls, category: type) -> bool:
        return getattr(_this_thread, "in_trial", False)


class _TrialWarning(Warning, metaclass=_IfInTrial):
    """Matches every warning of a thread in a trial. `catch_warnings` would silence the other threads too."""


@contextmanager
def _quiet() -> Iterator[None]:
    warnings.filterwarnings("ignore", category=_TrialWarning)
    filters, _this_thread.in_trial = warnings.filters, True
    try:
        yield
    finally:
        # scikit-learn's own threads swap the list, and can leave the wrong one in place.
        warnings.filters, _this_thread.in_trial = filters, False
        with suppress(ValueError):
            warnings.filters.remove(("ignore", None, _TrialWarning, None, 0))  # type: ignore[attr-defined]


def _is_harmless(value: Any) -> bool:
    if isinstance(value, dict | list | tuple):
        return all(map(_is_harmless, value.values() if isinstance(value, dict) else value))
    if not is_estimator(value):
        return isinstance(value, _PLAIN) or (isinstance(value, type) and issubclass(value, np.generic))
    kind, params = type(value), value.get_params(deep=False)
    known = kind.__module__.startswith("sklearn.") and (
        kind.__name__ in _SIMPLE_STEPS or family_of(value) in OURS
    )
    reaches_out = params.get("memory") or hasattr(value, "_skl_callbacks")
    # Splitting by absolute error takes the square of the rows, which no formula of ours has.
    return known and not reaches_out and params.get("criterion") != "absolute_error" and _is_harmless(params)


def _shares_a_generator(model: Any) -> bool:
    """Say whether a trial would change the caller's random state."""
    # libsvm and liblinear each have one random generator for the process, which a trial would reseed.
    if family_of(innermost(model)) not in (svm.KERNEL, linear.LIBLINEAR):
        return False
    others = (frame for thread, frame in sys._current_frames().items() if thread != threading.get_ident())
    return any(
        "sklearn/svm" in frame.f_code.co_filename for top in others for frame, _ in traceback.walk_stack(top)
    )


def suits(spec: FitSpec) -> bool:
    model = spec.model.estimator if is_search(spec.model) else spec.model
    keywords = {key.rpartition("__")[2] for key in spec.fit_params}
    return (
        not TraceContext.running  # a rehearsed script may ask, and its trials would be stand-ins
        and keywords <= {"sample_weight", "groups"}
        and _is_harmless(model)
        and family_of(innermost(model)) in OURS
    )


@dataclass
class _Guard:
    deadline: float
    classes: int
    machine: Machine
    rows: int = 0  # of the latest trial

    def _least_seconds(self, model: Any, sample: Sample) -> float:
        """Price one round by its formula. Trials of more are planned from measured ones."""
        family = family_of(model)
        if family not in OURS or not family.rounds:
            return 0
        setattr(model := copy.copy(model), family.rounds, 1)
        return family.seconds(model, shape_of(sample.X, self.classes), self.machine.rates)

    @contextmanager
    def __call__(self, model: Any, sample: Sample) -> Iterator[None]:
        left, self.rows = self.deadline - time.monotonic(), sample.rows
        if (
            not _is_harmless(model)
            or _shares_a_generator(model)
            or self._least_seconds(model, sample) >= left
        ):
            raise _OutOfReach
        for each in estimators_in(model):
            # With no seed, a trial would draw from the caller's generator.
            if getattr(each, "random_state", 0) is None:
                each.random_state = 0
            if getattr(each, "verbose", 0):
                each.verbose = 0
        kernel, cap = innermost(model), 0
        if family_of(kernel) is svm.KERNEL:  # its iterations have no bound
            most = min(
                int(left / (_KERNEL_STEP_SECONDS * (sample.rows + 50) * max(self.classes, 2))) + 1, 2**30
            )
            if not 0 <= kernel.max_iter <= most:
                kernel.max_iter = cap = most
        start = time.monotonic()
        yield
        if cap and np.max(kernel.n_iter_) >= cap:
            raise _Unending(time.monotonic() - start)


def _probe(sampler: Sampler, machine: Machine, deadline: float, effort: float | None = None) -> ProbeOutcome:
    whole, outcome = sampler.spec.shape, ProbeOutcome(began=True)
    affordable = max(_CELLS_PER_SECOND * (deadline - time.monotonic()) / whole.stored_per_row, FEWEST_ROWS)
    if affordable < whole.rows:
        sampler = Sampler(sampler.smaller(affordable))
    shape = sampler.spec.shape
    guard, budget = _Guard(deadline, shape.classes, machine), Budget(deadline, margin=_MARGIN, effort=effort)
    load = LoadMeter()
    try:
        for work in probe_or_run(
            Trials(unfitted(sampler.spec.model), shape, sampler, budget, machine, guard)
        ):
            outcome.work = replace(work.grown(whole.rows / shape.rows), load=load.slowdown())
            if time.monotonic() >= deadline:
                raise _OutOfReach
    except _Unending as error:
        outcome.cut_short, outcome.unending, outcome.silence = True, True, error.seconds
    except _OutOfReach:
        outcome.cut_short = True
    except Exception as error:
        if guard.rows >= whole.rows and outcome.work is None:
            raise InputError(f"This fit would fail: {cause_of(error)}") from error
        outcome.failure = cause_of(error)
    return outcome


def probe_in_process(
    sampler: Sampler, machine: Machine, deadline: float, effort: float | None = None
) -> ProbeOutcome:
    if not _turn.acquire(timeout=max(deadline - time.monotonic(), 0)):
        return ProbeOutcome(cut_short=True)
    try:
        with _quiet():
            return _probe(sampler, machine, deadline, effort)
    finally:
        _turn.release()
