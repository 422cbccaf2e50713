"""A question, and the method that finds its Work."""

import math
import time
from dataclasses import dataclass, field
from typing import Any

from msgspec.structs import replace

from fptc_store import Host, Store, StoreError
from fptc_tui.errors import InputError, suggest
from fptc_tui.measure.host import this_host
from fptc_tui.predict.composites.outline import outline
from fptc_tui.predict.composites.structure import check_model, estimators_in
from fptc_tui.predict.core.machine import Machine
from fptc_tui.predict.core.pricing import price, seconds_of
from fptc_tui.predict.core.sharing import efficiency_of, shared_by
from fptc_tui.predict.core.spec import FitSpec
from fptc_tui.predict.core.work import Tree, Work
from fptc_tui.predict.families.boosters.settings import NOT_PRICED, asks_for_gpu, gpu_settings, library_of
from fptc_tui.predict.families.registry import added
from fptc_tui.predict.families.warm_start import from_solution, remainder, resumes
from fptc_tui.predict.methods.fptc import by_fptc
from fptc_tui.predict.methods.history import by_history
from fptc_tui.predict.methods.probe import by_probe
from fptc_tui.predict.methods.shape import by_shape
from fptc_tui.predict.options import METHODS, MOST_CORES
from fptc_tui.warning import CodedWarning

_WINDING_UP_SECONDS = 0.03
_WINDING_UP_SHARE = 0.03  # of a long budget, whose answer may be a large tree
_LABELS_PER_SECOND = 1_000_000  # of budget, that may be looked through for classes


def most_labels(budget: float | None) -> int | None:
    return None if budget is None else math.ceil(_LABELS_PER_SECOND * max(budget, 0.01))


@dataclass(frozen=True)
class Question:
    spec: FitSpec
    store: Store
    method: str = "auto"
    budget: float | None = None
    name: str | None = None
    host: Host | None = None  # None is this one
    start: float = field(default_factory=time.monotonic)  # of the budget
    cores: int | None = None  # to answer for; None is the host's own
    free_bytes: float | None = None  # likewise
    vectorising: dict[str, float] = field(default_factory=dict)  # a row's seconds, for each column of text
    load_seconds: float | None = None  # of its data, where that was timed
    effort: float | None = None
    is_allocated: bool = False  # the fit will have its cores to itself, as on a partition

    @property
    def can_probe(self) -> bool:
        return self.spec.X is not None and self.host is None

    def machine(self) -> Machine:
        """Return the machine where the Work is found, which need not be what it is priced for."""
        return Machine.of(self.host) if self.host else Machine.here()

    def until(self, share: float) -> float:
        """Return when that share of the budget is gone."""
        return math.inf if self.budget is None else self.start + share * self.budget

    @property
    def deadline(self) -> float:
        """When trials must end. What is left is for pricing."""
        if self.budget is None:
            return math.inf
        return self.until(1 - _WINDING_UP_SHARE) - min(_WINDING_UP_SECONDS, self.budget / 3)


def _shared_like(work: Work, usual: Tree, machine: Machine) -> Work:
    """Give Work the workers of its formula."""
    # Tracked fits give the time on these cores, and the formula how others would change it.
    here, anywhere = price(usual, machine), price(usual, Machine(MOST_CORES))
    work = replace(work, peak_bytes=here.peak_bytes)
    if anywhere.cores == 1:
        return work
    usual = usual.times(work.seconds / here.seconds)
    gain = seconds_of(usual, Machine(1)) / seconds_of(usual, Machine(2))
    work = replace(work, workers=None if anywhere.cores == MOST_CORES else anywhere.cores)
    return shared_by(work, here.cores, max(efficiency_of(gain, 2), 0))


def _from_history(question: Question, machine: Machine) -> tuple[Tree | None, list[str]]:
    spec = question.spec
    try:
        work = by_history(spec, question.name, question.store)
    except StoreError as error:
        return None, [CodedWarning("store-fault", str(error))]
    if not work:
        return None, []
    return _shared_like(work, outline(spec, machine, until=0), machine), []


def _refuse_gpu(model: Any) -> None:
    parts = estimators_in(model)
    spaces = [getattr(each, name, {}) for each in parts for name in ("param_grid", "param_distributions")]
    grids = [grid for space in spaces for grid in (space if isinstance(space, list) else [space])]
    searched = any(map(library_of, parts)) and any(gpu_settings(g) for g in grids if isinstance(g, dict))
    if searched or any(map(asks_for_gpu, parts)):
        raise InputError(
            f"{NOT_PRICED} Ask without the GPU setting, or `track` three real fits and ask again."
        )


def _by_method(question: Question, machine: Machine) -> Tree:
    spec, method, can_probe = question.spec, question.method, question.can_probe
    if method == "fptc":
        return by_fptc(spec.model, spec.shape, question.store, question.host or this_host())
    if method == "probe" and not can_probe:
        raise InputError("A probe needs the data, and runs on this host only. Use --method model.")
    learned, warnings = _from_history(question, machine) if method == "auto" and can_probe else (None, [])
    if learned:
        return learned
    _refuse_gpu(spec.model)
    spec = FitSpec(remainder(spec.model), spec.shape, spec.X, spec.y, spec.fit_params)
    if method == "model" or not can_probe:
        return by_shape(spec, machine, question.store, question.host, question.until(0.25), method == "model")
    work = by_probe(
        spec, machine, question.store, question.deadline, most_labels(question.budget), question.effort
    )
    return (from_solution(work) if resumes(question.spec.model) else work).warned(*warnings)


def find_work(question: Question, machine: Machine) -> Tree:
    if question.method not in METHODS:
        raise InputError(f"There is no method {question.method!r}. {suggest(str(question.method), METHODS)}")
    check_model(question.spec.model)
    broken_families = added()[1]
    return _by_method(question, machine).warned(*broken_families)
