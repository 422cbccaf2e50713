"""Scores for the prediction benchmark. Each fit is scored with constants fitted on the other datasets."""

import math
import statistics
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import msgspec
import numpy as np

from benchmarks.common import error, median, print_table, share
from fptc_tui.analysis import constants
from fptc_tui.analysis.constants import Constants
from fptc_tui.analysis.cost_model import column_terms, evidence, on_real_data
from fptc_tui.data.shape import Shape

Case = dict[str, Any]
PROBE_KINDS = "trees", "flow", "rounds", "ensemble", "ladder", "kernel", "converging", "general"
_BOUND_PER_MEAN_MISS = 1.645 * math.sqrt(math.pi / 2)


def truth(case: Case) -> float:
    return statistics.fmean(case["truth"])


def width(misses: list[float], others: Sequence[float] = ()) -> float:
    """A normal law's 90% bound, from the mean miss, which one outlier sways less than the deviation.

    `others` count as one more case, so that a kind with few is not overconfident.
    """
    borrowed = [statistics.fmean(map(abs, others))] if others else []
    return round(_BOUND_PER_MEAN_MISS * statistics.fmean([*map(abs, misses), *borrowed] or [0.3]), 3)


def by_model(case: Case, fitted: Constants) -> float:
    return case["fixed"] + case["formula"] * on_real_data(case["family"], Shape(**case["shape"]), fitted)


def model_kind(case: Case) -> str:
    return evidence(case["family"], Shape(**case["shape"]))


def _fit_formulas(cases: list[Case]) -> Constants:
    ratios, forests = defaultdict(list), []
    for case in cases:
        work = truth(case) - case["fixed"]
        if work <= case["fixed"] or not case["formula"]:  # the rest is lost in the fixed part's noise
            continue
        ratios[case["family"]].append(ratio := math.log(work / case["formula"]))
        if case["group"] == "forest":
            forests.append((*column_terms("forest", Shape(**case["shape"])), ratio))
    points = np.array(forests).reshape(-1, 4)
    columns = np.linalg.lstsq(points[:, :3], points[:, 3])[0].round(3).tolist()
    # sag's unknown is its epochs, which the cost model names itself.
    scale = {
        family: round(math.exp(statistics.median(found)), 3)
        for family, found in ratios.items()
        if len(found) > 1 and family != "sag"
    }
    return Constants(scale, tuple(columns), {})


def fit_constants(cases: list[Case]) -> Constants:
    fitted, misses = _fit_formulas(cases), defaultdict(list)
    for case in (case for case in cases if truth(case) >= 0.5):
        probe = case["probe"]
        if not probe["doubt"] and not probe["worst"]:
            misses[probe["kind"]].append(math.log(probe["seconds"] / truth(case)))
        misses[model_kind(case)].append(math.log(by_model(case, fitted) / truth(case)))
        if "FPTC" in case["baselines"]:
            misses["fptc"].append(math.log(case["baselines"]["FPTC"][0] / truth(case)))
        if len(case["truth"]) > 1:
            misses["measured"].append(math.log(case["truth"][0] / case["truth"][1]))
    probes = [miss for kind in PROBE_KINDS for miss in misses[kind]]
    fitted.width = {kind: width(misses[kind], probes) for kind in PROBE_KINDS}
    fitted.width |= {kind: width(misses[kind]) for kind in ("columns", "model", "fptc", "measured")}
    # A workflow is a sum of probes of every kind, and history is made of measured fits.
    fitted.width |= {"workflow": width(probes), "history": fitted.width["measured"]}
    return fitted


def answers(case: Case, fitted: Constants) -> Iterator[tuple[str, float, float, tuple[float, float] | None]]:
    """Each method's name, seconds, cost and interval."""
    probe = case["probe"]
    seconds, factor = probe["seconds"], math.exp(math.hypot(fitted.width[probe["kind"]], probe["doubt"]))
    yield "**probe**", seconds, probe["cost"], (seconds / factor, max(seconds * factor, probe["worst"]))
    seconds, factor = by_model(case, fitted), math.exp(fitted.width[model_kind(case)])
    yield "**model**", seconds, 0.0, (seconds / factor, seconds * factor)
    if case["group"] == "forest":
        seconds = case["fixed"] + case["formula"] * fitted.scale["forest"]
        factor = math.exp(fitted.width["model"])
        yield "model, given only the sizes", seconds, 0.0, (seconds / factor, seconds * factor)
    for name, (seconds, cost) in case["baselines"].items():
        yield name, seconds, cost, None


def _row(scored: list[tuple[float, float, float, tuple[float, float] | None]]) -> list[object]:
    bounded = [(actual, interval) for actual, _, _, interval in scored if interval]
    return [
        len(scored),
        median(error(seconds, actual) for actual, seconds, _, _ in scored),
        share(0.5 <= seconds / actual <= 2 for actual, seconds, _, _ in scored),
        median(cost / actual for actual, _, cost, _ in scored if actual >= 5 and cost),
        share(low <= actual <= high for actual, (low, high) in bounded),
        median((high / low for _, (low, high) in bounded), ".2f"),
    ]


def report(cases: list[Case], write: bool) -> None:
    datasets = {case["dataset"] for case in cases}
    held_out = {name: fit_constants([case for case in cases if case["dataset"] != name]) for name in datasets}
    counted = [case for case in cases if truth(case) >= 1]
    by_group, by_family = defaultdict(list), defaultdict(list)
    for case in counted:
        for method, *answer in answers(case, held_out[case["dataset"]]):
            by_group[case["group"], method].append((truth(case), *answer))
            if case["group"] == "other" and method == "**probe**":
                by_family[case["family"]].append((truth(case), *answer))
    columns = ["fits", "median error", "within 2×", "cost, fits ≥ 5 s", "interval holds", "high/low"]
    print_table(["model", "method", *columns], [[*key, *_row(scored)] for key, scored in by_group.items()])
    print_table(
        ["other family", *columns], [[name, *_row(scored)] for name, scored in sorted(by_family.items())]
    )
    for group in dict.fromkeys(case["group"] for case in counted):
        pairs = [case["truth"] for case in counted if case["group"] == group and len(case["truth"]) > 1]
        noise = median(error(*pair) for pair in pairs)
        print(f"Noise between repeated fits, {group}: {noise} ({len(pairs)} pairs)")
    if write:
        constants.PATH.write_bytes(msgspec.json.format(msgspec.json.encode(fit_constants(cases))) + b"\n")
