"""The Work of a rehearsal that has ended, or has got so far."""

import math
from collections.abc import Callable, Iterator

from msgspec.structs import replace

from fptc_tui.predict.core.work import Part, Steps, Work
from fptc_tui.predict.rehearsal.bill import Timed, leaves, timed_seconds
from fptc_tui.predict.rehearsal.prices import prices
from fptc_tui.predict.rehearsal.stage import Stage
from fptc_tui.predict.rehearsal.tally import Tally


def _unnamed(seconds: float) -> list[Part]:
    return [Part("", Work(max(seconds, 1e-6), evidence="measured"))]


def settle(
    stage: Stage, held_bytes: float, deadline: float = math.inf, own: Callable[[float], list[Part]] = _unnamed
) -> Iterator[Steps]:
    """Ever better Work, the first with no probe. `own` shares out the seconds of the outermost code."""
    root = stage.root
    timed = max(
        timed_seconds(root), sum(n * item.work.seconds for item, n in leaves(root) if isinstance(item, Timed))
    )
    for works in prices(stage, timed, deadline):
        parts = *Tally(root, works, stage.machine).parts(root), *own(root.own)
        complete = stage.complete and all(work.complete for work in works.values())
        whole = Steps(
            parts,
            held_bytes + stage.kept.bytes_beside(works),
            evidence="workflow",
            complete=complete,
            warnings=tuple(stage.warnings),
        )
        yield replace(whole, spread=root.spread)
