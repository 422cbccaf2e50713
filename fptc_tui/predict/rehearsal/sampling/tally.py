"""From the sampled parts of a loop to one turn on the trace."""

import math
import time
from collections.abc import Iterable
from dataclasses import dataclass, replace

from msgspec import structs

from fptc_tui.analysis import priors
from fptc_tui.predict.core.sharing import shared_by
from fptc_tui.predict.core.work import Work
from fptc_tui.predict.rehearsal.context import TraceContext
from fptc_tui.predict.rehearsal.trace import Block, Timed, timed_seconds
from fptc_tui.text import counted
from fptc_tui.tree import Place, line_name
from fptc_tui.warning import CodedWarning

_STARVED_SHARE = 0.2  # of a step
_STARVED_SECONDS = 2.0
_SLIGHT_SHARE = 0.002
_STARVED = CodedWarning(
    "waits-for-data",
    "The loop at {} waits for data for {:.0%} of its time, with {}. "
    "More `num_workers` in its DataLoader would help, if there are cores to spare.",
)
_EARLY = CodedWarning(
    "may-stop-early",
    "The training at {} may end early. It is priced to its limit, and the interval reaches down to the "
    "earliest stop.",
)


def summed(weighted: Iterable[tuple[Block, float]], into: Block | None = None) -> Block:
    """Add up what blocks hold, each that many times."""
    whole = into or Block()
    for block, weight in weighted:
        whole.own += weight * block.own
        whole.waiting += weight * block.waiting
        for item, count in block.items.items() if weight else ():
            whole.items[item] += weight * count
        for place, seconds in dict(block.lines).items():
            whole.lines[place] += weight * seconds
    return whole


class ThreadMeter:
    """Finds how many cores this process has kept busy."""

    def __init__(self) -> None:
        self._busy = self._seconds = 0.0

    def start(self) -> None:
        self._began = time.process_time(), time.perf_counter()

    def stop(self) -> None:
        self._busy += time.process_time() - self._began[0]
        self._seconds += time.perf_counter() - self._began[1]

    @property
    def threads(self) -> int:
        return max(int(self._busy / (self._seconds or 1) + 0.7), 1)


@dataclass(frozen=True)
class Tally:
    """Turns the totals of a loop into the blocks that the tree shows."""

    context: TraceContext
    place: Place | None
    threads: int = 1
    workers: int | None = None  # of its DataLoader, if it has one

    @property
    def _where(self) -> str:
        return line_name(self.place) if self.place else "its start"

    def _computing(self, seconds: float) -> Work:
        cores, work = self.context.machine.cores, Work(max(seconds, 1e-9), evidence="measured")
        threads = min(self.threads, cores)
        if threads > 1 and not self.workers and not self.context.device:
            return structs.replace(
                shared_by(work, threads, priors.BLAS_EFFICIENCY),
                workers=None if threads == cores else threads,
            )
        return structs.replace(work, workers=threads + (self.workers or 0) * (threads < cores))

    def each(self, whole: Block, count: float, name: str, own_name: str = "computing") -> Block:
        """Return one of `count` runs that add up to `whole`."""
        one = summed([(whole, 1 / count)], Block(name, self.place, "turn"))
        seconds, runs = timed_seconds(one) or 1, math.prod(each or 1 for each in self.context.loop_lengths)
        if one.waiting > _SLIGHT_SHARE * seconds:
            work = Work(one.waiting, evidence="measured")
            one.items[Timed("waiting for data", self.place, work, "code")] = 1
        if (
            self.workers is not None
            and min(one.waiting / seconds / _STARVED_SHARE, runs * whole.waiting / _STARVED_SECONDS) > 1
        ):
            self.context.advice[self.place] = _STARVED.format(
                self._where, one.waiting / seconds, counted(self.workers, "worker")
            )
        name = own_name if one.items else ""
        one.items[Timed(name, self.place, self._computing(one.own), "code", True, one.own)] = 1
        return replace(one, own=0.0, waiting=0.0)

    def ending_early(self, block: Block, share: float) -> Block:
        return replace(block, least=min(share, 1), warnings=(*block.warnings, _EARLY.format(self._where)))
