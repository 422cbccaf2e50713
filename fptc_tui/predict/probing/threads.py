"""How trials use joblib."""

from typing import Any

from joblib import effective_n_jobs, parallel_config


def in_threads() -> Any:
    """Trials start no worker processes: their start would be timed, and is priced apart."""
    return parallel_config(backend="threading", n_jobs=effective_n_jobs(None))
