"""What can be asked. A request is plain data, so that it can be sent to a node."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass

from fptc_tui.data.options import ReadOptions
from fptc_tui.instrument.script import Script
from fptc_tui.sandbox.protection import Network
from fptc_tui.slurm.placement import Placement


@dataclass(frozen=True, kw_only=True)
class ModelRequest:
    """How long these models will take on DATA, or on a shape alone."""

    models: tuple[str, ...]
    data: str | None = None
    reading: ReadOptions = ReadOptions()  # noqa: RUF009 (it is frozen)
    prepare: bool = False
    rows: int | None = None
    features: int | None = None
    classes: int | None = None
    params: tuple[str, ...] = ()
    grid: tuple[str, ...] = ()
    cv: int | None = None
    method: str = "auto"
    name: str | None = None
    host: str | None = None
    budget: float | None = None
    deadline: float | None = None
    cores: int | None = None
    effort: float | None = None
    with_curve: bool = False


@dataclass(frozen=True, kw_only=True)
class PlanRequest(ModelRequest):
    """The most rows, trees or iterations with which these models meet the deadline."""

    deadline: float
    vary: str = "rows"
    options: bool = False
    scoring: str | None = None
    ordered: bool = False  # the options are scored on the last rows


@dataclass(frozen=True, kw_only=True)
class ScriptRequest:
    """How long a script will take."""

    script: Script
    words: tuple[str, ...]  # that name it and its arguments, as they were typed
    trust: bool = False
    network: Network = "denied"
    show_output: bool = False
    budget: float | None = None
    deadline: float | None = None
    cores: int | None = None
    effort: float | None = None
    scale: float | None = None  # times its training data
    started: float | None = None  # when the user began to wait, on this machine's `time.monotonic`

    @property
    def name(self) -> str:
        """That of its file or its module, as it was typed."""
        return self.words[-len(self.script.arguments) - 1]


@dataclass(frozen=True, kw_only=True)
class SubmitRequest:
    """A script to queue, with limits from its rehearsal unless they are given."""

    rehearsal: ScriptRequest
    placement: Placement
    seconds: float | None = None
    memory_bytes: int | None = None  # 0 for all of a node's
    name: str | None = None
    no_rehearsal: bool = False
    notify: str | None = None
    quiet: bool = False
    retries: int = 0
    options: tuple[str, ...] = ()  # of `submit`, as they were typed


@contextmanager
def _unseen(_: str) -> Iterator[Callable[[float], None]]:
    yield lambda _: None


@dataclass(frozen=True)
class Feedback:
    """How a face hears of a request while it is being answered."""

    say: Callable[[str], None] = lambda _: None
    # Given a data source, this gives a function that is told what share of it has been read.
    reading: Callable[[str], AbstractContextManager[Callable[[float], None]]] = _unseen
