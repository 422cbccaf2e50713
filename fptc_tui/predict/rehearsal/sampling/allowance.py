"""How long the sampled turns of a loop may take."""

SHORTEST_SAMPLED = 1.0  # loops that take less in all simply run
SHORTEST_SKIPPED = 0.1  # of an inner loop
_MOST_SHARE = 0.03
_ENOUGH_STEPS = 20  # however slow they are, for batches of uneven length to average out
_LONG_SECONDS, _LONG_SHARE = 240, 0.013
_FOR_A_MINUTE = 1.8
_GROWTH = 0.2  # of the allowance with the work, so that ten times the epochs cost about the same


def spell_seconds(on_device: bool) -> float:
    """Return how long turns are timed together. A GPU's queue is drained at each edge, so its are longer."""
    return 0.25 if on_device else 0.025


def share_of(seconds: float, factor: float, step: float = 0.0) -> float:
    """Return the share that may really run, of work that takes this long in steps that take `step`.

    `factor` is the effort's. A greater effort than usual is spent in full, however long the work is.
    """
    if factor > 1:
        return min(factor * _MOST_SHARE, 1)
    if seconds <= 0:
        return _MOST_SHARE
    for_slow_steps = min(_ENOUGH_STEPS * step, max(_LONG_SHARE * seconds, _MOST_SHARE * _LONG_SECONDS))
    return factor * min(_MOST_SHARE, max(_FOR_A_MINUTE * (seconds / 60) ** _GROWTH, for_slow_steps) / seconds)
