"""Priced parts, as the tree that a reader sees."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from fptc_tui.masking import mask_value
from fptc_tui.predict.core.estimate import Branch
from fptc_tui.predict.core.work import Part

# A rehearsal and a running job must name their steps alike.
FIT_METHODS = {"fit", "fit_transform", "fit_predict", "fit_resample"}
OWN_CODE = "its own code"


def label_of(params: Mapping[str, Any]) -> str:
    shown = (
        f"{key}={f'{value:.4g}' if isinstance(value, float) else mask_value(key, str(value))[:40]}"
        for key, value in sorted(params.items())
    )
    return ", ".join(shown) or "defaults"


def _scaled(branch: Branch, factor: float) -> Branch:
    parts = tuple(_scaled(part, factor) for part in branch.parts)
    return replace(branch, seconds=float(branch.seconds * factor), parts=parts)


def _merged(branches: Iterable[Branch]) -> list[Branch]:
    """One for each name and place, dearest first."""
    alike = defaultdict(list)
    for branch in branches:
        alike[branch.name, branch.file, branch.line].append(branch)
    merged = (
        replace(
            same[0],
            seconds=sum(each.seconds for each in same),
            count=sum(each.count for each in same),
            runs=tuple(run for each in same for run in each.runs),
            parts=tuple(_merged(part for each in same for part in each.parts)),
        )
        if len(same) > 1
        else same[0]
        for same in alike.values()
    )
    return sorted(merged, key=lambda branch: -branch.seconds)


def branches_of(parts: list[tuple[Part, float, float, list[Branch]]], seconds: float) -> list[Branch]:
    """Each part comes with its count, the seconds of one run, and its own branches.

    They are scaled to add up to `seconds`, which shares out what has no name and what workers save.
    """
    found = []
    for part, count, once, inside in parts:
        if part.name:
            file, line = part.place or (None, None)
            found.append(Branch(part.name, count * once, count, file, line, tuple(inside), ((count, once),)))
        else:
            found += inside
    total = sum(branch.seconds for branch in found)
    return [_scaled(branch, seconds / total) for branch in _merged(found)]
