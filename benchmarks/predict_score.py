"""Fit the constants, and have `estimate` answer each case with those fitted on the other datasets."""

import math
import statistics
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import pairwise
from typing import Any
from unittest import mock

import msgspec
import numpy as np

from benchmarks.common import Results
from benchmarks.predict_cases import CASES, Case
from fptc_store import Store
from fptc_tui import Estimate, estimate
from fptc_tui.analysis import constants
from fptc_tui.analysis.constants import FITTED, Constants
from fptc_tui.analysis.cost_model import column_terms, evidence
from fptc_tui.predict.composites.structure import innermost
from fptc_tui.predict.core.spec import measure
from fptc_tui.predict.core.work import Tree
from fptc_tui.predict.families.registry import family_of
from fptc_tui.predict.methods import choice

PROBE_KINDS = "trees", "flow", "rounds", "ensemble", "ladder", "kernel", "converging", "general", "workflow"
_BOUND_PER_MEAN_MISS = 1.645 * math.sqrt(math.pi / 2)
_LEAST_SECONDS = 0.5  # a shorter fit is simply run


@contextmanager
def installed(fitted: Constants) -> Iterator[None]:
    with mock.patch.multiple(FITTED, **msgspec.structs.asdict(fitted)):
        yield


@dataclass
class Measured:
    case: Case
    raw: dict[str, Any]
    store: Store

    def __post_init__(self) -> None:
        self.model, self.data = self.case.model(), self.case.data()
        self.shape, self.family = measure(self.model, *self.data).shape, family_of(innermost(self.model)).name
        self.truth = statistics.median(self.raw["truth"] or [0])
        self.works = [msgspec.convert(probe["work"], Tree) for probe in self.raw["probes"]]
        self.is_bare = innermost(self.model) is self.model
        # The answer is linear in the family's scale, so two answers part it from the fixed cost.
        once, twice = (
            self.by_model(Constants({self.family: s}, (math.log(s), 0, 0), {})).seconds for s in (1, 2)
        )
        self.formula, self.fixed = twice - once, 2 * once - twice

    def _ask(self, fitted: Constants, method: str) -> Estimate:
        with installed(fitted):
            options = {"fit_params": self.case.fit_params, "method": method, "store": self.store.path}
            return estimate(self.model, *self.data, **options)

    def by_model(self, fitted: Constants) -> Estimate:
        return self._ask(fitted, "model")

    def by_probe(self, fitted: Constants, work: Tree) -> Estimate:
        with mock.patch.object(choice, "by_probe", return_value=work):
            return self._ask(fitted, "probe")


def width(misses: list[float], others: Sequence[float] = ()) -> float:
    """A normal law's 90% bound, from the mean miss, which one outlier sways less than the deviation.

    `others` count as one more case, so that a kind with few is not overconfident.
    """
    borrowed = [statistics.fmean(map(abs, others))] if others else []
    return round(_BOUND_PER_MEAN_MISS * statistics.fmean([*map(abs, misses), *borrowed] or [0.3]), 3)


def _fit_formulas(cases: list[Measured]) -> Constants:
    ratios, forests = defaultdict(list), []
    for case in cases:
        work = case.truth - case.fixed
        if (
            case.is_bare and work > case.fixed and case.formula > 1e-9
        ):  # else it is lost in the fixed part's noise
            ratios[case.family].append(ratio := math.log(work / case.formula))
            if case.family == "forest":
                forests.append((*column_terms("forest", case.shape), ratio))
    points = np.array(forests).reshape(-1, 4)
    columns = np.linalg.lstsq(points[:, :3], points[:, 3])[0].round(3).tolist()
    ratios["tree"] = ratios["forest"]  # one formula serves both, and few single trees take long enough
    # sag's unknown is its epochs, which the cost model names itself. Unknown estimators share no scale.
    scale = {
        family: round(math.exp(statistics.median(found)), 3)
        for family, found in ratios.items()
        if len(found) > 1 and family not in ("sag", "general")
    }
    return Constants(scale, tuple(columns), {})


def fit_constants(cases: list[Measured]) -> Constants:
    cases = [case for case in cases if case.truth >= _LEAST_SECONDS]
    # Hard cases were picked for going wrong. They would widen a family's interval for its ordinary fits,
    # but are just what the general method has to face.
    cases = [case for case in cases if case.case.group != "hard" or case.family == "general"]
    fitted, misses = _fit_formulas(cases), defaultdict(list)
    for case in cases:
        if works := [work for work in case.works if not work.spread and not getattr(work, "worst", 0)]:
            each = (abs(math.log(case.by_probe(fitted, work).seconds / case.truth)) for work in works)
            misses[works[0].evidence].append(statistics.fmean(each))
        kind = evidence(case.family, case.shape)
        kind = "model" if kind == "columns" and not case.is_bare else kind
        misses[kind].append(math.log(case.by_model(fitted).seconds / case.truth))
        if paper := case.raw["baselines"].get("FPTC"):
            misses["fptc"].append(math.log(paper["seconds"] / case.truth))
        misses["repeated"] += [math.log(a / b) for a, b in pairwise(case.raw["truth"])]
    probes = [miss for kind in PROBE_KINDS for miss in misses[kind]]
    fitted.width = {kind: width(misses[kind], probes) for kind in PROBE_KINDS}
    fitted.width |= {kind: width(misses[kind]) for kind in ("columns", "model", "guess", "fptc")}
    fitted.width |= dict.fromkeys(("measured", "history"), width(misses["repeated"]))
    return fitted


def _answer(found: Estimate, **more: float) -> dict[str, Any]:
    return {key: getattr(found, key) for key in ("seconds", "low", "high", "complete")} | more


def score(results: Results, store: Store, write: bool) -> None:
    """Adds the held-out answers to the results."""
    cases = [Measured(case, results.cases[case.key], store) for case in CASES]
    for name in {case.case.dataset for case in cases}:
        fitted = fit_constants([case for case in cases if case.case.dataset != name])
        for case in (case for case in cases if case.case.dataset == name):
            probes = zip(case.works, case.raw["probes"], strict=True)
            answers = {
                "probe": [_answer(case.by_probe(fitted, work), cost=probe["cost"]) for work, probe in probes],
                "model": [_answer(case.by_model(fitted))],
            }
            raw = {key: value for key, value in case.raw.items() if key != "key"}
            results.add(case.case.key, **raw | {"answers": answers})
    if write:
        constants.PATH.write_bytes(msgspec.json.format(msgspec.json.encode(fit_constants(cases))) + b"\n")
