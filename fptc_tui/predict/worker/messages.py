"""What the caller and the worker say to each other.

The worker starts with `Idle`, and answers a `Load` with `Idle`. It answers a `Probe` with any number of
`SampleWanted`, `WorkFound` and `TrialsFailed`, and a `RehearsalOrder` with any number of `LineReached`,
`BlockedSoFar` and `Rehearsed`. It answers a `ScoreOrder` with `Scored`, unless the fit fails. Then it says
`Idle`.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fptc_tui.data.shape import Shape
    from fptc_tui.predict.core.estimate import Blocked, Stop
    from fptc_tui.predict.core.machine import Machine
    from fptc_tui.predict.core.work import Tree
    from fptc_tui.predict.probing.sampler import Sample
    from fptc_tui.predict.worker.environment import Environment
    from fptc_tui.sandbox.protection import Protection
    from fptc_tui.tree import Place


class CannotTry(Exception):
    """The real fit may be sound."""


class Unsendable(Exception):
    pass


@dataclass(frozen=True)
class Load:
    surroundings: "Environment"
    model: bytes  # pickled apart, as its imports need the surroundings first
    paths: tuple[str, ...] = ()  # that the code may use


@dataclass(frozen=True)
class Probe:
    shape: "Shape"
    machine: "Machine"
    deadline: float
    in_blocks: bool  # whether all of X has to be asked for in blocks, as pickling it would copy it
    effort: float | None = None


@dataclass(frozen=True)
class ScoreOrder:
    train: "Sample"
    test: "Sample"
    scorer: Any
    is_forest: bool  # whose halves are scored too


@dataclass(frozen=True)
class Scored:
    rows: int
    score: float
    deviation: float  # its standard error
    gain_over_half: float  # of a forest, against half of its trees
    fit_seconds: float
    scoring_seconds: float


@dataclass(frozen=True)
class SampleWanted:
    """A request of the worker, which is answered by what the caller's sampler gives."""

    method: str
    arguments: tuple[Any, ...] = ()


@dataclass(frozen=True)
class WorkFound:
    work: "Tree"


@dataclass(frozen=True)
class TrialsFailed:
    """The trials failed, and the worker now starts the real fit, to see whether that does too."""

    cause: str


@dataclass(frozen=True)
class BlockedSoFar:
    entries: "list[Blocked]"


@dataclass(frozen=True)
class LineReached:
    place: "Place"


@dataclass(frozen=True)
class Rehearsed:
    work: "Tree"
    writes: list[str]
    ended: bool  # the code has, and only probes are left
    stop: "Stop | None" = None
    unseen_gate: "Place | None" = None  # behind which there is training that has not run


@dataclass(frozen=True)
class Idle:
    sources: dict[str, int]  # the user's own files that it has imported, and when each was last changed
    refusal: str | None = None  # the real fit would fail
    failure: str | None = None  # it cannot be tried here
    protection: "Protection | None" = None
