"""The caller's settings that bear on a fit, which a process of its own would not have."""

import os
import sys
from dataclasses import dataclass
from functools import cache
from importlib import invalidate_caches
from pathlib import Path
from typing import Any

import sklearn
from joblib import parallel_config
from joblib.parallel import get_active_backend
from threadpoolctl import ThreadpoolController

from fptc_tui.measure.process import working_folder


@cache
def _thread_pools() -> list[Any]:
    return ThreadpoolController().lib_controllers


@dataclass(frozen=True)
class Environment:
    folder: str
    import_path: list[str]
    environment: dict[str, str]
    scikit_learn: dict[str, Any]
    threads: dict[str, int]  # of BLAS and of OpenMP
    default_jobs: int | None
    in_threads: bool  # whether joblib's backend has been set to threads

    @classmethod
    def here(cls) -> "Environment":
        folder, (backend, jobs) = working_folder(), get_active_backend()
        return cls(
            folder,
            [str(Path(folder, path)) for path in sys.path if isinstance(path, str)],
            dict(os.environ),
            sklearn.get_config(),
            {pool.user_api: pool.get_num_threads() for pool in _thread_pools()},
            jobs,
            getattr(backend, "uses_threads", False),
        )

    def joblib(self) -> Any:
        backend = {"backend": "threading"} if self.in_threads else {}
        return parallel_config(n_jobs=self.default_jobs, **backend)

    def adopt(self) -> None:
        """Take on all but the folder and the environment, which the sandbox sets."""
        sys.path[:] = self.import_path
        sys.path_importer_cache.clear()
        invalidate_caches()
        sklearn.set_config(**self.scikit_learn)
        for pool in _thread_pools():
            if self.threads.get(pool.user_api, pool.get_num_threads()) != pool.get_num_threads():
                pool.set_num_threads(self.threads[pool.user_api])
