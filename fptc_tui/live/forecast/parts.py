"""The parts that a running step should hold, each with its prediction and with what has been seen of it."""

import math
import statistics
from collections import defaultdict
from dataclasses import dataclass, field, replace

from fptc_tui.analysis import priors
from fptc_tui.analysis.tuning import chosen_share, trial_drift
from fptc_tui.live.eta import Prior
from fptc_tui.live.steps import Step
from fptc_tui.tree import Node, Place

_OCCASIONAL = 0.75  # runs of a part, for each run of its step
_INSTANT = 1e-4
_CLOCK_SECONDS = 0.03  # less than this says little about a pace
_SCATTER = {"trial": priors.STUDY_TRIAL_DEVIATION, "script": priors.SCRIPT_STEP_DEVIATION}


@dataclass(eq=False)
class PlannedPart:
    """A part that a step should hold, with what has been seen of it. Its seconds are one worker's."""

    name: str
    count: int
    each: float | None  # predicted
    deviation: float = 0.0  # of that, beyond what its features share
    features: dict[str, float] = field(default_factory=dict)
    workers: int = 1
    outline: Node | None = None
    runs: list[float] = field(default_factory=list)  # predicted, where they differ
    usual_scatter: float = priors.RUN_DEVIATION
    adaptive: bool = False
    seen: Node = field(default_factory=lambda: Node(""))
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
        """Return the deviation of one run around the part's pace."""
        shifts = [
            math.log((seconds * self.workers + _CLOCK_SECONDS) / (self.predicted(i, 1) + _CLOCK_SECONDS))
            for i, seconds in enumerate(self.seen.runs)
        ]
        mean = statistics.fmean(shifts or [0])
        squares = 2 * self.usual_scatter**2 + sum((shift - mean) ** 2 for shift in shifts)
        return math.sqrt(squares / (1 + max(len(shifts), 1)))

    def _lean(self) -> float:
        """Return the logarithm of how much dearer a sampler's own picks will be than the trials so far."""
        if not self.adaptive or self.runs or self.count <= priors.RANDOM_TRIALS:
            return 0.0
        variation = min(self.scatter(), priors.STUDY_TRIAL_DEVIATION)
        drift = trial_drift(variation, chosen_share(self.count, self.done))
        return min(priors.RANDOM_TRIALS / self.done, 1) * math.log(drift)

    def evidence(self) -> tuple[float, float]:
        """Return the logarithm of actual over predicted so far, and its variance."""
        actual, predicted = max(self.seen.seconds * self.workers, _INSTANT), self.predicted(0, self.done)
        # A few short runs say little of the long ones to come.
        runs = min(self.done, max(predicted / (self.each or 1), 0.05))
        noise = _CLOCK_SECONDS / max(actual, self.done * _CLOCK_SECONDS / 10)
        return math.log(actual / predicted) + self._lean(), self.scatter() ** 2 / runs + noise**2


def _nearest(alike: list[PlannedPart], place: Place | None) -> PlannedPart | None:
    """Pick the part whose line is nearest, since lines move when a script is edited."""

    def distance(part: PlannedPart) -> float:
        there = part.outline and part.outline.place
        return abs(there[1] - place[1]) + (1e6 if there[0] != place[0] else 0) if there and place else 0

    return min(alike, key=distance, default=None)


def _outlined(step: Step, outline: Node, prior: Prior) -> list[PlannedPart]:
    scale, parts = prior.seconds / outline.seconds, []
    for part in outline.parts:
        if part.count >= _OCCASIONAL * outline.count:
            count = round(part.count / outline.count)
            each = max(scale * part.seconds / count, _INSTANT)
            features = {"": 0.5 * prior.deviation, part.name: 0.5 * prior.deviation}
            parts.append(PlannedPart(part.name, count, each, 0.7 * prior.deviation, features, outline=part))
            parts[-1].usual_scatter = _SCATTER.get(step.kind, priors.RUN_DEVIATION)
    return parts


def _expected(step: Step, outline: Node | None, prior: Prior | None) -> list[PlannedPart]:
    planned = {part.name: part for part in outline.parts} if outline else {}
    scale = prior.seconds * outline.count / outline.seconds if prior and outline else 0
    expected, parts = step.expected, []
    for name, known in expected.items():
        workers = step.workers if known.shared else 1
        part = PlannedPart(
            name, known.count, None, workers=workers, outline=planned.get(name), adaptive=known.adaptive
        )
        if part.outline and outline and part.outline.count >= _OCCASIONAL * outline.count and scale:
            part.each = max(scale * workers * part.outline.seconds / outline.count / known.count, _INSTANT)
        elif (
            known.kind == "task" and len(expected) == 1 and outline and not part.outline
        ):  # a rehearsal names only what its tasks call
            part.outline = Node(name, outline.seconds, outline.count * known.count, parts=outline.parts)
        parts.append(part)
    unpriced = [part for part in parts if part.each is None]
    priced = sum(part.predicted(0, part.count) / part.workers for part in parts)
    shares = sum((expected[part.name].weight or 1) * part.count / part.workers for part in unpriced)
    for part in parts:
        known, guessed = expected[part.name], part.each is None
        if guessed and prior:
            part.each = max(prior.seconds - priced, 0.1 * prior.seconds) * (known.weight or 1) / shares
        elif guessed:
            part.each = known.weight
        if known.weight:
            size = priors.UNPRICED_FEATURE_DEVIATION if guessed else priors.PRICED_FEATURE_DEVIATION
            part.features = {name: size * value for name, value in known.features.items()}
            part.features[""], part.deviation = (
                prior.deviation if prior else priors.UNKNOWN_DEVIATION,
                size * 0.7,
            )
        elif prior:
            part.features = {"": 0.5 * prior.deviation}
            part.deviation = (
                priors.UNPRICED_PART_DEVIATION if guessed and len(unpriced) > 1 else 0.9 * prior.deviation
            )
        part.usual_scatter = _SCATTER.get(known.kind, priors.RUN_DEVIATION)
    return parts


def parts_of(step: Step, outline: Node | None, prior: Prior | None) -> list[PlannedPart]:
    """List a step's parts. Those that nothing predicted have a count of 0."""
    if step.expected:
        parts = _expected(step, outline, prior)
    else:
        parts = _outlined(step, outline, prior) if outline and prior else []
    by_name = defaultdict(list)
    for part in parts:
        by_name[part.name].append(part)
        runs = part.outline.runs if part.outline and part.each else []
        if len(runs) == part.count and outline and outline.count == 1 and sum(runs) > 0:
            scale = part.predicted(0, part.count) / sum(runs)
            part.runs = [max(scale * run, _INSTANT) for run in runs]

    def find(name: str, place: Place | None) -> PlannedPart:
        if not (part := _nearest(by_name[name], place)):
            parts.append(part := PlannedPart(name, 0, None))
            by_name[name].append(part)
        return part

    for seen in step.ended.parts:
        part = find(seen.name, seen.place)
        before = part.seen
        seconds, count, runs = (
            before.seconds + seen.seconds,
            before.count + seen.count,
            before.runs + seen.runs,
        )
        part.seen = replace(seen, seconds=seconds, count=count, runs=runs)
    for inner in list(step.open):
        find(inner.name, inner.place).open.append(inner)
    return parts
