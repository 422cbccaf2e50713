"""The caller's settings that bear on a fit, which a process of its own would not have."""

import os
import sys
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import cache
from importlib import invalidate_caches
from pathlib import Path
from typing import Any

from fptc_tui.measure.process import working_folder


@cache
def _thread_pools() -> list[Any]:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().lib_controllers


@dataclass(frozen=True)
class _Libraries:
    scikit_learn: dict[str, Any]
    threads: dict[str, int]  # of BLAS and of OpenMP
    default_jobs: int | None
    in_threads: bool  # whether joblib's backend has been set to threads


@dataclass(frozen=True)
class Environment:
    folder: str
    import_path: list[str]
    environment: dict[str, str]
    libraries: _Libraries | None = None

    @classmethod
    def bare(cls) -> "Environment":
        """Return what a script inherits. It imports and sets up its libraries itself."""
        folder = working_folder()
        path = [str(Path(folder, each)) for each in sys.path if isinstance(each, str)]
        return cls(folder, path, dict(os.environ))

    @classmethod
    def here(cls) -> "Environment":
        import sklearn
        from joblib.parallel import get_active_backend

        backend, jobs = get_active_backend()
        threads = {pool.user_api: pool.get_num_threads() for pool in _thread_pools()}
        own = _Libraries(sklearn.get_config(), threads, jobs, getattr(backend, "uses_threads", False))
        return replace(cls.bare(), libraries=own)

    def joblib(self) -> Any:
        if not self.libraries:
            return nullcontext()
        from joblib import parallel_config

        backend = {"backend": "threading"} if self.libraries.in_threads else {}
        return parallel_config(n_jobs=self.libraries.default_jobs, **backend)

    def adopt(self) -> None:
        """Take on all but the folder and the environment, which the sandbox sets."""
        sys.path[:] = self.import_path
        sys.path_importer_cache.clear()
        invalidate_caches()
        if not (wanted := self.libraries):
            return
        import sklearn

        sklearn.set_config(**wanted.scikit_learn)
        for pool in _thread_pools():
            if wanted.threads.get(pool.user_api, pool.get_num_threads()) != pool.get_num_threads():
                pool.set_num_threads(wanted.threads[pool.user_api])
