"""The tables, from the stored results alone."""

import math
import statistics
from collections.abc import Iterable
from typing import Any

from benchmarks.common import Results, error, median, share, table
from fptc_tui.text import duration

LONG_SECONDS = 60
OTHER_EFFORTS = 0.01, 0.2
_REST_COSTED_SECONDS = 30
_REST = "the rest of scikit-learn"
_WORST = 10
Case = dict[str, Any]


def _real(case: Case) -> float:
    return statistics.fmean(run["seconds"] for run in case["runs"])


def _miss(case: Case) -> float:
    return statistics.fmean(math.log(each["seconds"] / _real(case)) for each in case["usual"])


def _scores(scored: list[tuple[Case, Any]], costed_from: float = LONG_SECONDS) -> dict[str, object]:
    pairs = [(_real(case), answer) for case, answer in scored]
    ratios = [answer["seconds"] / real for real, answer in pairs]
    return {
        "fits": len({case["key"] for case, _ in scored}),
        "median error": median(abs(ratio - 1) for ratio in ratios),
        "bias": median((ratio - 1 for ratio in ratios), "+.1%"),
        "within 2×": share(0.5 <= ratio <= 2 for ratio in ratios),
        "interval holds": share(answer["low"] <= real <= answer["high"] for real, answer in pairs),
        "high/low": median((answer["high"] / answer["low"] for _, answer in pairs), ".1f"),
        "cost": median(answer["cost"] / real for real, answer in pairs if real >= costed_from),
    }


def _usual(cases: Iterable[Case]) -> list[tuple[Case, Any]]:
    return [(case, answer) for case in cases for answer in case["usual"]]


def _as_table(rows: list[dict[str, object]]) -> str:
    return table(list(rows[0]), [list(row.values()) for row in rows])


def _deviation(pairs: Iterable[list[float]]) -> float:
    """Of one of two like measurements. It is from their median distance, which one wild pair cannot move."""
    distances = [abs(math.log(first / second)) for first, second in pairs]
    return 1.048 * statistics.median(distances) if distances else math.nan


def _split(name: str, cases: list[Case]) -> list[object]:
    repeated = [case["runs"] for case in cases if len(case["runs"]) > 1]
    wall, cpu = (_deviation([run[key] for run in runs] for runs in repeated) for key in ("seconds", "cpu"))
    probe = _deviation([answer["seconds"] for answer in case["usual"]] for case in cases)
    whole = 1.483 * statistics.median(
        abs(math.log(answer["seconds"] / case["runs"][0]["seconds"])) for case, answer in _usual(cases)
    )
    rest = math.sqrt(max(whole**2 - wall**2 - probe**2, 0))
    return [name, len(cases), len(repeated), *(f"{each:.1%}" for each in (whole, wall, cpu, probe, rest))]


def _memory(name: str, cases: list[Case]) -> list[object]:
    pairs = [(max(run["peak"] for run in case["runs"]), answer) for case, answer in _usual(cases)]
    known = [(peak, answer["mem"]) for peak, answer in pairs if answer["peak_high_bytes"] is not None]
    covered, used = share(peak <= mem for peak, mem in known), median((a / b for a, b in known), ".0%")
    return [name, len(pairs), len(pairs) - len(known), covered, used]


def _one(case: Case) -> list[object]:
    worst = max(case["usual"], key=lambda answer: abs(math.log(answer["seconds"] / _real(case))))
    seconds, low, high = (duration(worst[key]) for key in ("seconds", "low", "high"))
    name = f"{case['title']} on {case['dataset']}, {case['rows']:,} rows"
    return [name, f"{seconds} ({low} to {high})", duration(_real(case))]


def _about(cases: list[Case]) -> str:
    host, times = cases[0]["host"], sorted(map(_real, cases))
    complete = [(_real(case), answer) for case, answer in _usual(cases) if answer["complete"]]
    far = sum(not answer["low"] / 2 <= real <= 2 * answer["high"] for real, answer in complete)
    noise = median(error(*(run["seconds"] for run in case["runs"])) for case in cases if case["runs"][1:])
    return (
        f"The run had {len(cases)} fits of {duration(times[0])} to {duration(times[-1])}, on "
        f"{len({case['dataset'] for case in cases})} datasets, with the seed {cases[0]['seed']}. The machine "
        f"had {host['cores']} shared cores of an {host['cpu']}, and scikit-learn {host['scikit-learn']}. Two "
        f"runs of one fit differed by a median {noise}. Of {2 * len(cases)} answers, {len(complete)} were "
        f"complete, and the real time was more than twice outside the interval for {far} of those.\n"
    )


def tables() -> dict[str, str]:
    cases = list(Results("unseen").cases.values())
    long = [case for case in cases if case["efforts"]]
    groups = {"fits of a minute or more": long}
    groups |= {
        name: [each for each in cases if each["group"] == name] for name in (c["group"] for c in cases)
    }
    headline = [
        {"work": name, **_scores(_usual(members), _REST_COSTED_SECONDS if name == _REST else LONG_SECONDS)}
        for name, members in groups.items()
    ]
    least, most = (
        (name, [(case, case["efforts"][name]) for case in long])
        for name in map("{:.0%}".format, OTHER_EFFORTS)
    )
    efforts = [
        {"effort": name, **_scores(each)} for name, each in (least, ("the default", _usual(long)), most)
    ]
    compared = []
    for name, members in groups.items():
        both = [case for case in members if "seconds" in (case["earlier"] or {}) and case["group"] == name]
        sides = {"today": _usual(both), cases[0]["commit"]: [(case, case["earlier"]) for case in both]}
        compared += [{"work": name, "code": code, **_scores(each)} for code, each in sides.items() if both]
    parts = "whole error", "machine", "machine, by processor time", "probe", "model"
    return {
        "unseen_run": _about(cases),
        "unseen": _as_table(headline),
        "efforts": _as_table(efforts),
        "split": table(("work", "fits", "repeated", *parts), (_split(*each) for each in groups.items())),
        "earlier": _as_table(compared),
        "memory_line": table(
            ("work", "answers", "called unknown", "`--mem` covers the peak", "median share used"),
            (_memory(*each) for each in {**groups, "all": cases}.items()),
        ),
        "unseen_worst": table(
            ("fit", "predicted (90% interval)", "real"),
            map(_one, sorted(cases, key=lambda case: -abs(_miss(case)))[:_WORST]),
        ),
    }
