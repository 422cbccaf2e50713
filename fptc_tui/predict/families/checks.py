"""The checks that every family must pass, ours and other packages' alike."""

import math
import pickle
from dataclasses import replace
from itertools import pairwise
from typing import Any

from fptc_tui.analysis.cost_model import Rates
from fptc_tui.predict.core.machine import Machine
from fptc_tui.predict.core.pricing import price, seconds_of
from fptc_tui.predict.core.spec import FitSpec, measure
from fptc_tui.predict.core.work import Work
from fptc_tui.predict.families.fallback import GENERAL
from fptc_tui.predict.families.family import Family
from fptc_tui.predict.probing.budget import Budget
from fptc_tui.predict.probing.sampler import Sampler
from fptc_tui.predict.probing.trials import Trials

_SIZES = 10, 1000, 10**5, 10**7, 10**9


def _require(holds: object, family: Family, rule: str) -> None:
    if not holds:
        raise AssertionError(f"The family {family.name!r} must {rule}.")


def _check_formulas(family: Family, spec: FitSpec) -> None:
    shapes = [replace(spec.shape, rows=rows) for rows in _SIZES]
    for what, amounts in (
        ("cost", [family.cost(spec.model, shape, Rates()) for shape in shapes]),
        ("memory", [family.memory(spec.model, shape) for shape in shapes]),
    ):
        _require(all(0 < amount < math.inf for amount in amounts), family, f"give a {what} above zero")
        _require(all(a <= b for a, b in pairwise(amounts)), family, f"give more rows no less {what}")


def _check_work(family: Family, work: Any, machine: Machine) -> None:
    _require(isinstance(work, Work), family, "yield Work from its probe")
    _require(0 <= work.setup <= work.seconds, family, "keep the setup within the seconds")
    _require(0 < work.growth <= 4, family, "grow with the rows, by a power of 4 at most")
    _require(pickle.loads(pickle.dumps(work)) == work, family, "yield Work that can be pickled")
    answer = price(work, machine)
    _require(0 < answer.low < answer.seconds < answer.high, family, "yield Work that can be priced")


def check_family(family: Family, model: Any, X: Any, y: Any = None) -> None:
    """Raise AssertionError at the first rule that the family breaks. It runs trial fits in this process."""
    spec, machine = measure(model, X, y), Machine.here()
    _require(family.covers(model), family, "cover this model")
    _require(family is GENERAL or not family.covers(_Stranger()), family, "leave other estimators alone")
    _require(
        family.rounds in (None, *model.get_params()), family, "name a parameter of the model in `rounds`"
    )
    _check_formulas(family, spec)
    before = pickle.dumps((model, X, y))
    prior = seconds_of(family.by_shape(model, spec.shape, machine.rates), machine)
    trials = Trials(model, spec.shape, Sampler(spec), Budget(share=family.share), machine, prior=prior)
    found = list(family.probe(trials))
    _require(found, family, "yield Work from its probe")
    for work in found:
        _check_work(family, work, machine)
    _require(pickle.dumps((model, X, y)) == before, family, "leave the model and the data as they are")


class _Stranger:
    def fit(self, X: Any, y: Any) -> None: ...

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {}
