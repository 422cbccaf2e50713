"""How much faster several workers make one fit."""

import math

from msgspec.structs import replace

from fptc_tui.analysis import priors
from fptc_tui.predict.core.work import Work


def claimed(workers: int | None, cores: int) -> int:
    """Count the cores that workers take. None takes all, and a negative count leaves some, as in joblib."""
    if workers is None:
        return cores
    return min(workers, cores) if workers > 0 else max(cores + 1 + workers, 1)


def busy(work: Work, cores: int) -> int:
    workers = claimed(work.workers, cores)
    return min(workers, math.ceil(work.rounds)) if work.in_waves and work.rounds else workers


def speed(work: Work, workers: int) -> float:
    """Return the speed of its rounds by Amdahl's law, with the serial share that its efficiency gives."""
    serial = (1 - work.efficiency) / (1 + work.efficiency)
    shared = math.ceil(work.rounds / workers) / math.ceil(work.rounds) if work.in_waves and work.rounds else 0
    return 1 / (serial + (1 - serial) * (shared or 1 / workers))


def efficiency_of(gain: float, workers: int) -> float:
    """Find the efficiency from the speed that this many workers were seen to have."""
    serial = (workers / gain - 1) / (workers - 1)
    return min((1 - serial) / (1 + serial), priors.BEST_EFFICIENCY) if serial > 0 else priors.BEST_EFFICIENCY


def shared_by(work: Work, threads: int, efficiency: float) -> Work:
    """Work that was timed on that many threads, restated for one."""
    work = replace(work, efficiency=efficiency)
    factor = (work.setup + (work.seconds - work.setup) * speed(work, threads)) / work.seconds
    return replace(work.times(factor), setup=work.setup, predicting=work.predicting)
