"""The calls that adapters intercept, told in terms that belong to no library.

An adapter subclasses these. A listener gets one, and runs it, changes it or gives a result in its place.
"""

import inspect
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, ClassVar, Literal

from fptc_tui.instrument.counting import Count, CounterReader, Frame
from fptc_tui.instrument.hiding import hidden
from fptc_tui.instrument.iteration import Batches
from fptc_tui.masking import mask_value

FIT_METHODS = frozenset({"fit", "fit_transform", "fit_predict", "fit_resample"})
PREDICTIONS = frozenset(
    {"predict", "predict_proba", "predict_log_proba", "decision_function", "score_samples"}
)
Task = tuple[Callable[..., Any], tuple[Any, ...], dict[str, Any]]


@cache
def _parameters(function: Callable[..., Any]) -> Mapping[str, inspect.Parameter]:
    return inspect.signature(function).parameters


def label_of(params: Mapping[str, Any]) -> str:
    """Name a search's candidate."""
    shown = (
        f"{key}={f'{value:.4g}' if isinstance(value, float) else mask_value(key, str(value))[:40]}"
        for key, value in sorted(params.items())
    )
    return ", ".join(shown) or "defaults"


class Call:
    """An intercepted call. If `read` raises, as for arguments that the library refuses, nobody is told."""

    methods: ClassVar[frozenset[str]] = frozenset()  # to hook on a model's class, if not the listener's own

    def __init__(
        self, name: str, original: Callable[..., Any], arguments: tuple[Any, ...], keywords: dict[str, Any]
    ) -> None:
        """`name` is the function's. A method's `arguments` start with its object."""
        self.name, self.original, self.arguments, self.keywords = name, original, arguments, keywords
        self.read()

    def read(self) -> None:
        """Set the attributes that the kind of call promises."""

    @cached_property
    def given(self) -> dict[str, Any]:
        """Its arguments by name, with the defaults of the rest."""
        known = _parameters(self.original)
        defaults = {name: each.default for name, each in known.items() if each.default is not each.empty}
        return defaults | dict(zip(known, self.arguments, strict=False)) | self.keywords

    @hidden
    def run(self, **changes: Any) -> Any:
        """Carry it out, with some arguments changed."""
        arguments = list(self.arguments)
        for position, name in zip(
            range(len(arguments)), _parameters(self.original) if changes else (), strict=False
        ):
            arguments[position] = changes.pop(name, arguments[position])
        return self.original(*arguments, **self.keywords | changes)


class EstimatorCall(Call):
    """A method of an estimator that follows scikit-learn's conventions, and so can have a stand-in."""

    def read(self) -> None:
        self.model = self.arguments[0]


class TrainingCall(Call):
    """A fit with no stand-in. It is named in the tree, and a rehearsal really runs it."""

    title: str
    counter: CounterReader | None = None


class BoostingCall(TrainingCall):
    """A booster's own `train` or `cv`, of which a rehearsal runs the first rounds."""

    library: ClassVar[str]
    rows: int
    rounds: dict[str, Any]  # the arguments and parameters that may give their number
    is_validated: bool  # on rows that it is not trained on, so that it may stop early

    def features(self) -> int:
        """Count its columns, once it has run."""
        raise NotImplementedError

    def on_rows(self, count: int) -> dict[str, Any]:
        """Return the arguments with which it trains on a few of its rows."""
        raise NotImplementedError


class BoosterPrediction(Call):
    first_round_only: ClassVar[dict[str, Any]]  # the keywords that ask for that


class ExplanationCall(Call, ABC):
    """An explanation of a model's predictions, row by row."""

    title: str
    explainer: Any
    data: Any  # None if it cannot be cut to fewer rows
    trees: Any  # the model whose trees it walks; None if it calls a model instead

    @abstractmethod
    def explain(self, explainer: Any, data: Any) -> Any:
        """Carry it out with this explainer, on these rows."""

    @abstractmethod
    def like_it_for(self, model: Any) -> Any:
        """Make an explainer of another model's trees."""

    @abstractmethod
    def stretched(self, result: Any, rows: Any) -> Any:
        """Return a result's rows at these positions."""


class MethodLookup(Call):
    """A library fetches a method in order to wrap it, as autologging does."""

    is_of_an_estimator: bool


class TrackerAddress(Call, ABC):
    """An experiment tracker opens the store that keeps its runs."""

    library: ClassVar[str]
    is_remote: bool

    @abstractmethod
    def run_locally(self) -> Any:
        """Carry it out with a store in the temporary folder."""


class TrainingStep(Call):
    """A part of a training, such as a backward pass. It shows that the loops around it train."""


@dataclass(frozen=True)
class Schedule:
    """What a framework's training does beside its steps."""

    validations: float = 0  # in each epoch
    checkpoints: float = 0  # likewise
    patience: float | None = None  # the epochs before its earliest stop, if it may stop early
    time_limit: float | None = None
    has_step_limit: bool = False  # so that more data makes it no longer


