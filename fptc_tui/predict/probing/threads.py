"""How trials use joblib."""

from typing import Any

from joblib import parallel_config

from fptc_tui.predict.core.estimators import workers


def in_threads() -> Any:
    """Keep joblib to threads. The start of worker processes would be timed, and is priced apart."""
    return parallel_config(backend="threading", n_jobs=workers(None) or -1)
