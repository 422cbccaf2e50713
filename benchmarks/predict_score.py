"""Scores for the prediction benchmark. Each fit is scored with constants fitted on the other datasets."""

import math
import statistics
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import msgspec
import numpy as np

from benchmarks.common import error, median, print_table, share
from fptc_tui.analysis import constants
from fptc_tui.analysis.constants import Constants

Case = dict[str, Any]
# Kinds of evidence with few cases each share one width.
POOLS = [("trees",), ("flow",), ("rounds", "ensemble"), ("ladder", "kernel", "converging")]


def truth(case: Case) -> float:
    return statistics.fmean(case["truth"])


def width(misses: list[float]) -> float:
    """The conformal 90% bound: a new miss is below it nine times in ten."""
    ranked = sorted(map(abs, misses))
    rank = 0.9 * (len(ranked) + 1)
    return float(np.interp(rank, range(1, len(ranked) + 1), ranked)) if ranked else 0.7


def by_model(case: Case, fitted: Constants) -> float:
    power = fitted.density_power if case["family"] == "forest" else 0
    return case["formula"] * fitted.scale.get(case["family"], 1.0) * case["density"] ** power


def model_kind(case: Case) -> str:
    return "model of a forest" if case["family"] == "forest" else "model"


def fit_constants(cases: list[Case]) -> Constants:
    fitted, families = Constants({}, 0.0, {}), defaultdict(list)
    for case in cases:
        families[case["family"]].append((math.log(case["density"]), math.log(truth(case) / case["formula"])))
    if len({density for density, _ in families["forest"]}) > 2:
        fitted.density_power = round(
            statistics.linear_regression(*zip(*families["forest"], strict=True)).slope, 3
        )
    for family, points in families.items():
        power = fitted.density_power if family == "forest" else 0
        # sag's unknown is its epochs, which the cost model names itself.
        if len(points) > 1 and family != "sag":
            fitted.scale[family] = round(math.exp(statistics.median(r - power * d for d, r in points)), 3)
    misses = defaultdict(list)
    for case in (case for case in cases if truth(case) >= 0.5):
        probe = case["probe"]
        if not probe["doubt"] and not probe["worst"]:
            misses[probe["kind"]].append(math.log(probe["seconds"] / truth(case)))
        misses[model_kind(case)].append(math.log(by_model(case, fitted) / truth(case)))
        if "FPTC" in case["baselines"]:
            misses["fptc"].append(math.log(case["baselines"]["FPTC"][0] / truth(case)))
        if len(case["truth"]) > 1:
            misses["measured"].append(math.log(case["truth"][0] / case["truth"][1]))
    for pool in [*POOLS, ("model",), ("model of a forest",), ("fptc",), ("measured", "history")]:
        fitted.width |= dict.fromkeys(pool, round(width([miss for kind in pool for miss in misses[kind]]), 3))
    # A workflow is a sum of probes of every kind.
    fitted.width["workflow"] = round(
        width([miss for pool in POOLS for kind in pool for miss in misses[kind]]), 3
    )
    return fitted


def answers(case: Case, fitted: Constants) -> Iterator[tuple[str, float, float, tuple[float, float] | None]]:
    """Each method's name, seconds, cost and interval."""
    probe = case["probe"]
    seconds, factor = probe["seconds"], math.exp(math.hypot(fitted.width[probe["kind"]], probe["doubt"]))
    yield "**probe**", seconds, probe["cost"], (seconds / factor, max(seconds * factor, probe["worst"]))
    seconds, factor = by_model(case, fitted), math.exp(fitted.width[model_kind(case)])
    yield "**model**", seconds, 0.0, (seconds / factor, seconds * factor)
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
