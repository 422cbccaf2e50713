"""A parallel loop: its tasks run here one by one, and are priced as its workers would share them."""

import pickle
import time
from contextlib import nullcontext
from typing import Any

import cloudpickle

from fptc_tui.instrument.events import LoopCall, Task, label_of
from fptc_tui.instrument.hiding import hidden
from fptc_tui.instrument.stack import called_function
from fptc_tui.log import swallowing
from fptc_tui.predict.rehearsal.calls.repeats import Repeats
from fptc_tui.predict.rehearsal.context import TraceContext
from fptc_tui.predict.rehearsal.trace import Block, Workers
from fptc_tui.tree import Kind

_DISPATCH_SECONDS = 1e-3


def _sending_seconds(task: Task) -> float:
    """Time a task's way to a worker process. Large arrays go by mapped memory, and text is pickled."""
    start = time.perf_counter()
    buffers: list[pickle.PickleBuffer] = []
    with swallowing("pickling a task, of which the real run will complain too"):
        packed = cloudpickle.dumps(task[1:], protocol=5, buffer_callback=buffers.append)
        pickle.loads(packed, buffers=buffers)
    return _DISPATCH_SECONDS + time.perf_counter() - start


@hidden
def _run_task(function: Any, arguments: Any, keywords: Any) -> Any:
    return function(*arguments, **keywords)


def run(context: TraceContext, call: LoopCall) -> Any:
    here, requested, outer = call.count_workers(), call.requested_workers, context.scope
    # "All" and "all but one" are counted on this machine, and the answer may be for another.
    count = None if requested == -1 else requested if requested < 0 else here
    processes = count != 1 and not call.uses_threads()
    workers = Workers(count, processes, context.workers_started)
    context.workers_started |= processes
    in_composite = outer.model is not None
    name = "" if in_composite or outer.block.workers or len(context.scopes) > 2 else called_function()
    outer.loops += in_composite
    count_of_tasks = None
    with swallowing("counting a parallel loop's tasks"):
        count_of_tasks = call.plan(outer.model).count if context.is_whole else None
    repeats, results, sending = Repeats(context, not call.needs_shared_memory(), count_of_tasks), [], None
    context.ran_in_turn |= here > 1
    if processes and here > 1:
        call.start_a_worker()
    kind: Kind = "loop" if call.is_users or call.trains else "code"
    whole = Block(name, context.place(), kind, workers=workers)
    with context.inside(
        whole, site=outer.loops, threads=max(outer.threads // here, 1), ensemble=in_composite
    ):
        for task in call.tasks:
            with context.paused():
                label = label_of(candidate[0]) if (candidate := call.candidate_of(task)) else ""
                if counted := repeats.count(task, label):
                    results.append(counted.result)
                    continue
                sending = sending or (_sending_seconds(task) if processes else 0.0)
                alive = context.held_models.alive()
            block = Block(label, whole.place, "task", own=sending)
            with (
                nullcontext() if here == 1 else call.as_in_a_worker(),
                context.inside(block, rival=bool(label)),
            ):
                results.append(_run_task(*task))
            with context.paused():
                repeats.learn(block, results[-1], alive)
    return iter(results) if call.is_lazy else results
