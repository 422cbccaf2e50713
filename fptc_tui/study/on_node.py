"""One task of a study's job array. It times its share of the fits, alone on its node."""

import os
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import IO

from fptc_store import Store, digest, folder
from fptc_tui.measure.host import this_host
from fptc_tui.study.run_state import RunState
from fptc_tui.study.runner import Runner
from fptc_tui.study.spread import Spread
from fptc_tui.study.worker_link import Stopped

_HARDWARE = "cpu", "cores", "memory", "system"


def _turn(run_state: RunState) -> IO[bytes]:
    """Wait for this node's run lock. A partition may put several jobs on a node, whatever they ask."""
    while True:
        with run_state.editing():
            if lock := run_state.claim():
                return lock
        time.sleep(1)


def main(store: Store, home: Path) -> None:
    spread, host = Spread.at(store, home), this_host()
    if not spread:
        sys.exit(f"This node cannot read {home}. The store must be on a shared file system.")
    if spread.admits(digest([host.parts[part] for part in _HARDWARE]), os.environ["SLURMD_NODENAME"]):
        task, lock = int(os.environ["SLURM_ARRAY_TASK_ID"]), _turn(RunState(store))
        folder.make_private((run_state := spread.run_state(task)).path)
        with suppress(Stopped):
            Runner(run_state, lock).run(spread.terms.request, slice(task, None, spread.terms.nodes))


if __name__ == "__main__":
    main(Store(sys.argv[1]), Path(sys.argv[2]))
