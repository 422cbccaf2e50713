"""The tables of the prediction benchmark, from its stored results alone."""

import math
import statistics
from collections.abc import Callable
from itertools import pairwise
from typing import Any

from benchmarks.common import Results, error, median, share, table
from fptc_tui.text import duration

Case = dict[str, Any]
Answer = dict[str, Any]
_COSTED_SECONDS = 5  # below this, a probe's least allowance is most of its cost
_LONG_SECONDS = 30
_CLEAR_BYTES = 20e6  # a smaller peak is mostly the allocator's doing
_GROUPS = (
    "forests",
    "logistic regression",
    "boosters",
    "early stopping",
    "other families",
    "workflows",
    "catalogue",
    "unknown classes",
)


def truth(case: Case) -> float:
    return statistics.median(case["truth"])


def answers(case: Case) -> dict[str, list[Answer]]:
    """By method. A question that was refused has none."""
    found = {"**probe**": case["answers"]["probe"], f"probe at {case['commit']}": case["earlier"]}
    found |= {"model": case["answers"]["model"]} | {name: [each] for name, each in case["baselines"].items()}
    return {name: each for name, each in found.items() if each and "seconds" in each[0]}


def _noise(cases: list[Case]) -> str:
    return median(error(a, b) for case in cases for a, b in pairwise(case["truth"]))


def _scores(cases: list[Case], method: str) -> dict[str, object]:
    """Each case counts once, however many times it was predicted."""
    scored = [(truth(case), found) for case in cases if (found := answers(case).get(method))]

    def middle(of: Callable[[float, Answer], float], needs: str = "seconds", least: float = 0) -> list[float]:
        usable = ((real, found) for real, found in scored if needs in found[0] and real >= least)
        return [statistics.median(of(real, each) for each in found) for real, found in usable]

    def holding(of: Callable[[float, Answer], bool], needs: str = "seconds") -> str:
        shares = [
            statistics.fmean(of(real, each) for each in found) for real, found in scored if needs in found[0]
        ]
        return f"{statistics.fmean(shares):.0%}" if shares else "–"

    costs = middle(lambda real, each: each["cost"] / real, "cost", _COSTED_SECONDS)
    return {
        "fits": len(scored),
        "median error": median(middle(lambda real, each: error(each["seconds"], real))),
        "noise": _noise([case for case in cases if method in answers(case)]),
        "within 2×": holding(lambda real, each: 0.5 <= each["seconds"] / real <= 2),
        "cost": median(costs),
        "cost from 30 s": median(middle(lambda real, each: each["cost"] / real, "cost", _LONG_SECONDS)),
        "dearest": format(max(costs), ".0%") if costs else "–",
        "interval holds": holding(lambda real, each: each["low"] <= real <= each["high"], "low"),
        "high/low": median(middle(lambda _, each: each["high"] / each["low"], "low"), ".1f"),
    }


def _memory(name: str, cases: list[Case]) -> list[object]:
    peaks = [(case["answers"]["probe"][0]["peak_bytes"], max(case["peaks"])) for case in cases]
    errors = [error(said, real) for said, real in peaks if real >= _CLEAR_BYTES]
    return [name, len(errors), median(errors), share(each <= 0.3 for each in errors)]


def _miss(case: Case) -> float:
    return statistics.median(
        abs(math.log(each["seconds"] / truth(case))) for each in case["answers"]["probe"]
    )


def _by_estimator(cases: list[Case]) -> str:
    rows = []
    for name, kind in Results("kinds").cases["kinds"]["of"].items():
        own = [case for case in cases if case["estimator"] == name]
        rows.append([name, kind, len(own) or "–", _scores(own, "**probe**")["median error"]])
    return table(["estimator", "kind", "fits", "median error"], rows)


def _one_by_one(cases: list[Case]) -> str:
    rows = []
    for case in cases:
        found = sorted(case["answers"]["probe"], key=lambda each: each["seconds"])
        found = found[len(found) // 2]
        interval = f"{duration(found['seconds'])} ({duration(found['low'])} to {duration(found['high'])})"
        real = (
            [duration(truth(case)), f"{error(found['seconds'], truth(case)):.0%}"]
            if case["truth"]
            else ["no end", "–"]
        )
        said = interval if found["complete"] else "incomplete"
        rows.append([case["key"], said, *real, _noise([case]), duration(found["cost"])])
    return table(["fit", "predicted (90% interval)", "real", "error", "noise", "cost"], rows)


def tables() -> dict[str, str]:
    cases = list(Results("predict").cases.values())
    timed, host = [case for case in cases if case["truth"]], cases[0]["host"]
    groups = {name: [case for case in timed if case["group"] == name] for name in (*_GROUPS, "hard")}
    scores = [
        {"group": name, "method": method, **_scores(members, method)}
        for name, members in groups.items()
        for method in dict.fromkeys(method for case in members for method in answers(case))
    ]
    both = [case for case in timed if f"probe at {case['commit']}" in answers(case)]
    compared = ["**probe**", f"probe at {cases[0]['commit']}"] if both else []
    scores += [{"group": "all that both answer", "method": name, **_scores(both, name)} for name in compared]
    datasets = len({case["dataset"] for case in cases})
    processors = " or an ".join(dict.fromkeys(case["host"]["cpu"] for case in cases))
    return {
        "run": f"{len(cases)} fits on {datasets} datasets, on {host['cores']} shared cores "
        f"of an {processors}, with scikit-learn {host['scikit-learn']}.\n",
        "accuracy": table(list(scores[0]), [list(row.values()) for row in scores]),
        "memory": table(
            ["group", "fits", "median error", "within 30%"],
            [_memory(name, groups[name]) for name in _GROUPS],
        ),
        "estimators": _by_estimator(timed),
        "worst": _one_by_one(sorted(groups["catalogue"], key=_miss)[::-1][: len(groups["catalogue"]) // 10]),
        "hard": _one_by_one([case for case in cases if case["group"] == "hard"]),
    }
