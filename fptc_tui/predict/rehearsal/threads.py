"""Work that was timed on some threads, made ready to be priced on others."""

from msgspec.structs import replace

from fptc_tui.predict.core.work import Work

EFFICIENCY = 0.6  # what each thread after the first tends to add


def shared_by(work: Work, threads: int) -> Work:
    """On that many threads, it takes what was measured."""
    speed = 1 + (min(threads, max(work.rounds or threads, 1)) - 1) * EFFICIENCY
    seconds = work.setup + (work.seconds - work.setup) * speed
    predicting = work.predicting[0], work.predicting[1] * speed
    worst = work.worst * seconds / work.seconds
    return replace(work, seconds=seconds, worst=worst, predicting=predicting, efficiency=EFFICIENCY)
