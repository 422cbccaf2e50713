"""What rehearsed code asked for, before any of it has a price."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from fptc_tui.analysis.tuning import Verdicts
from fptc_tui.predict.core.work import Work
from fptc_tui.tree import Kind, Place

if TYPE_CHECKING:
    from fptc_tui.data.shape import Shape

_ALIKE = 0.05  # sizes that differ by less, as a logarithm, count as one


def size_class(size: float) -> int:
    return round(math.log(size + 1) / _ALIKE)


@dataclass(frozen=True)
class DataKind:
    """Fits on data of one kind share a sample."""

    rows: int  # a size class, like the next two
    features: int
    stored: int
    classes: int
    balance: int  # the commonest class's share, in tenths
    keywords: tuple[str, ...]


@dataclass(eq=False)
class Setting:
    """A leaf with its parameters, on a kind of data. All fits of one setting share a price."""

    model: Any
    params: dict[str, Hashable]
    data: DataKind
    shape: "Shape"
    threads: int
    rough: float  # seconds, by formula
    timings: list[float] = field(default_factory=list)  # of its fits that really ran
    is_too_long: bool = False  # one was tried, and had to be ended


@dataclass(frozen=True)
class Fit:
    name: str
    place: Place | None
    setting: Setting
    site: Hashable  # the same for each fit of one loop or search
    competes: bool  # whether the fits of its site may be rivals, of which later code picks some
    share: float = 1.0  # of the setting's fit, where it goes on from an earlier one
    spread: float = 0.0
    kind: Kind = "fit"


@dataclass(frozen=True)
class Prediction:
    name: str
    place: Place | None
    setting: Setting
    rows: int
    kind: Kind = "prediction"
    share: float = 1.0  # of the model, where one member of an ensemble predicts


@dataclass(frozen=True)
class Timed:
    """What really ran, or was priced on the spot."""

    name: str
    place: Place | None
    work: Work
    kind: Kind
    trains: bool = False  # it is a booster's own `train` or `cv`, or a real model's prediction
    took: float | None = None  # on this machine's threads, where `work` is restated for one


@dataclass(frozen=True)
class Workers:
    count: int | None  # None is one for each core
    processes: bool
    started: bool


@dataclass(frozen=True)
class StudyTrials:
    """A tuning study, of which the block holds only the first trials."""

    count: float
    seconds: float  # its time limit
    adaptive: bool  # later trials follow earlier scores
    has_real_scores: bool = False
    verdicts: tuple[Verdicts, ...] = ()  # of its pruner, for each trial that ran
    unpruned: int = 0  # the first trials, which the pruner does not judge
    finished: float = math.inf  # trials that are not pruned, after which it ends

    @property
    def planned(self) -> float:
        """Its trials, if none is pruned."""
        return min(self.count, self.finished)


@dataclass(eq=False)
class Block:
    """A composite's method, a parallel loop, one task of it, a study, a loop's turn, or the whole."""

    name: str = ""
    place: Place | None = None
    kind: Kind = "code"
    items: "defaultdict[Item, float]" = field(default_factory=lambda: defaultdict(float))  # with their counts
    own: float = 0.0  # seconds of its own code
    spread: float = 0.0
    warnings: tuple[str, ...] = ()
    workers: Workers | None = None
    trials: StudyTrials | None = None
    waiting: float = 0.0  # for data, beside `own`
    lines: "defaultdict[Place, float]" = field(
        default_factory=lambda: defaultdict(float)
    )  # that `own` went to
    is_fixed: bool = False  # it takes a set number of steps, however much data there is
    least: float = 1.0  # the share of it that runs before the earliest stop
    set_seconds: float | None = None  # that it takes by the code's own clock, whatever its fits cost

    @property
    def runs(self) -> int:
        """Of all its items."""
        return round(sum(self.items.values()))


Item = Fit | Prediction | Timed | Block


def leaves(block: Block, times: float = 1) -> Iterator[tuple[Fit | Prediction | Timed, float]]:
    """Give the leaves in the order in which they came, each with how often it will really run."""
    if block.trials and block.items and block.trials.planned < math.inf:
        times *= block.trials.planned / block.runs
    for item, count in block.items.items():
        if isinstance(item, Block):
            yield from leaves(item, times * count)
        else:
            yield item, times * count


def trains(item: Fit | Prediction | Timed) -> bool:
    """Say whether it trains or predicts, as against making data."""
    return not isinstance(item, Timed) or item.trains


def timed_seconds(item: Item) -> float:
    if isinstance(item, Block):
        return (
            item.own + item.waiting + sum(count * timed_seconds(each) for each, count in item.items.items())
        )
    return (item.took or item.work.seconds) if isinstance(item, Timed) else 0.0


def rough_seconds(block: Block) -> float:
    fits = (count * item.share * item.setting.rough for item, count in leaves(block) if isinstance(item, Fit))
    return timed_seconds(block) + sum(fits)


def outline_of(block: Block) -> Counter[Hashable]:
    """Return a value that is equal for two blocks that ask for the same fits and predictions."""
    found: Counter[Hashable] = Counter()
    for item, count in leaves(block):
        rows = size_class(item.rows) if isinstance(item, Prediction) else None
        found[item.name if isinstance(item, Timed) else (item.setting, rows)] += round(count)
    return found


def with_settings(block: Block, changed: Callable[[Setting], Setting]) -> Block:
    items: defaultdict[Item, float] = defaultdict(float)
    for item, count in block.items.items():
        if isinstance(item, Block):
            item = with_settings(item, changed)
        elif not isinstance(item, Timed):
            item = replace(item, setting=changed(item.setting))
        items[item] += count
    return replace(block, items=items)
