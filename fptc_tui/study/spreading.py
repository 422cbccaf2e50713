"""Queue a study on a partition as a job array, follow it, and queue again what was cut short."""

import math
import shutil
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from msgspec.structs import replace

from fptc_store import Store
from fptc_tui.errors import FptcError
from fptc_tui.measure.process import python_module
from fptc_tui.slurm import queue
from fptc_tui.slurm.batch import Batch, require_submitit
from fptc_tui.slurm.partitions import partitions, require_room
from fptc_tui.slurm.placement import Placement
from fptc_tui.slurm.sizing import job_options
from fptc_tui.slurm.tools import SlurmError, last_line
from fptc_tui.study.jobs import save_slopes
from fptc_tui.study.requests import Calibrate, Request
from fptc_tui.study.spread import Spread, Terms
from fptc_tui.text import counted, duration

CARRY_ON = "Nothing is lost. Run the same command, or `fptc-tui resume`, to carry on."
_EVALUATION_SECONDS = 4 * 3600
_SPARE_SECONDS = 600
_WORTH_ANOTHER_TRY = "TIMEOUT", "PREEMPTED", "NODE_FAIL", "BOOT_FAIL", "COMPLETED"
_MOST_IDLE_TRIES = 3
_SPEAKING_AFTER = 5


def _queue_array(spread: Spread) -> str:
    """Queue the tasks that have not finished, and return the array's id."""
    request, placement, nodes = spread.terms.request, spread.terms.placement, spread.terms.nodes
    partition = require_room(partitions(), placement.partition)
    needed = 2 * request.rough_seconds() / nodes if isinstance(request, Calibrate) else _EVALUATION_SECONDS
    seconds = min(needed + _SPARE_SECONDS, partition.most_seconds)
    node = partition.usual_node()
    asked: dict[str, Any] = dict(job_options(partition, seconds, node.memory_bytes))
    asked |= {"cpus-per-task": node.cores} if partition.bytes_per_core else {}
    if others := spread.other_kinds():
        excluded = ",".join(filter(None, [str(placement.options.get("exclude", "")), *others]))
        placement = replace(placement, options=placement.options | {"exclude": excluded})
    tasks = ",".join(str(task) for task, told in enumerate(spread.told()) if not told.finished)
    array = {"array": tasks, "exclusive": True, "requeue": True, "output": str(spread.home / "%A_%a.log")}
    batch = Batch(spread.store, spread.home, spread.job_name, placement, (), **asked, **array)
    command = python_module("fptc_tui.study.on_node", str(spread.store.path), str(spread.home))
    return batch.submit_command(command).job_id


def _live_tasks(spread: Spread) -> list[queue.Entry]:
    """List its tasks, after those that are being stopped have gone."""
    tasks, later = spread.tasks_in(queue.entries()), (each for each in queue.looks() if each is not None)
    while tasks and all(each.state == "COMPLETING" for each in tasks):
        tasks = spread.tasks_in(next(later))
    return tasks


def start(store: Store, request: Request, placement: Placement, nodes: int) -> tuple[Spread, str]:
    """Start an array, or join the one that is already at it, and say which."""
    require_submitit()
    require_room(partitions(), placement.partition)
    spread = Spread.new(store, Terms(request, placement, min(nodes, request.total), time.time()))
    if earlier := Spread.at(store, spread.home):
        if tasks := _live_tasks(earlier):
            return (
                earlier,
                f"The {earlier.title} is already in the queue, as job {tasks[0].id.partition('_')[0]}.",
            )
        if request.fresh and earlier.terms.request.fresh and not earlier.progress().finished:
            request = replace(request, fresh=earlier.terms.request.fresh)
            spread = Spread.new(store, replace(spread.terms, request=request))
        if earlier.progress().finished or earlier.terms.placement.options != placement.options:
            forget(earlier)  # with the kind of node that it had settled on
        for task in range(earlier.terms.nodes):
            shutil.rmtree(earlier.run_state(task).path, ignore_errors=True)
    spread.save()
    try:
        array = _queue_array(spread)
    except BaseException:
        stop(spread)
        if not earlier:
            forget(spread)
        raise
    return spread, f"Queued the {spread.title} as job {array}, for {counted(spread.terms.nodes, 'node')}."


def stop(spread: Spread) -> None:
    with suppress(SlurmError):
        queue.cancel_named(spread.job_name)


def forget(spread: Spread) -> None:
    shutil.rmtree(spread.home, ignore_errors=True)


