"""joblib's `Parallel`: its tasks run here one by one, and are priced as its workers would share them."""

import pickle
import time
from collections.abc import Iterable
from contextlib import AbstractContextManager, nullcontext, suppress
from typing import Any

import cloudpickle
from joblib import parallel_config

from fptc_tui.predict.core.branches import label_of
from fptc_tui.predict.rehearsal.bill import Block, Workers
from fptc_tui.predict.rehearsal.places import called_function
from fptc_tui.predict.rehearsal.repeats import Repeats, Task
from fptc_tui.predict.rehearsal.stage import Stage

_DISPATCH_SECONDS = 1e-3


def _sending_seconds(task: Task) -> float:
    """To a worker process. Large arrays of numbers go by mapped memory, and text is pickled for each task."""
    start = time.perf_counter()
    buffers: list[pickle.PickleBuffer] = []
    with suppress(Exception):  # the real run will say so
        packed = cloudpickle.dumps(task[1:], protocol=5, buffer_callback=buffers.append)
        pickle.loads(packed, buffers=buffers)
    return _DISPATCH_SECONDS + time.perf_counter() - start


def _as_in_a_worker(loop: Any, jobs: int) -> AbstractContextManager[Any]:
    if jobs == 1:
        return nullcontext()
    backend, nested_jobs = loop._backend.get_nested_backend()
    return parallel_config(backend=backend, n_jobs=nested_jobs or 1)


def _label(task: Task) -> str:
    """scikit-learn's searches hand each task its candidate under this name."""
    candidate = task[2].get("parameters")
    return label_of(candidate) if isinstance(candidate, dict) else ""


def run(stage: Stage, _: Any, loop: Any, tasks: Iterable[Task]) -> Any:
    jobs, outer = loop._effective_n_jobs(), stage.scope
    # joblib counts "all" and "all but one" on this machine, and the answer may be for another.
    count = None if loop.n_jobs == -1 else loop.n_jobs if loop.n_jobs < 0 else jobs
    processes = count != 1 and not getattr(loop._backend, "supports_sharedmem", False)
    workers = Workers(count, processes, stage.workers_started)
    stage.workers_started |= processes
    in_composite = outer.model is not None
    name = "" if in_composite or outer.block.workers or len(stage.scopes) > 2 else called_function()
    outer.loops += in_composite
    threads = max(outer.threads // jobs, 1)
    options = getattr(loop, "_backend_kwargs", None) or getattr(loop, "_backend_args", {})
    repeats, results, sending = Repeats(stage, may_count=options.get("require") is None), [], None
    whole = Block(name, stage.place(), workers=workers)
    with stage.inside(whole, site=outer.loops, threads=threads, ensemble=in_composite):
        for task in tasks:
            with stage.offstage():
                label = _label(task)
                if counted := repeats.count(task, label):
                    results.append(counted.result)
                    continue
                sending = sending or (_sending_seconds(task) if processes else 0.0)
                alive = stage.kept.alive()
            block = Block(label, whole.place, own=sending)
            with _as_in_a_worker(loop, jobs), stage.inside(block, rival=bool(label)):
                results.append(task[0](*task[1], **task[2]))
            with stage.offstage():
                repeats.learn(block, results[-1], alive)
    return iter(results) if loop.return_generator else results
