"""`calibrate` and `evaluate` on partitions."""

from fptc_store import Store
from fptc_tui.cli.cluster import interruptible
from fptc_tui.cli.common import say
from fptc_tui.cli.progress import progress
from fptc_tui.slurm import queue
from fptc_tui.slurm.placement import Placement
from fptc_tui.study import spreading
from fptc_tui.study.requests import Request
from fptc_tui.study.spread import Spread


def _follow(spreads: list[Spread]) -> None:
    with progress(plain_every=10) as update:

        def tell(line: str | None) -> None:
            told = [each.progress() for each in spreads]
            summary = "; ".join(each.summary() for each in told)
            update(sum(each.done for each in told), sum(each.total for each in told), summary, line)

        followers = [spreading.Follower(each, tell) for each in spreads]
        for entries in queue.looks(lambda: [each.news() for each in followers]):
            followers[:] = [each for each in followers if each.goes_on(entries)]
            tell(None)
            if not followers:
                return


def run(store: Store, requests: list[tuple[Request, Placement, int]], detach: bool) -> list[str]:
    """Run each request on its partition and that many nodes. Return the sources that were refused."""
    spreads: list[Spread] = []
    with interruptible(f"Interrupted, and no job is left in the queue. {spreading.CARRY_ON}"):
        try:
            for request in requests:
                spread, said = spreading.start(store, *request)
                spreads.append(spread)
                say(said)
            if detach:
                return []
            _follow(spreads)
        except BaseException:
            for spread in spreads:
                spreading.stop(spread)
            raise
    refused: list[str] = []
    for spread in spreads:
        told = spread.progress()
        refused, fingerprint = refused + told.refused, spreading.gather(spread)
        say(f"The {spread.title} has {told.done:,} fits. See `fptc-tui report --host {fingerprint}`.")
    return refused