def gather(spread: Spread) -> str:
    """Take in a finished study's timings. Returns its host's fingerprint."""
    store, told = spread.store, spread.told()
    fingerprint, run_ids = told[0].fingerprint, {run_id for each in told for run_id in each.run_ids}
    store.database.write()
    save_slopes(store, fingerprint, [run for run in store.calibrations(fingerprint) if run.id in run_ids])
    forget(spread)
    return fingerprint


class Follower:
    def __init__(self, spread: Spread, say: Callable[[str], None]) -> None:
        self.spread, self._say = spread, say
        self._seen: set[str] = set()  # the tasks of the latest array
        self._heard: set[str] = set()
        self._waiting_since, self._reason = time.monotonic(), ""
        self._reached, self._idle_tries = (0, 0), 0

    def _relay(self) -> None:
        for line in (line for told in self.spread.told() for line in told.log if line not in self._heard):
            self._heard.add(line)
            text = line.partition(" ")[2]
            # With several tasks, each would tell of its own share.
            if self.spread.terms.nodes == 1 or " failed: " in text:
                self._say(text)

    def _wait_in_queue(self, tasks: list[queue.Entry]) -> None:
        waited, placement = time.monotonic() - self._waiting_since, self.spread.terms.placement
        if not all(each.waits for each in tasks):
            self._waiting_since = time.monotonic()
        elif tasks[0].is_hopeless or waited > placement.queue_limit:
            raise SlurmError(
                f"No node of {placement.partition!r} came free in {duration(waited)} "
                f"({tasks[0].why_it_waits()}), so the job was cancelled. "
                "Use --detach to leave it in the queue, or a longer --queue-limit."
            )
        elif waited > _SPEAKING_AFTER and tasks[0].reason != self._reason:
            self._reason = tasks[0].reason
            self._say(f"Waiting for {placement.partition}: {tasks[0].why_it_waits()}.")

    def _try_again(self, entries: dict[str, queue.Entry]) -> None:
        spread = self.spread
        if error := next((told.error for told in spread.told() if told.error), None):
            raise FptcError(error)
        logs = {task: spread.home / f"{task}.log" for task in self._seen}
        endings = {task: queue.ending(entries.get(task), log) or "COMPLETED" for task, log in logs.items()}
        worst = max(
            endings,
            key=lambda task: (endings[task] != "COMPLETED") + (endings[task] not in _WORTH_ANOTHER_TRY),
        )
        told = f"The {spread.title} {queue.ENDINGS[endings[worst]]} at {spread.progress().summary()}."
        if endings[worst] == "FAILED":
            tail = last_line(queue.tail_of(logs[worst]).decode(errors="replace"))
            raise SlurmError(f"{told} {tail or queue.UNSEEN.format(spread.home.parent)}")
        reached = spread.progress().done, len(spread.other_kinds())
        self._idle_tries, self._reached = (self._idle_tries + 1 if reached == self._reached else 0), reached
        if endings[worst] not in _WORTH_ANOTHER_TRY or self._idle_tries >= _MOST_IDLE_TRIES:
            raise SlurmError(f"{told} {CARRY_ON}")
        others = f" These nodes are of another kind: {', '.join(spread.other_kinds())}." if reached[1] else ""
        self._say(told + others)  # first, since queueing may fail or be interrupted
        self._say(f"The rest is queued as job {_queue_array(spread)}.")
        self._seen, self._waiting_since = set(), time.monotonic()

    def news(self) -> object:
        """Return a value that changes when its own files show that it may have ended."""
        endings = [queue.ending(None, self.spread.home / f"{task}.log") for task in sorted(self._seen)]
        errors = any(told.error for told in self.spread.told())
        return self.spread.progress().finished, errors, any(endings)

    def goes_on(self, entries: dict[str, queue.Entry] | None) -> bool:
        self._relay()
        if entries is None:
            return True
        ours = [each.id for each in entries.values() if each.name == self.spread.job_name]
        latest = max((int(each.partition("_")[0]) for each in ours), default=math.nan)
        self._seen |= {each for each in ours if each.startswith(f"{latest}_")}
        if tasks := self.spread.tasks_in(entries):
            self._wait_in_queue(tasks)
        elif self.spread.progress().finished:
            return False
        elif not (self._seen and self.spread.home.exists()):
            raise SlurmError(f"The {self.spread.title} has left the queue. {CARRY_ON}")
        else:
            self._try_again(entries)
        return True
