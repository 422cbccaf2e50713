"""What the caller and the helper say to each other.

The helper starts with `Idle`. A `Load` is answered by `Idle`. A `Go` is answered by any number of `Want`,
`Found` and `Trouble`, and then by `Idle`. A `Perform` is answered by any number of `At`,
`BlockedSoFar` and `Performed`, and then by `Idle`.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fptc_tui.data.shape import Shape
    from fptc_tui.predict.core.estimate import Blocked, Stop
    from fptc_tui.predict.core.machine import Machine
    from fptc_tui.predict.core.work import Place, Tree
    from fptc_tui.predict.helper.surroundings import Surroundings
    from fptc_tui.sandbox.protection import Protection


@dataclass(frozen=True)
class Load:
    surroundings: "Surroundings"
    model: bytes  # pickled apart, as its imports need the surroundings first
    paths: tuple[str, ...] = ()  # that the code may use


@dataclass(frozen=True)
class Go:
    shape: "Shape"
    machine: "Machine"
    deadline: float
    in_blocks: bool  # whether all of X has to be asked for in blocks, as pickling it would copy it


@dataclass(frozen=True)
class Want:
    """Answered by what the caller's sampler gives."""

    method: str
    arguments: tuple[Any, ...] = ()


@dataclass(frozen=True)
class Found:
    work: "Tree"


@dataclass(frozen=True)
class Trouble:
    """The trials failed, and the helper now starts the real fit, to see whether that does too."""

    cause: str


@dataclass(frozen=True)
class Perform:
    """Rehearse the call or the script that was loaded."""

    machine: "Machine"
    deadline: float
    show_output: bool


@dataclass(frozen=True)
class BlockedSoFar:
    entries: "list[Blocked]"


@dataclass(frozen=True)
class At:
    place: "Place"


@dataclass(frozen=True)
class Performed:
    work: "Tree"
    writes: list[str]
    ended: bool  # the code has, and only probes are left
    stop: "Stop | None" = None


@dataclass(frozen=True)
class Idle:
    sources: dict[str, int]  # the user's own files that it has imported, and when each was last changed
    refusal: str | None = None  # the real fit would fail
    failure: str | None = None  # it cannot be tried here
    protection: "Protection | None" = None
