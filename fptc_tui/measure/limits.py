"""The cores and memory that this process may really use, control groups included."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil


def _words(path: Path) -> list[str]:
    try:
        return path.read_text().split()
    except OSError:
        return []


def _groups(controller: str, root: Path) -> Iterator[Path]:
    """Give our cgroup folders, v1 or v2, and their parents, whose limits bind us too."""
    for line in _words(root / "proc/self/cgroup"):
        controllers, _, group = line.partition(":")[2].partition(":")
        if not controllers or controller in controllers.split(","):
            mount = root / "sys/fs/cgroup" / (controller if controllers else "")
            relative = Path(group.lstrip("/"))
            yield from (mount / part for part in (relative, *relative.parents))


def allotted_cores(root: Path = Path("/")) -> int:
    """Count the cores that we may use."""
    # Part of the fingerprint, so it cannot be joblib's count, which LOKY_MAX_CPU_COUNT moves.
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    for group in _groups("cpu", root):
        quota = _words(group / "cpu.max") or [
            *_words(group / "cpu.cfs_quota_us"),
            *_words(group / "cpu.cfs_period_us"),
        ]
        if len(quota) == 2 and quota[0].isdigit():
            cores = min(cores, math.ceil(int(quota[0]) / int(quota[1])))
    return cores


def pool_limit() -> int | None:
    """Return the threads that the environment allows OpenMP and BLAS, if it names a number."""
    stated = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    return int(stated) or None if stated.isdecimal() else None


def free_memory(root: Path = Path("/")) -> int:
    free = psutil.virtual_memory().available
    for group in _groups("memory", root):
        # Past memory.high nothing is killed, but the kernel all but stops the work.
        stated = (_words(group / f"memory.{name}") for name in ("max", "high", "limit_in_bytes"))
        if limits := [int(words[0]) for words in stated if words and words[0].isdigit()]:
            words = _words(group / "memory.stat")
            usage = dict(zip(words[::2], words[1::2], strict=False))
            # The page cache is left out, as the kernel gives it back on demand.
            free = min(free, min(limits) - int(usage.get("anon") or usage.get("total_rss") or 0))
    return max(free, 0)


def gpu_devices() -> list[Path]:
    """List NVIDIA's and AMD's device files."""
    return sorted([*Path("/dev").glob("nvidia[0-9]*"), *Path("/dev").glob("kfd")])


def gpu_conditions() -> list[str]:
    """List what tells this process's GPUs from others: their models, and how many of them it may use."""
    found = []
    for file in sorted(Path("/proc/driver/nvidia/gpus").glob("*/information")):
        with suppress(OSError):
            found.append(file.read_text().partition("\n")[0].removeprefix("Model:").strip())
    found = sorted(set(found)) or [each.name.rstrip("0123456789") for each in gpu_devices()[:1]]
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    usable = "all" if visible is None else str(sum(each not in ("", "-1") for each in visible.split(",")))
    return [*found, usable] if found else []


def load() -> float:
    return os.getloadavg()[0]


def busy_warning(own_load: float = 0.0) -> str | None:
    """Warn when other work leaves less than one free core, beyond the load that our own run adds."""
    others, cores = load() - own_load, os.cpu_count() or 1
    if others <= cores - 0.7:
        return None
    return (
        f"This machine is too busy for good timings (load {load():.1f} on {cores} cores). "
        "Wait for other work to end."
    )
