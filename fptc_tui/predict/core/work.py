"""What must be done, apart from the machine that does it: one fit, or a tree of them."""

import math
from collections.abc import Iterator, Sequence
from typing import Self

from msgspec import Struct
from msgspec.structs import replace

from fptc_tui.analysis import priors
from fptc_tui.tree import Kind, Place

_MOST_FIXED = 0.8  # past this share, the part that grows is lost in the noise


class ImpossibleWork(ValueError, ArithmeticError):
    """A slip in pricing, which is never the fault of rehearsed code."""


class _Evidenced(Struct, frozen=True, kw_only=True, tag=True, omit_defaults=True):
    evidence: str = "general"  # how it was found out, which sets the interval's width
    spread: float = 0.0  # added to that width, as a logarithm
    least: float = 1.0  # the share of it that runs before the earliest stop
    complete: bool = True
    warnings: tuple[str, ...] = ()
    load: float = 1.0  # of the whole: how many times slower other work made what was timed

    def warned(self, *warnings: str) -> Self:
        return replace(self, warnings=(*self.warnings, *warnings))

    def widened(self, spread: float) -> Self:
        return replace(self, spread=math.hypot(self.spread, spread))


class Work(_Evidenced, frozen=True):
    """One fit: a setup, and then rounds (trees, epochs, iterations) that workers may share."""

    seconds: float  # in all, on one worker
    growth: float = 1.0  # seconds go with rows to this power
    setup: float = 0.0  # the part of `seconds` that more rounds would not change
    rounds: float | None = None
    fixed: float = 0.0  # the part of `seconds` that more rows would not change
    worst: float = 0.0  # seconds under a known risk, which the upper bound must cover
    ceiling: float = 0.0  # how many times longer it is if it runs to its limit of rounds; 0 for no limit
    peak_bytes: float | None = None
    memory_margin: float = 0.0  # how many times that it may be, if more than its evidence says
    memory_growth: float = 1.0  # a power above 1 is a measured one, which no formula knows
    memory_known: bool = True
    worker_bytes: float = 0.0  # that each worker after the first adds
    workers: int | None = 1  # None takes every core, as BLAS and OpenMP do; -2 leaves one
    efficiency: float = 0.0  # what a second worker adds to the speed of the rounds
    in_waves: bool = False  # a worker takes whole rounds, as it does a forest's trees
    predicting: tuple[float, float] = (0.0, 0.0)  # the fitted model's seconds for a call, and for a row
    reference: float = 0.0  # the reference task's seconds between the trials; 0 if it was not run
    most_growth: float = 0.0  # a `growth` that it may have instead, which the upper bound must cover

    def __post_init__(self) -> None:
        if not 0 < self.seconds < math.inf:
            raise ImpossibleWork(f"a fit cannot take {self.seconds} seconds")

    @property
    def most_memory(self) -> float:
        """How many times `peak_bytes` it may take."""
        return max(self.memory_margin, priors.MEMORY_MARGINS.get(self.evidence, priors.USUAL_MEMORY_MARGIN))

    def times(self, factor: float) -> Self:
        return replace(
            self,
            seconds=self.seconds * factor,
            setup=self.setup * factor,
            fixed=self.fixed * factor,
            worst=self.worst * factor,
            predicting=(self.predicting[0] * factor, self.predicting[1] * factor),
        )

    def grown(self, ratio: float, memory_ratio: float | None = None) -> Self:
        """Return the same work on `ratio` times the rows."""
        # Memory follows the rows, unless `memory_ratio` knows better.
        if ratio == 1:
            return self
        fixed = min(self.fixed / self.seconds, _MOST_FIXED)
        grown = self.times(fixed + (1 - fixed) * ratio**self.growth)
        memory = ratio**self.memory_growth if self.memory_growth > 1 else memory_ratio or ratio
        return replace(
            grown,
            worst=max(grown.worst, self.seconds * ratio**self.most_growth if self.most_growth else 0),
            fixed=fixed * self.seconds,
            peak_bytes=self.peak_bytes and self.peak_bytes * memory,
            memory_margin=self.most_memory * max(ratio, 1) ** priors.MEMORY_GROWTH_DOUBT,
            worker_bytes=self.worker_bytes * (memory_ratio or ratio),
            predicting=self.predicting,
            ceiling=0.0,
        ).widened(priors.SPREAD_PER_GROWTH * abs(math.log(ratio)) ** 0.75 * bool(self.growth))

    def growing_by(self, ratio: float, factor: float) -> Self:
        """Return it with the law by which `ratio` times the rows take `factor` times as long."""
        fixed = min(max((ratio - factor) / (ratio - 1), 0), _MOST_FIXED)
        growth = math.log(max((factor - fixed) / (1 - fixed), 1), ratio)
        return replace(self, growth=growth, fixed=fixed * self.seconds)

    def with_rounds(self, rounds: float) -> Self:
        """Return the same fit, run for exactly this many trees or iterations."""
        assert self.rounds
        seconds = self.setup + (self.seconds - self.setup) * rounds / self.rounds
        fixed = self.fixed * seconds / self.seconds
        return replace(self, seconds=seconds, fixed=fixed, rounds=rounds, worst=0.0, ceiling=0.0, least=1.0)


