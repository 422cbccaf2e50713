"""What the runner asks of its worker process, and the answers."""

from msgspec import Struct

from fptc_store import Dataset, Guess, Protocol, Timing
from fptc_tui.data.options import ReadOptions


class Describe(Struct, tag=True):
    source: str
    options: ReadOptions


class FitSynthetic(Struct, tag=True):
    model: str
    protocol: Protocol
    round: int
    features: int
    rows: int


class OnDataset(Struct, tag=True):
    model: str
    dataset: Dataset
    options: ReadOptions


class FitDataset(OnDataset):
    round: int


class ProbeDataset(OnDataset):
    pass


Order = Describe | FitSynthetic | FitDataset | ProbeDataset


class Reply(Struct, omit_defaults=True):
    timing: Timing | None = None
    dataset: Dataset | None = None
    guess: Guess | None = None
    notes: list[str] = []
    failure: str | None = None  # the fit crashed
    refusal: str | None = None  # the data cannot be used, so nothing was fitted
