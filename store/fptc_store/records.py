"""What is stored. A field added later needs a default, so that older records still decode."""

import hashlib
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import force_setattr

# Identifiers become keys and file names, so an imported one must be plain.
Id = Annotated[str, Meta(pattern=r"^[0-9a-f]{8,64}\Z")]
Count = Annotated[int, Meta(ge=0, le=10**12)]
Size = Annotated[int, Meta(ge=1, le=10**12)]
Seconds = Annotated[float, Meta(gt=0, le=1e12)]
Moment = Annotated[float, Meta(ge=0, le=1e11)]
Share = Annotated[float, Meta(ge=0, le=1)]
# An answer's low end, time and high end before its host's outcomes corrected them, if they did.
Uncorrected = tuple[Seconds, Seconds, Seconds] | None
StudyModel = Literal["logreg", "forest"]
_TICK = 1e-9  # no clock tells less, and ratios of less overflow
_DEATHS = "its process ", "killed by ", "crashed with ", "exited with "


def digest(*parts: object) -> str:
    """Make an identifier made from content."""
    return hashlib.sha256(msgspec.json.encode(parts, order="sorted")).hexdigest()[:12]


class Host(Struct, frozen=True):
    fingerprint: Id
    label: str
    parts: dict[str, str]
    seen: Moment
    imported: bool = False
    in_cluster: bool = False  # it was seen from inside a Slurm job


class Protocol(Struct, frozen=True):
    """All that decides a calibration's fits, but for the number of rounds."""

    features: Annotated[tuple[Size, ...], Meta(min_length=1)]
    rows: Annotated[tuple[Size, ...], Meta(min_length=1)]
    pool_rows: Size
    pool_features: Size
    seed: Count = 0
    trees: Size = 80
    max_iter: Size = 10_000


class Calibration(Struct, frozen=True):
    id: Id
    model: StudyModel
    preset: str
    protocol: Protocol
    rounds: Size
    created: Moment
    updated: Moment

    @property
    def total(self) -> int:
        return self.rounds * len(self.protocol.features) * len(self.protocol.rows)


class Dataset(Struct, frozen=True):
    digest: Id
    name: str
    source: str
    rows: Size
    features: Size
    classes: Count
    density: Share
    sparse: bool = False
    variety: Share | None = None


class Guess(Struct, frozen=True, omit_defaults=True):
    """A prediction, made before the fit that it is about."""

    seconds: Seconds
    low: Seconds
    high: Seconds
    method: str
    uncorrected: Uncorrected = None

    def __post_init__(self) -> None:
        for name in ("seconds", "low", "high"):
            force_setattr(self, name, max(getattr(self, name), _TICK))


class Evaluation(Struct, frozen=True):
    id: Id
    model: StudyModel
    dataset: Dataset
    runs: Size
    created: Moment
    updated: Moment
    probe: Guess | None = None

    @property
    def total(self) -> int:
        return self.runs


class Timing(Struct, frozen=True, omit_defaults=True):
    """One fit of a study. `count` is its iterations or trees; a failed fit has a cause and no seconds."""

    round: Count
    features: Size
    rows: Size
    at: Moment
    seconds: Seconds | None = None
    count: Count = 0
    cpu_seconds: float = 0.0
    load: float = 0.0
    threads: Count = 0
    hit_max_iter: bool = False
    failure: str | None = None

    def __post_init__(self) -> None:
        if self.seconds and self.seconds < _TICK:
            force_setattr(self, "failure", f"its time of {self.seconds:.3g} s cannot be real")
            force_setattr(self, "seconds", None)

    @property
    def process_died(self) -> bool:
        """Which may be no fault of the fit's."""
        return (self.failure or "").startswith(_DEATHS)

    @property
    def key(self) -> tuple[int, int, int]:
        return self.round, self.features, self.rows


class TrackedFit(Struct, frozen=True):
    """One of the user's own fits. `job` identifies the model and its parameters."""

    id: Id
    job: Id
    name: str
    model: str
    params: dict[str, str]
    at: Moment
    seconds: Seconds
    rows: Size
    features: Size
    classes: Count
    density: Share
    growth: Annotated[float, Meta(ge=0, le=5)]
    iterations: Count | None = None
    guess: Guess | None = None
    data: Id | None = None  # a digest of its first rows
    libraries: dict[str, str] = {}  # the versions that the fingerprint leaves out
    several: bool = False  # the block held more than one fit, as a cross-validation does
    accepted: bool = False  # the user has called its drift the new normal

    def __post_init__(self) -> None:
        force_setattr(self, "seconds", max(self.seconds, _TICK))


class HostResults(Struct):
    """All that the store holds of one host. `timings` is keyed by run id."""

    host: Host
    calibrations: list[Calibration] = []
    evaluations: list[Evaluation] = []
    timings: dict[Id, list[Timing]] = {}
    fits: list[TrackedFit] = []
