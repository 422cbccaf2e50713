"""tqdm, whose bars know a loop's count and its total."""

import sys
from typing import Any

from fptc_tui.instrument.adapter import Adapter
from fptc_tui.instrument.counting import Count
from fptc_tui.instrument.names import Names


def _inside_of_bar(items: Any) -> Any:
    return items.iterable if isinstance(items, sys.modules["tqdm.std"].tqdm) else None


def _open_bars() -> list[Count]:
    # The set's own iteration would hold off the removal of bars in the user's thread.
    bars = (each() for each in list(sys.modules["tqdm.std"].tqdm._instances.data))
    counting = [each for each in bars if hasattr(each, "start_t") and each.total and not each.disable]
    return [
        Count("step" if each.unit == "it" else each.unit, int(each.n), each.total)
        for each in sorted(counting, key=lambda each: each.start_t)
        if each.unit not in ("B", "iB")  # a download
    ]


ADAPTER = Adapter(
    "tqdm",
    oldest="4.66",
    module="tqdm",
    reads=(Names("tqdm.std", "tqdm", "iterable start_t total"), Names("tqdm.std", "tqdm._instances")),
    inside_of_bar=_inside_of_bar,
    open_bars=_open_bars,
)
