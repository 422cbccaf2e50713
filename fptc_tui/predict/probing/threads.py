"""How trials use joblib."""

from typing import Any

from joblib import parallel_config

from fptc_tui.predict.core.estimators import workers


def in_threads() -> Any:
    """Trials start no worker processes: their start would be timed, and is priced apart."""
    return parallel_config(backend="threading", n_jobs=workers(None) or -1)
