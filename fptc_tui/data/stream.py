"""A file's bytes: unpacked, counted for progress, and refused early when they will not fit in memory."""

import bz2
import gzip
import io
import lzma
import threading
import time
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from fptc_tui.errors import InputError
from fptc_tui.measure import limits
from fptc_tui.text import size

OnProgress = Callable[[float], None]
_UNPACKERS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_ENOUGH_TO_PROJECT = 8_000_000


def size_limit() -> int:
    """Return a third of the free memory: the table, the matrix and the fit each need a share."""
    return limits.free_memory() // 3


def check_size(needed: float, limit: int | None = None) -> None:
    limit = size_limit() if limit is None else limit
    if needed > limit:
        raise InputError(
            f"it is too large: about {size(needed)} in memory, and the limit is {size(limit)}, a third of "
            "the free memory. Give a sample of its rows, and ask about the whole with `predict --rows N`."
        )


def check_archive(path: Path, growth: float) -> None:
    with zipfile.ZipFile(path) as archive:
        check_size(growth * sum(member.file_size for member in archive.infolist()))


def is_packed(path: Path) -> bool:
    return path.suffix.lower() in _UNPACKERS


def inner_path(path: Path) -> Path:
    return path.with_suffix("") if is_packed(path) else path


class _Metered(io.RawIOBase):
    def __init__(self, file: Any, unpacked: Any, length: int, growth: float, on_progress: OnProgress | None):
        self._file, self._unpacked, self._length = file, unpacked, length
        self._growth, self._on_progress = growth, on_progress
        self._count, self._limit = 0, size_limit()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        count = self._unpacked.readinto(buffer)
        self._count += count
        share = self._file.tell() / self._length
        projected = self._count / share if self._count > _ENOUGH_TO_PROJECT else self._count
        check_size(self._growth * projected, self._limit)
        if self._on_progress:
            self._on_progress(share)
        return count


@contextmanager
def estimated_progress(seconds: float, on_progress: OnProgress | None) -> Iterator[None]:
    """Report progress for work that cannot be watched, and should take about `seconds`."""
    done, start = threading.Event(), time.perf_counter()

    def tick() -> None:
        while on_progress and not done.is_set():
            on_progress(min((time.perf_counter() - start) / seconds, 0.99))
            done.wait(0.2)

    ticker = threading.Thread(target=tick, daemon=True)
    ticker.start()
    try:
        yield
    finally:
        done.set()
        ticker.join()


@contextmanager
def open_bytes(path: Path, growth: float = 1, on_progress: OnProgress | None = None) -> Iterator[Any]:
    """Open a file, unpacking it if need be. `growth` is the memory that one unpacked byte will take."""
    with path.open("rb") as file:
        unpacked = _UNPACKERS[path.suffix.lower()](file) if is_packed(path) else file
        yield io.BufferedReader(_Metered(file, unpacked, path.stat().st_size, growth, on_progress), 2**18)


@contextmanager
def open_text(
    path: Path, encoding: str | None, growth: float = 1, on_progress: OnProgress | None = None
) -> Iterator[io.TextIOWrapper]:
    with open_bytes(path, growth, on_progress) as stream:
        try:
            text = io.TextIOWrapper(stream, encoding=encoding or "utf-8-sig")
        except LookupError:
            raise InputError(f"{encoding!r} is no known --encoding. Try cp1252, latin-1 or utf-16.") from None
        try:
            yield text
        except UnicodeError as error:
            raise InputError(
                f"it is not {encoding or 'UTF-8'} text. If it is a text table, name its encoding, "
                "such as --encoding cp1252 or --encoding utf-16."
            ) from error
