"""A warning in an answer: a text for people, with a code for programs. docs/commands.md lists the codes."""

from typing import Any, Literal, Self

Code = Literal[
    "adapter-fault",
    "blocked",
    "broken-family",
    "callbacks-dropped",
    "chosen-by-score",
    "cut-short",
    "drift",
    "extrapolated-cores",
    "fit-failed",
    "fit-in-thread",
    "gpu-not-priced",
    "idle-cores",
    "install-skipped",
    "iterations-assumed",
    "machine-busy",
    "max-iter",
    "may-stop-early",
    "measured",
    "network-stayed-open",
    "other",
    "other-conditions",
    "out-of-memory",
    "partial-sandbox",
    "partition-limit",
    "quadratic",
    "quality-gate",
    "sampled-results",
    "stand-ins-explained",
    "stopped",
    "store-fault",
    "too-many-workers",
    "tracker-offline",
    "unbounded",
    "uncalibrated",
    "validation-overlaps",
    "waits-for-data",
    "warm-start",
]
# These say why an interval is wide, which a run of the whole fit makes untrue.
DOUBTS: set[Code] = {"chosen-by-score", "extrapolated-cores", "may-stop-early", "other-conditions"}


class CodedWarning(str):
    """A text with a code. `Estimate.warnings` and a family's `Work.warnings` are public as texts."""

    code: Code

    def __new__(cls, code: Code, text: str) -> Self:
        warning = super().__new__(cls, text)
        warning.code = code
        return warning

    def __reduce__(self) -> Any:
        return type(self), (self.code, str(self))

    def format(self, *values: object, **named: object) -> "CodedWarning":
        return CodedWarning(self.code, super().format(*values, **named))


def code_of(warning: str) -> Code:
    """Return its code, which is "other" for another package's family, or for an answer kept with none."""
    return warning.code if isinstance(warning, CodedWarning) else "other"