class FrameworkFit(TrainingCall, ABC):
    """A training whose loops are a framework's own. `FrameworkPhase` calls mark its parts."""

    @abstractmethod
    def count(self, frame: Frame, *_: Any) -> Count:
        """Return the epoch, with the batch inside it. It raises LookupError outside the loop."""

    @abstractmethod
    def schedule(self, frame: Frame) -> Schedule:
        """Read its settings, once a step has run."""

    @abstractmethod
    def finish(self, step: "FrameworkPhase") -> bool:
        """Have it end after this step, with a validation and a checkpoint. False means "not yet"."""

    def after_epoch(self) -> None:
        """End a training that is finishing, if it does not do so by itself."""

    def pad_history(self, epochs: int) -> None:
        """Repeat its last record until there is one for each of that many more epochs."""

    def uses_several_devices(self) -> bool:
        return False

    ends_by_its_loader: ClassVar[bool] = False  # `finish` only works if the data loader ends too


class FrameworkPhase(Call):
    """The end of a step or of an epoch, or a whole validation or checkpoint."""

    phase: Literal["step", "epoch", "validation", "checkpoint"] | None
    most_batches: float = math.inf  # of a validation, from each of its loaders


class BatchFetch(Call, ABC):
    """A data loader's iterator is asked for its next batch."""

    @property
    @abstractmethod
    def batches(self) -> Batches: ...


class IterationStart(Call, ABC):
    """A loop begins over something of a library's, whose position no variable shows."""

    @abstractmethod
    def counted(self, iterator: Any) -> tuple[Any, Callable[[], tuple[int, int | None] | None]]:
        """Return an iterator in its place, and a reader of the items begun and their total."""


class ItemsListed(Call):
    """A call whose result a loop may go over, such as a column's distinct values."""


class SeveralDevices(Call):
    """The start of training on several GPUs or nodes."""

    is_several: bool = True


class GpuQuery(Call, ABC):
    """The question whether there is a GPU."""

    library: ClassVar[str]

    @abstractmethod
    def can_use_gpus(self) -> bool:
        """Say whether this build of the library supports any."""


@dataclass(frozen=True)
class SearchPlan:
    candidates: Sequence[Mapping[str, Any]]
    folds: int
    is_whole: bool  # no more candidates follow these
    refits: bool


@dataclass(frozen=True)
class LoopPlan:
    """What a parallel loop is going to run."""

    count: int | None = None
    unit: str = "task"
    # In a composite's fit: its tasks are alike and are all of that fit, or each fits a named member.
    tasks: Literal["alike", "members", "unknown"] = "unknown"
    search: SearchPlan | None = None


class LoopCall(Call, ABC):
    """Tasks that workers share."""

    tasks: Iterable[Task]
    is_users: bool  # the user's own code made it
    trains: bool  # or a library's function that fits or scores, such as cross_val_score
    caller: str  # the name of the function that made it
    is_lazy: bool  # it returns an iterator
    requested_workers: int  # as n_jobs counts them

    @abstractmethod
    def run_tasks(self, tasks: Iterable[Task]) -> Any:
        """Carry it out on other tasks."""

    @abstractmethod
    def plan(self, model: Any) -> LoopPlan:
        """Find what it holds, without drawing on its tasks. `model` is the composite that runs it."""

    @abstractmethod
    def candidate_of(self, task: Task) -> tuple[Mapping[str, Any], int, int] | None:
        """Return the parameters, the number and the fold of the search's candidate that a task fits."""

    @abstractmethod
    def count_workers(self) -> int:
        """Ask the library how many it would use, which may make it warn."""

    @abstractmethod
    def running_workers(self) -> int: ...

    @abstractmethod
    def completed(self) -> int: ...

    @abstractmethod
    def uses_threads(self) -> bool: ...

    @abstractmethod
    def needs_shared_memory(self) -> bool:
        """Say whether its tasks work by their effects, so that each has to run."""

    @abstractmethod
    def is_local(self) -> bool:
        """Say whether its workers are on this machine."""

    @abstractmethod
    def start_a_worker(self) -> None:
        """Run here what each worker process would run as it starts."""

    @abstractmethod
    def as_in_a_worker(self) -> AbstractContextManager[Any]:
        """Give the loops inside a task the workers that they would have there."""


class PoolCall(Call):
    """The start or the end of workers that several loops will share."""

    if_skipped: Any = None  # the result that lets the code go on with no workers


class StudyCall(Call, ABC):
    """A tuning study's loop of trials."""

    objective: Callable[[Any], Any]
    trials: int | None
    most_trials: int | None = None  # after which a callback ends it
    counts_pruned = True  # whether pruned trials count towards those
    time_limit: float | None
    workers: int | None  # None is one for each core
    sampling: Literal["adaptive", "random", "exhaustive"]
    has_callbacks: bool  # that may end it, by a rule that we cannot read
    unpruned_trials: int  # that its pruner lets run whole before it judges any

    @abstractmethod
    def run_objective(self, objective: Callable[[Any], Any]) -> None:
        """Carry it out with another objective."""

    @abstractmethod
    def run_serially(self, objective: Callable[[Any], Any], after_trial: Callable[[], None]) -> None:
        """Carry it out in this thread and with no time limit, and leave the study its own sampler."""

    @abstractmethod
    def stop(self) -> None: ...

    @abstractmethod
    def sample_randomly(self, seed: int) -> None: ...

    @abstractmethod
    def suggestion_seconds(self, more_trials: int) -> float:
        """Time its sampler's suggestions for one trial, after this many more. The study is left as it is."""

    @abstractmethod
    def is_pruning(self, error: BaseException) -> bool:
        """Say whether an objective raises this to end its trial early."""


class PruningQuery(Call):
    """A trial's question whether it should end early."""

    has_pruner: bool
