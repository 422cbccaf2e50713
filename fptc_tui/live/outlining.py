"""A prediction, as the outline that a running job is held against."""

import re
from dataclasses import dataclass

from fptc_store.outlines import MOST_RUNS, Outline
from fptc_tui.live.left import Belief
from fptc_tui.predict.core.branches import OWN_CODE
from fptc_tui.predict.core.estimate import Branch, Estimate

EARLIER_RUN = 0.12  # the deviation from a run under the same conditions
OTHER_RUN = 0.6  # and from one with other arguments, code or cores
_TRAINING = re.compile(r"\w+\.(fit(_\w+)?|train|cv)")
_OTHER_METHOD = re.compile(r"\w+\.\w+")


@dataclass(frozen=True)
class Prospect:
    outline: Outline
    belief: Belief

    @classmethod
    def like(cls, outline: Outline, deviation: float) -> "Prospect":
        return cls(outline, Belief(outline.seconds / outline.count, deviation))


def _is_step(branch: Branch, in_script: bool) -> bool:
    """Predictions and the code between fits are not followed, and so count as their caller's own time."""
    if _TRAINING.fullmatch(branch.name):
        return True
    if _OTHER_METHOD.fullmatch(branch.name) or branch.name == OWN_CODE:
        return False
    return bool(branch.parts) or branch.name == "Parallel" or not in_script


def _add(outline: Outline, branches: list[Branch] | tuple[Branch, ...], in_script: bool) -> Outline:
    for branch in branches:
        if _is_step(branch, in_script) and branch.seconds > 0:
            place = (branch.file, branch.line or 0) if branch.file else None
            # A study's first trials stand for the rest in no order.
            in_order = branch.count <= MOST_RUNS and branch.name != "trial"
            runs = [seconds for count, seconds in branch.runs if in_order for _ in range(round(count))]
            part = Outline(branch.name, branch.seconds, branch.count, place, runs)
            outline.add(_add(part, branch.parts, in_script=False))
    return outline


def prospect_of(found: Estimate, name: str, in_script: bool = False) -> Prospect:
    outline = _add(Outline(name, found.seconds, 1), found.tree, in_script)
    return Prospect(outline, Belief.between(found.low, found.seconds, found.high))
