"""Files that only grow, by a line of JSON for each record. Their ends can be read without the rest."""

import fcntl
import os
import time
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import IO, TypeVar

import msgspec

from fptc_store import folder, locks

Record = TypeVar("Record")
_LOCK_PATIENCE = 2.0
_FIRST_BYTES, _CHUNK_BYTES = 2**15, 2**20


def _lock(file: IO[bytes]) -> None:
    """Lock a file, but wait only so long, as a suspended holder must not hang the user's process."""
    deadline = time.monotonic() + _LOCK_PATIENCE
    while time.monotonic() < deadline:
        with suppress(BlockingIOError):
            locks.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return
        time.sleep(0.002)


def append(path: Path, record: object) -> None:
    # Buffered, since a bare write may stop short on a full disk and say nothing.
    with folder.open_private(path, "ab") as file:
        _lock(file)
        # The line break comes first, so a torn line cannot spoil the next.
        file.write(b"\n" + msgspec.json.encode(record))


def last_lines(path: Path, most: int | None, holding: bytes = b"{") -> list[bytes]:
    """Return the last so many lines that hold this text, or all of them."""
    with path.open("rb") as file:
        size, wanted = file.seek(0, os.SEEK_END), _FIRST_BYTES
        while True:
            start = file.seek(max(size - wanted, 0) if most else 0)
            lines = [line for line in file.read().split(b"\n")[bool(start) :] if holding in line]
            if not (start and most and len(lines) < most):
                return lines[-most:] if most else lines
            wanted *= 4


def count(path: Path, text: bytes) -> int:
    """Count a text that stands at most once in a line."""
    with path.open("rb") as file:
        chunks = iter(partial(file.read, _CHUNK_BYTES), b"")
        return sum((chunk + file.readline()).count(text) for chunk in chunks)


def decoded(lines: Iterable[bytes], decoder: "msgspec.json.Decoder[Record]") -> list[Record]:
    """Decode the lines that are whole."""
    records = []
    for line in lines:
        with suppress(msgspec.DecodeError, UnicodeDecodeError):
            records.append(decoder.decode(line))
    return records
