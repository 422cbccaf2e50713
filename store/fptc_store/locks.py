"""Locks that end with their process, as diskcache's own Lock stays held after kill -9.

They are flocks. Some clusters' file systems have none, and there a lock's file names its holder.
"""

import errno
import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

import psutil

from fptc_store.folder import open_private

_UNSUPPORTED = errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP, 524  # the last is the kernel's own ENOTSUPP


def flock(file: IO[bytes], mode: int) -> bool:
    """Lock a file, or return False if its file system has no locks."""
    try:
        fcntl.flock(file, mode)
    except OSError as error:
        if error.errno not in _UNSUPPORTED:
            raise
        return False
    return True


def are_offered(file: Path) -> bool:
    """Say whether this file could be locked. One that is not there is taken to be so."""
    with suppress(BlockingIOError, FileNotFoundError, NotADirectoryError), file.open("rb") as opened:
        return flock(opened, fcntl.LOCK_SH | fcntl.LOCK_NB)
    return True


def hold(lock: IO[bytes], pid: int | None = None) -> None:
    """Hold a lock for as long as this file is open, in this process or in the one that has inherited it."""
    if not flock(lock, fcntl.LOCK_EX):
        os.lseek(lock.fileno(), 0, os.SEEK_END)
        os.write(lock.fileno(), f"\n{pid or os.getpid()}".encode())


def holder(pid: int, lock: Path) -> psutil.Process | None:
    """Return the process if it has this file open, which one that has only reused its number does not."""
    with suppress(psutil.Error):
        process = psutil.Process(pid)
        return process if str(lock.resolve()) in (file.path for file in process.open_files()) else None
    return None


def is_held(lock: Path) -> bool:
    """Say whether a living process holds this lock."""
    try:
        with lock.open("rb") as file:
            if flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB):
                return False
            pid = file.read().rpartition(b"\n")[2]
    except BlockingIOError:
        return True
    except FileNotFoundError:
        return False
    return pid.isdigit() and holder(int(pid), lock) is not None


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Keep this machine's other processes out of the block, where the file system can."""
    with open_private(path, "ab") as file:
        flock(file, fcntl.LOCK_EX)
        yield
