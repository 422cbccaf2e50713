"""The caller's settings that bear on a fit, which a process of its own would not have."""

import os
import sys
import tempfile
from dataclasses import dataclass
from functools import cache
from importlib import invalidate_caches
from pathlib import Path
from typing import Any

import sklearn
from joblib import effective_n_jobs, parallel_config
from threadpoolctl import ThreadpoolController

from fptc_tui.predict.helper.link import working_folder


@cache
def _thread_pools() -> list[Any]:
    return ThreadpoolController().lib_controllers


def in_threads(default_jobs: int) -> Any:
    """Trials start no worker processes: their start would be timed, and is priced apart."""
    return parallel_config(backend="threading", n_jobs=default_jobs)


@dataclass(frozen=True)
class Surroundings:
    folder: str
    import_path: list[str]
    environment: dict[str, str]
    scikit_learn: dict[str, Any]
    threads: dict[str, int]  # of BLAS and of OpenMP
    default_jobs: int

    @classmethod
    def here(cls) -> "Surroundings":
        folder = working_folder()
        return cls(
            folder,
            [str(Path(folder, path)) for path in sys.path if isinstance(path, str)],
            dict(os.environ),
            sklearn.get_config(),
            {pool.user_api: pool.get_num_threads() for pool in _thread_pools()},
            effective_n_jobs(None),
        )

    def adopt(self, temporary: Path) -> None:
        sys.path[:] = self.import_path
        invalidate_caches()
        own = dict.fromkeys(("TMPDIR", "JOBLIB_TEMP_FOLDER"), str(temporary)) | {
            "PYTHONDONTWRITEBYTECODE": "1"
        }
        os.environ.clear()
        os.environ.update(self.environment | own)
        tempfile.tempdir = str(temporary)
        sklearn.set_config(**self.scikit_learn)
        for pool in _thread_pools():
            if self.threads.get(pool.user_api, pool.get_num_threads()) != pool.get_num_threads():
                pool.set_num_threads(self.threads[pool.user_api])
