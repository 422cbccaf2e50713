"""What a rehearsal is asked to do, and why it may end early. The caller needs both, and nothing else here."""

from dataclasses import dataclass

from fptc_tui.predict.core.machine import Machine

OUT_OF_TIME = "the rehearsal reached its time limit"


@dataclass(frozen=True)
class RehearsalOrder:
    """The order to rehearse the call or the script that was loaded."""

    machine: Machine
    deadline: float
    show_output: bool
    whole_seconds: float  # that its training may simply run for
    scores_poorly: bool = False  # its gates take the side of a poor model
    effort: float | None = None
