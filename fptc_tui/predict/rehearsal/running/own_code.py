"""The time of the code's own lines, between its fits, as parts of the answer."""

import sys
from collections.abc import Iterator

from fptc_tui.analysis import priors
from fptc_tui.instrument.script import line_at
from fptc_tui.masking import mask_text
from fptc_tui.predict.core.work import Part, Work
from fptc_tui.predict.rehearsal.context import TraceContext
from fptc_tui.predict.rehearsal.trace import timed_seconds
from fptc_tui.tree import Place

_SHOWN_SHARE = 0.03  # of the code's own time
_SHOWN_SECONDS = 0.05
_LONGEST_NAME = 60
_INSTANT = 1e-6
OTHER_CODE = "other code"


def _name(place: Place) -> str:
    text = mask_text(" ".join(line_at(place).split())) or "code"
    return text if len(text) <= _LONGEST_NAME else text[: _LONGEST_NAME - 1] + "…"


def _parts(name: str, place: Place | None, seconds: float, fixed: float) -> Iterator[Part]:
    """Give what grows with the data and what does not. Having one site, they are shown as one."""
    for own, growth, count in ((seconds - fixed, 1, 0.5), (fixed, 0, 0.5)):
        yield Part(name, Work(max(own, _INSTANT) / count, growth, evidence="measured"), count, place, "code")


def by_line(context: TraceContext, seconds: float) -> list[Part]:
    """Share out the code's own seconds as the profiler's samples fell."""
    sampled = dict(context.root.lines)
    scale = min(seconds / max(sum(sampled.values()), 1e-9), 1)
    least = max(_SHOWN_SHARE * seconds, _SHOWN_SECONDS)
    parts, rest, rest_fixed = list[Part](), seconds, 0.0
    for place, own in sampled.items():
        fixed = scale * own * context.fixed_share(place)
        if own * scale > least:
            parts += _parts(_name(place), place, own * scale, fixed)
            rest -= own * scale
        else:
            rest_fixed += fixed
    late = timed_seconds(context.late_imports)
    return [*parts, *_parts(OTHER_CODE, None, max(rest, rest_fixed) + late, rest_fixed + late)]


def fixed_part(name: str, seconds: float) -> Part:
    return Part(name, Work(seconds, growth=0, evidence="measured"), kind="code")


def start_and_exit() -> Part:
    """Price what Python does before a script's first line and after its last."""
    seconds = priors.PYTHON_START_SECONDS + priors.MODULE_EXIT_SECONDS * len(sys.modules)
    return fixed_part("Python's start and exit", seconds)
