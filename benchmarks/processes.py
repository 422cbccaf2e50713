"""Python in a process of its own, with its time and its memory measured from outside."""

import math
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import psutil

from benchmarks.common import median, share, table
from fptc_tui.slurm.sizing import SPARE_BYTES, most_bytes

_LOOKING_SECONDS = 0.25


class Run(NamedTuple):
    seconds: float
    peak_bytes: int  # with its children's, and a shared page counted once
    output: bytes


def _peak_so_far(process: psutil.Process) -> int:
    with suppress(psutil.Error, OSError, IndexError):
        status = Path(f"/proc/{process.pid}/status").read_text()
        own, children = int(status.partition("VmHWM:")[2].split()[0]) * 1024, process.children(recursive=True)
        return max(own, sum(each.memory_full_info().pss for each in (process, *children)) if children else 0)
    return 0


def run_python(words: Sequence[Any], folder: Path | str, environment: Mapping[str, str] | None = None) -> Run:
    start, peak, line = time.perf_counter(), 0, [sys.executable, *words]
    with (
        tempfile.TemporaryFile() as errors,
        psutil.Popen(line, cwd=folder, env=environment, stdout=subprocess.PIPE, stderr=errors) as process,
    ):
        while True:
            with suppress(subprocess.TimeoutExpired):
                output = process.communicate(timeout=_LOOKING_SECONDS)[0]
                errors.seek(0)
                assert not process.returncode, errors.read().decode()[-2000:]
                return Run(time.perf_counter() - start, peak, output)
            peak = max(peak, _peak_so_far(process))


def _memory_line_bytes(case: Mapping[str, Any]) -> int:
    """What `--mem` is for a script with this answer."""
    return math.ceil(most_bytes(case["peak_bytes"], case["peak_high_bytes"]) + SPARE_BYTES)


def memory_table(cases: Sequence[Mapping[str, Any]]) -> str:
    used = [case["real_bytes"] / _memory_line_bytes(case) for case in cases]
    summary = {
        "scripts": len(cases),
        "called unknown": sum(case["peak_high_bytes"] is None for case in cases),
        "`--mem` covers the peak": share(each <= 1 for each in used),
        "median share used": median(used, ".0%"),
        "highest share used": f"{max(used):.0%}",
    }
    return table(list(summary), [list(summary.values())])
