"""One way to meet a deadline."""

from dataclasses import dataclass, field
from typing import Any, Literal

from fptc_tui.predict.core.estimate import Estimate

NOT_KNOWN = "No options can be given, since the time as it stands is not known."
OptionKind = Literal[
    "unchanged", "threads", "cores", "rounds", "rows", "folds", "candidates", "halving", "model", "count"
]
_SAME_MODEL: tuple[OptionKind, ...] = "unchanged", "threads", "cores"


@dataclass(frozen=True)
class Option:
    """A change, with its time and its expected score. Both have 90% intervals.

    `code` is the Python that makes the change to `model`, `X` and `y`. The scores are None where none could
    be measured. `close_to_first` says that its score cannot be told from that of the first option.
    """

    kind: OptionKind
    change: str
    seconds: float
    low: float
    high: float
    meets_deadline: bool
    cores: int
    code: str = ""
    metric: str | None = None
    score: float | None = None
    score_low: float | None = None
    score_high: float | None = None
    close_to_first: bool = False
    needs_other_machine: bool = False

    @classmethod
    def of(cls, kind: OptionKind, change: str, found: Estimate, deadline: float) -> "Option":
        return cls(kind, change, found.seconds, found.low, found.high, found.meets(deadline), found.cores)

    @property
    def same_model(self) -> bool:
        return self.kind in _SAME_MODEL

    def document(self) -> dict[str, Any]:
        return vars(self) | {"same_model": self.same_model}


@dataclass(frozen=True)
class Advice:
    options: list[Option] = field(default_factory=list)  # the best first
    notes: list[str] = field(default_factory=list)  # how the scores were measured, and what is missing

    def document(self) -> dict[str, Any]:
        return {"options": [each.document() for each in self.options], "notes": self.notes}


def ranked(options: list[Option]) -> list[Option]:
    """Put first what meets the deadline on this machine, then what keeps the model, then the safest score.

    That is the highest lower bound, since a wide interval's middle is often far too high.
    """

    def rank(option: Option) -> tuple[object, ...]:
        late = 0 if option.meets_deadline else option.seconds
        score = option.score_low is None, -(option.score_low or 0)
        return late, option.needs_other_machine, not option.same_model, *score

    return sorted(options, key=rank)
