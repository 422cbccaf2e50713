"""The limits to ask Slurm for."""

import math

from msgspec.structs import replace

from fptc_store.jobs import Allocation
from fptc_store.submissions import Priced, Submission
from fptc_tui.slurm.partitions import MEBIBYTE, Partition

START_SECONDS = 30  # Python and its imports, from a shared file system
SPARE_BYTES = 50e6
_UNKNOWN_MEMORY_MARGIN = 3
_SAME_MARGIN, _ALIKE_MARGIN = 1.35, 1.7  # over an earlier run's time: of the same job, or of an edited one
_USED_MEMORY_MARGIN = 1.25
_FURTHEST_CHANGE = 3  # between two rehearsals, past which the earlier run tells nothing
_RUNS_HEEDED = 3
_AFTER_A_DEATH = 2  # times the limit that it died of


def most_bytes(peak_bytes: float, high_bytes: float | None) -> float:
    """Return the upper end of the memory, or a guess where that is not known."""
    return _UNKNOWN_MEMORY_MARGIN * peak_bytes if high_bytes is None else high_bytes


def _change(now: Priced | None, then: Submission, same: bool, amount: str) -> float | None:
    """Return the change in that amount between two rehearsals, or None if the runs are not alike."""
    if not (now and then.priced and now.complete and then.priced.complete):
        return 1.0 if same else None
    change = getattr(now, amount) / max(getattr(then.priced, amount), 1e-9)
    # A script may read files that its arguments do not name, so even the same job may have grown.
    return (max(change, 1) if same else change) if 1 / _FURTHEST_CHANGE < change < _FURTHEST_CHANGE else None


def time_limit(priced: Priced | None, earlier: list[Submission], conditions: str) -> float | None:
    """Choose a time limit, or None if nothing bounds it. `earlier` are the script's runs, newest first."""
    learned, floor = [], 0.0
    for each in earlier[:_RUNS_HEEDED]:
        assert each.outcome
        same = each.conditions == conditions
        if (change := _change(priced, each, same, "seconds")) is None:
            continue
        if each.outcome.state == "done":
            learned.append(each.outcome.elapsed * change * (_SAME_MARGIN if same else _ALIKE_MARGIN))
        elif each.ending == "TIMEOUT" and not learned:
            floor = max(floor, _AFTER_A_DEATH * each.allocation.seconds * change)
    if not learned and not (priced and priced.complete):
        return None
    return max(START_SECONDS + max(learned or [priced.high if priced else 0]), floor)


def memory_limit(priced: Priced | None, earlier: list[Submission], conditions: str, usual: float) -> float:
    """Choose a memory limit.

    `usual` is what a job of its cores gets on the partition, for when the need is not known.
    """
    learned, floor = [], 0.0
    for each in earlier[:_RUNS_HEEDED]:
        assert each.outcome
        if (change := _change(priced, each, each.conditions == conditions, "peak_bytes")) is None:
            continue
        if each.outcome.state == "done" and each.outcome.peak_bytes:
            learned.append(_USED_MEMORY_MARGIN * each.outcome.peak_bytes * change + SPARE_BYTES)
        elif each.ending == "OUT_OF_MEMORY" and not learned:
            floor = max(floor, _AFTER_A_DEATH * each.allocation.memory_bytes * change)
    foreseen = most_bytes(priced.peak_bytes, priced.peak_high_bytes) + SPARE_BYTES if priced else 0
    is_known = priced and priced.peak_high_bytes is not None
    return max(max(learned or [foreseen if is_known else max(foreseen, usual)]), floor)


def as_options(seconds: float, memory_bytes: float) -> dict[str, str]:
    """Write limits as sbatch's options, rounded up to its units."""
    hours, minutes = divmod(math.ceil(seconds / 60), 60)
    days, hours = divmod(hours, 24)
    return {
        "time": f"{f'{days}-' if days else ''}{hours:02d}:{minutes:02d}:00",
        "mem": f"{math.ceil(memory_bytes / MEBIBYTE)}M",
    }


def job_options(partition: Partition, seconds: float, memory_bytes: float) -> dict[str, str]:
    """Write the limits that this partition takes."""
    options = as_options(seconds, memory_bytes)
    return options if partition.counts_memory else {"time": options["time"]}


def after_a_death(asked: Allocation, ending: str | None, partition: Partition) -> Allocation | None:
    """Give more of what ran out, within the partition's limits. None means that more would not help."""
    if ending == "TIMEOUT":
        more = replace(asked, seconds=min(_AFTER_A_DEATH * asked.seconds, partition.most_seconds))
        return more if more.seconds > asked.seconds else None
    memory = min(_AFTER_A_DEATH * asked.memory_bytes, partition.most_bytes(asked.cores))
    more = replace(asked, memory_bytes=memory, cores=partition.cores_for(asked.cores, memory))
    return more if ending == "OUT_OF_MEMORY" and memory > asked.memory_bytes else None
