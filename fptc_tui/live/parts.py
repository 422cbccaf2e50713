"""The parts that a running step should hold, each with its prediction and with what has been seen of it."""

import math
import statistics
from collections import defaultdict
from dataclasses import dataclass, field

from fptc_store.outlines import Outline
from fptc_tui.live.left import Belief
from fptc_tui.live.steps import Step
from fptc_tui.predict.core.work import Place

_UNKNOWN = 4.0  # a deviation that leaves everything to the first part that ends
_OCCASIONAL = 0.75  # runs of a part, for each run of its step
_INSTANT = 1e-4
_CLOCK_SECONDS = 0.03  # less than this says little about a pace
_SCATTER = {"trial": 0.5, "script": 0.2}
_USUAL_SCATTER = 0.1
_UNPRICED = 0.7  # the deviation of a part that only its siblings or the remainder speak for
_TRAIT_PRICED, _TRAIT_UNPRICED = 0.15, 0.35


@dataclass(eq=False)
class Part:
    """Its seconds are one worker's."""

    name: str
    count: int
    each: float | None  # predicted
    deviation: float = 0.0  # of that, beyond what its traits share
    traits: dict[str, float] = field(default_factory=dict)
    lanes: int = 1
    outline: Outline | None = None
    runs: list[float] = field(default_factory=list)  # predicted, where they differ
    usual_scatter: float = _USUAL_SCATTER
    blind_runs: int | None = None
    seen: Outline = field(default_factory=lambda: Outline(""))
    open: list[Step] = field(default_factory=list)

    @property
    def done(self) -> int:
        return int(self.seen.count)

    @property
    def waiting(self) -> int:
        return max(self.count - self.done - len(self.open), 0)

    def predicted(self, first: int, count: int) -> float:
        known = self.runs[first : first + count]
        return sum(known) + (count - len(known)) * (self.each or 0)

    def scatter(self) -> float:
        """Of one run around the part's pace, as a deviation."""
        shifts = [
            math.log((seconds * self.lanes + _CLOCK_SECONDS) / (self.predicted(i, 1) + _CLOCK_SECONDS))
            for i, seconds in enumerate(self.seen.runs)
        ]
        mean = statistics.fmean(shifts or [0])
        squares = 2 * self.usual_scatter**2 + sum((shift - mean) ** 2 for shift in shifts)
        return math.sqrt(squares / (1 + max(len(shifts), 1)))

    def _lean(self) -> float:
        """A sampler drifts to the larger models, so its blind trials are weighed by their cost."""
        if not self.blind_runs or self.runs or self.count <= self.blind_runs:
            return 0.0
        chosen = 1 - max(self.blind_runs - self.done, 0) / max(self.count - self.done, 1)
        return chosen * min(self.blind_runs / self.done, 1) * min(self.scatter(), _SCATTER["trial"]) ** 2

    def evidence(self) -> tuple[float, float]:
        """The logarithm of actual over predicted so far, and its variance."""
        actual, predicted = max(self.seen.seconds * self.lanes, _INSTANT), self.predicted(0, self.done)
        # A few short runs say little of the long ones to come.
        runs = min(self.done, max(predicted / (self.each or 1), 0.05))
        noise = _CLOCK_SECONDS / max(actual, self.done * _CLOCK_SECONDS / 10)
        return math.log(actual / predicted) + self._lean(), self.scatter() ** 2 / runs + noise**2


def _nearest(alike: list[Part], place: Place | None) -> Part | None:
    """Lines move when a script is edited."""

    def distance(part: Part) -> float:
        there = part.outline and part.outline.place
        return abs(there[1] - place[1]) + 1e6 * (there[0] != place[0]) if there and place else 0

    return min(alike, key=distance, default=None)


def _outlined(step: Step, outline: Outline, belief: Belief) -> list[Part]:
    scale, parts = belief.seconds / outline.seconds, []
    for part in list(outline.parts.values()):
        if part.count >= _OCCASIONAL * outline.count:
            count = round(part.count / outline.count)
            each = max(scale * part.seconds / count, _INSTANT)
            traits = {"": 0.5 * belief.deviation, part.name: 0.5 * belief.deviation}
            parts.append(Part(part.name, count, each, 0.7 * belief.deviation, traits, outline=part))
            parts[-1].usual_scatter = _SCATTER.get(step.kind, _USUAL_SCATTER)
    return parts


def _expected(step: Step, outline: Outline | None, belief: Belief | None) -> list[Part]:
    planned = {part.name: part for part in list(outline.parts.values())} if outline else {}
    scale = belief.seconds * outline.count / outline.seconds if belief and outline else 0
    expected, parts = step.expected, []
    for name, known in expected.items():
        lanes = step.lanes if known.shared else 1
        part = Part(
            name, known.count, None, lanes=lanes, outline=planned.get(name), blind_runs=known.blind_runs
        )
        if part.outline and outline and part.outline.count >= _OCCASIONAL * outline.count and scale:
            part.each = max(scale * lanes * part.outline.seconds / outline.count / known.count, _INSTANT)
        elif name == "task" and outline and not part.outline:  # a rehearsal names only what its tasks call
            part.outline = Outline(name, outline.seconds, outline.count * known.count, parts=outline.parts)
        parts.append(part)
    unpriced = [part for part in parts if part.each is None]
    priced = sum(part.predicted(0, part.count) / part.lanes for part in parts)
    shares = sum((expected[part.name].weight or 1) * part.count / part.lanes for part in unpriced)
    for part in parts:
        known, guessed = expected[part.name], part.each is None
        if guessed and belief:
            part.each = max(belief.seconds - priced, 0.1 * belief.seconds) * (known.weight or 1) / shares
        elif guessed:
            part.each = known.weight
        if known.weight:
            size = _TRAIT_UNPRICED if guessed else _TRAIT_PRICED
            part.traits = {name: size * value for name, value in known.traits.items()}
            part.traits[""], part.deviation = belief.deviation if belief else _UNKNOWN, size * 0.7
        elif belief:
            part.traits = {"": 0.5 * belief.deviation}
            part.deviation = _UNPRICED if guessed and len(unpriced) > 1 else 0.9 * belief.deviation
        part.usual_scatter = _SCATTER.get(part.name, _USUAL_SCATTER)
    return parts


def parts_of(step: Step, outline: Outline | None, belief: Belief | None) -> list[Part]:
    """Parts that nothing foretold have a count of 0."""
    if step.expected:
        parts = _expected(step, outline, belief)
    else:
        parts = _outlined(step, outline, belief) if outline and belief else []
    by_name = defaultdict(list)
    for part in parts:
        by_name[part.name].append(part)
        runs = part.outline.runs if part.outline and part.each else []
        if len(runs) == part.count and outline and outline.count == 1 and sum(runs) > 0:
            scale = part.predicted(0, part.count) / sum(runs)
            part.runs = [max(scale * run, _INSTANT) for run in runs]

    def find(name: str, place: Place | None) -> Part:
        if not (part := _nearest(by_name[name], place)):
            parts.append(part := Part(name, 0, None))
            by_name[name].append(part)
        return part

    for seen in list(step.ended.parts.values()):
        part = find(seen.name, seen.place)
        before = part.seen
        seconds, count, runs = (
            before.seconds + seen.seconds,
            before.count + seen.count,
            before.runs + seen.runs,
        )
        part.seen = Outline(seen.name, seconds, count, seen.place, runs, seen.parts)
    for inner in list(step.open):
        find(inner.name, inner.place).open.append(inner)
    return parts
