"""A fit's memory on all rows, from that of trials on fewer."""

import math
from collections.abc import Sequence

from msgspec.structs import replace

from fptc_tui.data.shape import Shape
from fptc_tui.predict.core.work import Work
from fptc_tui.predict.probing.trials import Trial

CLEAR_BYTES = 2e6  # smaller peaks drown in the allocator's own doings
_NOISE_BYTES = 0.3e6  # of one reading
_CLEARLY_PAIRS = 0.25  # of a trial's memory
_USEFUL_MARGIN = 4  # a bound that is further above the likely figure says that we do not know
_SLIGHT_BYTES = 300e6  # unless it is this small anyway


def extended_peak(rungs: Sequence[Trial], shape: Shape, power: float) -> float | None:
    """Find the memory on all rows by its expected power, where trials were large enough to show it."""
    clear = [(trial.rows, trial.peak_bytes) for trial in rungs[1:] if trial.peak_bytes > CLEAR_BYTES]
    top, rows = rungs[-1], shape.rows
    if not clear or clear[-1][0] != top.rows:
        # A copy of so large a sample would have shown.
        telling = top.peak_bytes and shape.bytes * top.rows / rows > 2 * CLEAR_BYTES
        return top.peak_bytes * (rows / top.rows) ** power if telling and len(rungs) > 1 else None
    if top.rows >= rows:
        return top.peak_bytes
    if len(clear) == 1:
        return top.peak_bytes * (rows / top.rows) ** power
    lower, before = clear[-2]
    rise = max(top.peak_bytes - before, 0) / (top.rows**power - lower**power)
    rise = min(rise, top.peak_bytes / top.rows**power)
    return top.peak_bytes + rise * (rows**power - top.rows**power)


def with_pairs(work: Work, lower: Trial, top: Trial, rows: int) -> Work:
    """Part two trials' memory into what goes with the rows and what with their square, and extend both."""
    step, ratio = lower.rows / top.rows, rows / top.rows

    def on_all_rows(noise: float) -> float:
        peak = top.peak_bytes + noise
        pairs = min(max((step * peak - lower.peak_bytes + noise) / (step - step**2), 0), peak)
        pairs *= bool(noise) or (pairs > _CLEARLY_PAIRS * peak and peak > CLEAR_BYTES)
        return (peak - pairs) * ratio + pairs * ratio**2

    seen, most = on_all_rows(0), on_all_rows(_NOISE_BYTES)
    if seen > top.peak_bytes * ratio and seen > (work.peak_bytes or 0):
        work = replace(work, peak_bytes=seen, memory_growth=2.0)
    likely = max(work.peak_bytes or 0, top.peak_bytes * ratio, 1)
    margin = min(most / likely, max(_USEFUL_MARGIN, _SLIGHT_BYTES / likely))
    return replace(
        work, peak_bytes=likely, memory_margin=margin, memory_known=math.isclose(margin, most / likely)
    )
