"""A job's own output, from its part of a log."""

import os
from contextlib import suppress
from pathlib import Path

from fptc_store import log_parts
from fptc_store.jobs import Job
from fptc_tui.masking import mask_text

_TAIL_BYTES, _TAIL_LINES = 4096, 8


def is_gone(job: Job) -> bool:
    """Say whether its log has been removed or written anew."""
    return log_parts.span(Path(os.fsdecode(job.log or b"")), job.log_part) is None


def log_lines(job: Job, most_bytes: int) -> list[str]:
    """Return the last lines. A bar that redraws itself shows as it was last drawn."""
    with suppress(OSError, ValueError):
        if job.log and (span := log_parts.span(log := Path(os.fsdecode(job.log)), job.log_part)):
            with log.open("rb") as file:
                start = file.seek(span[-most_bytes:].start)
                lines = file.read(span.stop - start).decode(errors="replace").removesuffix("\n").split("\n")
            # A line that is cut may have lost the name that marks its secret.
            lines = lines[1:] if start > span.start and len(lines) > 1 else lines
            return [mask_text(line.rstrip("\r").rpartition("\r")[2].expandtabs()) for line in lines]
    return []


def log_tail(job: Job) -> list[str]:
    """Return a few last lines, without our own, which only repeat how the job stands."""
    own = f"fptc-tui: {job.name}: "
    return [line for line in log_lines(job, _TAIL_BYTES) if line.strip() and not line.startswith(own)][
        -_TAIL_LINES:
    ]