class Part(Struct, frozen=True, omit_defaults=True):
    """One with no name is shown as the parts that it holds."""

    name: str
    work: "Tree"
    repeats: float = 1
    place: Place | None = None
    kind: Kind = "fit"


class _Composed(_Evidenced, frozen=True):
    parts: tuple[Part, ...]
    held_bytes: float = 0.0  # data that is kept while a part runs

    def times(self, factor: float) -> Self:
        return replace(self, parts=tuple(replace(part, work=part.work.times(factor)) for part in self.parts))

    def grown(self, ratio: float, memory_ratio: float | None = None) -> Self:
        if ratio == 1:
            return self
        parts = tuple(replace(part, work=part.work.grown(ratio, memory_ratio)) for part in self.parts)
        return replace(self, parts=parts, held_bytes=self.held_bytes * (memory_ratio or ratio))


class Steps(_Composed, frozen=True):
    """One part after another."""

    most_seconds: float | None = None  # after which its own time limit ends it
    device: tuple[str, int] | None = None  # of the whole: the GPU that it ran on, and its peak bytes there
    fixed_bytes: float = 0.0  # the part of `held_bytes` that more rows would not change
    otherwise: "Steps | None" = None  # what runs in its place if the model is poor

    def grown(self, ratio: float, memory_ratio: float | None = None) -> Self:
        if ratio == 1:
            return self
        return replace(
            _Composed.grown(self, ratio, memory_ratio),
            held_bytes=self.fixed_bytes + (self.held_bytes - self.fixed_bytes) * (memory_ratio or ratio),
            otherwise=self.otherwise and self.otherwise.grown(ratio, memory_ratio),
            evidence="workflow" if self.evidence == "measured" else self.evidence,
        )


class Tasks(_Composed, frozen=True):
    """Parts that workers take in turn. A worker that is a process holds `held_bytes` of its own."""

    workers: int | None = 1  # as in Work
    processes: bool = True
    started: bool = False  # earlier tasks have left the processes running


Tree = Work | Steps | Tasks


def with_growth(tree: Tree, growth: float) -> Tree:
    """Return a loop's turn, where the count of turns goes with the rows to this power, or else to 1."""
    if isinstance(tree, Work):
        return replace(tree, growth=growth, fixed=0.0, most_growth=1)
    return replace(
        tree, parts=tuple(replace(part, work=with_growth(part.work, growth)) for part in tree.parts)
    )


def nodes(tree: Tree) -> Iterator[Tree]:
    yield tree
    for part in () if isinstance(tree, Work) else tree.parts:
        yield from nodes(part.work)


def scaled_to(trees: Sequence[Tree], costs: Sequence[float], seconds: float) -> Tree:
    """Take the tree whose cost is nearest to these seconds, and scale it to them."""
    tree, cost = min(zip(trees, costs, strict=True), key=lambda pair: abs(math.log(pair[1] / seconds)))
    return tree.times(seconds / cost)


def predict_seconds(tree: Tree, rows: float) -> float:
    """Price one call of the fitted model. Of tasks, only one gives that model."""
    if isinstance(tree, Work):
        return tree.predicting[0] + tree.predicting[1] * rows
    each = [predict_seconds(part.work, rows) for part in tree.parts]
    return sum(each) / (len(each) if isinstance(tree, Tasks) else 1)
