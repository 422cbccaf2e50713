"""joblib, whose `Parallel` runs the loops of scikit-learn and of many scripts."""

import sys
from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager
from typing import Any

from fptc_tui.instrument.adapter import Adapter
from fptc_tui.instrument.adapters.scikit_learn import loops
from fptc_tui.instrument.events import LoopCall, LoopPlan, PoolCall, Task
from fptc_tui.instrument.hiding import hidden
from fptc_tui.instrument.names import Names
from fptc_tui.instrument.stack import calling_frame, is_users

_WRAPPER = "sklearn.utils.parallel"
_LOCAL_BACKENDS = "LokyBackend", "MultiprocessingBackend", "ThreadingBackend", "SequentialBackend"
_PRIVATE = "_backend _effective_n_jobs _cached_effective_n_jobs _backend_args|_backend_kwargs"


class ParallelCall(LoopCall):
    def read(self) -> None:
        frame = calling_frame(_WRAPPER)
        self._parallel, self.tasks = self.given["self"], self.given["iterable"]
        self.is_users, self.trains = is_users(frame.f_code.co_filename), loops.trains(frame)
        self.caller, self.is_lazy = frame.f_code.co_name, self._parallel.return_generator
        self.requested_workers = self._parallel.n_jobs

    @hidden
    def run_tasks(self, tasks: Iterable[Task]) -> Any:
        return self.run(iterable=tasks)

    def plan(self, model: Any) -> LoopPlan:
        return loops.plan_of(calling_frame(_WRAPPER), self.tasks, model)

    def candidate_of(self, task: Task) -> tuple[Mapping[str, Any], int, int] | None:
        return loops.candidate_of(task)

    def count_workers(self) -> int:
        return self._parallel._effective_n_jobs()

    def running_workers(self) -> int:
        return getattr(self._parallel, "_cached_effective_n_jobs", 1)  # which a serial loop lacks

    def completed(self) -> int:
        return self._parallel.n_completed_tasks

    def uses_threads(self) -> bool:
        return getattr(self._parallel._backend, "supports_sharedmem", False)

    def needs_shared_memory(self) -> bool:
        return self._options().get("require") is not None

    def _options(self) -> dict[str, Any]:
        own = getattr(self._parallel, "_backend_kwargs", None) or self._parallel._backend_args
        return getattr(self._parallel._backend, "backend_kwargs", {}) | own

    def start_a_worker(self) -> None:
        if initializer := self._options().get("initializer"):
            initializer(*self._options().get("initargs", ()))

    def is_local(self) -> bool:
        return type(self._parallel._backend).__name__ in _LOCAL_BACKENDS

    def as_in_a_worker(self) -> AbstractContextManager[Any]:
        backend, workers = self._parallel._backend.get_nested_backend()
        return sys.modules["joblib"].parallel_config(backend=backend, n_jobs=workers or 1)


class ParallelEntry(PoolCall):
    def read(self) -> None:
        self.if_skipped = self.arguments[0]


ADAPTER = Adapter(
    "joblib",
    oldest="1.3",
    module="joblib",
    functions={
        "Parallel.__call__": ParallelCall,
        "Parallel.__enter__": ParallelEntry,
        "Parallel.__exit__": PoolCall,
    },
    needs=(Names("joblib.parallel", "Parallel", f"{_PRIVATE} n_completed_tasks return_generator"),),
)
