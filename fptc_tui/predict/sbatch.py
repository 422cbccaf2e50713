"""Slurm's limits for a job that loads the data and fits."""

import math
from typing import Any

from fptc_store import Host
from fptc_tui.predict.api import Estimate
from fptc_tui.predict.estimators import workers
from fptc_tui.predict.families import family_of
from fptc_tui.predict.workflows import innermost

_START_SECONDS = 30  # Python and its imports, from a shared file system
_PYTHON_BYTES = 300e6
_LOADING_COPIES = 3
_MEMORY_MARGIN = 1.5


def _cpus(model: Any, host: Host) -> int:
    """As many as the prediction assumed."""
    inner = innermost(model)
    threaded = family_of(inner).threaded and not getattr(inner, "n_jobs", None)
    cores = host.parts.get("cores", "")
    return int(cores) if threaded and cores.isdecimal() else max(workers(model), workers(inner))


def sbatch_lines(
    answer: Estimate, model: Any, host: Host, data_bytes: float, load_seconds: float
) -> list[str]:
    hours, minutes = divmod(math.ceil((_START_SECONDS + 2 * load_seconds + answer.high) / 60), 60)
    days, hours = divmod(hours, 24)
    memory = _PYTHON_BYTES + max(
        _LOADING_COPIES * data_bytes, data_bytes + _MEMORY_MARGIN * answer.peak_bytes
    )
    return [
        f"#SBATCH --time={f'{days}-' if days else ''}{hours:02d}:{minutes:02d}:00",
        f"#SBATCH --mem={math.ceil(memory / 2**20)}M",
        f"#SBATCH --cpus-per-task={_cpus(model, host)}",
    ]
