"""A job's own part of a log that other jobs may write before and after it."""

import os
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from fptc_store.records import digest

_MARKED_BYTES = 200


class LogPart(Struct, frozen=True):
    start: int = 0
    end: int | None = None  # None while the job may write more
    mark: str = ""  # a digest of the bytes before the end, to tell when the file has been replaced


def _mark(log: Path, end: int) -> str:
    with log.open("rb") as file:
        start = file.seek(max(end - _MARKED_BYTES, 0))
        return digest(file.read(end - start))


def begun(log: bytes | None) -> LogPart:
    with suppress(OSError):
        return LogPart(os.stat(log or b"").st_size)  # noqa: PTH116
    return LogPart()


def closed(log: bytes | None, part: LogPart) -> LogPart:
    """End a part where its file ends now."""
    with suppress(OSError):
        if log and (path := Path(os.fsdecode(log))).is_file():
            end = path.stat().st_size
            return LogPart(part.start if part.start <= end else 0, end, _mark(path, end))
    return part


def span(log: Path, part: LogPart) -> range | None:
    """Return the part's bytes, or None if the file is gone or has been written anew."""
    with suppress(OSError, ValueError):
        if not log.is_file():
            return None
        if part.end is None:
            end = log.stat().st_size
            return range(part.start if part.start <= end else 0, end)
        return range(part.start, part.end) if _mark(log, part.end) == part.mark else None
    return None
