"""Fit the constants, and price each case with those fitted on the other datasets."""

import math
import statistics
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any
from unittest import mock

import msgspec
import numpy as np
from scipy.optimize import brentq

from benchmarks.cases import Case
from benchmarks.common import Results
from benchmarks.predict_cases import CASES
from fptc_tui import Estimate
from fptc_tui.analysis import constants
from fptc_tui.analysis.constants import FITTED, Constants
from fptc_tui.analysis.cost_model import Rates, column_terms
from fptc_tui.data.shape import Shape
from fptc_tui.predict.composites.outline import outline
from fptc_tui.predict.composites.structure import innermost
from fptc_tui.predict.core.machine import Machine
from fptc_tui.predict.core.pricing import price
from fptc_tui.predict.core.spec import FitSpec
from fptc_tui.predict.core.work import Tree, Work
from fptc_tui.predict.families.catalogue.laws import KINDS
from fptc_tui.predict.families.registry import family_of, has_formula
from fptc_tui.predict.families.warm_start import remainder

PROBE_KINDS = (
    *("trees", "flow", "rounds", "boosted", "stopping", "ensemble", "ladder", "kernel", "converging"),
    *("general", "workflow", *KINDS),
)
_BOUND_PER_MEAN_MISS = 1.645 * math.sqrt(math.pi / 2)
_LEAST_SECONDS = 0.5  # a shorter fit is simply run
_LEAST_WIDTH = 0.1
Miss = tuple[float, float]  # the logarithm of an answer over the truth, and the spread that it gave itself


@contextmanager
def installed(fitted: Constants) -> Iterator[None]:
    with mock.patch.multiple(FITTED, **msgspec.structs.asdict(fitted)):
        yield


@dataclass
class Measured:
    case: Case
    raw: dict[str, Any]

    def __post_init__(self) -> None:
        self.machine = replace(Machine.here(), rates=Rates(**self.raw["rates"]))
        model, self.shape = remainder(self.case.model()), Shape(**self.raw["shape"])
        self.spec, self.family = FitSpec(model, self.shape), family_of(innermost(model)).name
        self.truth = statistics.median(self.raw["truth"] or [0])
        self.works = [msgspec.convert(probe["work"], Tree) for probe in self.raw["probes"]]
        self.has_formula = has_formula(model)
        self.evidence = outline(self.spec, self.machine).evidence
        # The answer is linear in the family's scale, so two answers part it from the fixed cost.
        once, twice = (
            self.by_model(Constants({self.family: s}, (math.log(s), 0, 0), {})).seconds for s in (1, 2)
        )
        self.formula, self.fixed = twice - once, 2 * once - twice

    def by_model(self, fitted: Constants) -> Estimate:
        with installed(fitted):
            return price(outline(self.spec, self.machine), self.machine)

    def by_probe(self, fitted: Constants, work: Tree) -> Estimate:
        with installed(fitted):
            return price(work, self.machine)


def width(misses: list[Miss], others: Sequence[Miss] = ()) -> float:
    """A normal law's 90% bound, from the mean miss, which one outlier sways less than the deviation.

    `others` count as one more case, so that a kind with few is not overconfident.
    """
    borrowed = [(statistics.fmean(abs(miss) for miss, _ in others), 0.0)] if others else []

    def excess(bound: float) -> float:
        each = (abs(miss) / math.hypot(bound, spread) for miss, spread in [*misses, *borrowed] or [(0.3, 0)])
        return _BOUND_PER_MEAN_MISS * statistics.fmean(each) - 1

    return round(brentq(excess, _LEAST_WIDTH, 100), 3) if excess(_LEAST_WIDTH) > 0 else _LEAST_WIDTH


def _fit_formulas(cases: list[Measured]) -> Constants:
    ratios, forests = defaultdict(list), []
    for case in cases:
        work = case.truth - case.fixed
        # Less is lost in the fixed part's noise. Estimators with no formula of their own share no scale.
        if case.has_formula and work > case.fixed and case.formula > 1e-9:
            ratios[case.family].append(ratio := math.log(work / case.formula))
            if case.family == "forest":
                forests.append((*column_terms("forest", case.shape), ratio))
    points = np.array(forests).reshape(-1, 4)
    columns = np.linalg.lstsq(points[:, :3], points[:, 3])[0].round(3).tolist()
    # sag's unknown is its epochs, which the cost model names itself.
    scale = {
        family: round(math.exp(statistics.median(found)), 3)
        for family, found in ratios.items()
        if len(found) > 1 and family != "sag"
    }
    return Constants(scale, tuple(columns), {})


def _own_spread(case: Measured, work: Tree) -> float:
    bare = Constants({}, (0, 0, 0), {work.evidence: 0.0})
    found = case.by_probe(bare, work)
    return math.log(found.seconds / found.low)


def fit_constants(cases: list[Measured]) -> Constants:
    # Hard cases were picked for going wrong, and would widen a family's interval for its ordinary fits.
    cases = [case for case in cases if case.truth >= _LEAST_SECONDS and case.case.group != "hard"]
    fitted, misses = _fit_formulas(cases), defaultdict(list)
    for case in cases:
        if works := [w for w in case.works if w.complete and not (isinstance(w, Work) and w.worst)]:
            each = (abs(math.log(case.by_probe(fitted, work).seconds / case.truth)) for work in works)
            misses[works[0].evidence].append((statistics.fmean(each), _own_spread(case, works[0])))
        misses[case.evidence].append((math.log(case.by_model(fitted).seconds / case.truth), 0.0))
        if paper := case.raw["baselines"].get("FPTC"):
            misses["fptc"].append((math.log(paper["seconds"] / case.truth), 0.0))
        misses["repeated"] += [(math.log(a / b), 0.0) for a, b in pairwise(case.raw["truth"])]
    probes = [miss for kind in PROBE_KINDS for miss in misses[kind]]
    fitted.width = {kind: width(misses[kind], probes) for kind in PROBE_KINDS}
    fitted.width |= {kind: width(misses[kind]) for kind in ("columns", "model", "guess", "fptc")}
    fitted.width |= dict.fromkeys(("measured", "history"), width(misses["repeated"]))
    return fitted


def _answer(found: Estimate, **more: float) -> dict[str, Any]:
    return {key: getattr(found, key) for key in ("seconds", "low", "high", "complete", "peak_bytes")} | more


def score(results: Results, write: bool) -> None:
    """Adds the held-out answers to the results."""
    cases = [Measured(case, results.cases[case.key]) for case in CASES]
    for name in {case.case.dataset for case in cases}:
        fitted = fit_constants([case for case in cases if case.case.dataset != name])
        for case in (case for case in cases if case.case.dataset == name):
            probes = zip(case.works, case.raw["probes"], strict=True)
            case.raw["answers"] = {
                "probe": [_answer(case.by_probe(fitted, work), cost=probe["cost"]) for work, probe in probes],
                "model": [_answer(case.by_model(fitted))],
            }
    results.keep([case.key for case in CASES])
    if write:
        constants.PATH.write_bytes(msgspec.json.format(msgspec.json.encode(fit_constants(cases))) + b"\n")
