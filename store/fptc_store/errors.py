"""Storage faults, each as one message with its cause and remedy."""

import errno
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec


class StoreError(Exception):
    """The store cannot be used."""


def damaged(path: Path, cause: object) -> StoreError:
    return StoreError(
        f"The store at {path} is damaged ({cause}). Nothing was overwritten. "
        "Restore it from a backup or an export, or choose another folder with --store."
    )


def _explain(path: Path, error: Exception) -> StoreError:
    code = getattr(error, "errno", None)
    name = getattr(error, "sqlite_errorname", "")
    if code in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG) or name in ("SQLITE_FULL", "SQLITE_IOERR_WRITE"):
        return StoreError(
            f"Cannot write to the store at {path}: the disk is full or a quota is reached. "
            "What was stored is safe. Free some space and run the same command again."
        )
    if code in (errno.EACCES, errno.EPERM, errno.EROFS) or name.startswith(
        ("SQLITE_READONLY", "SQLITE_CANTOPEN")
    ):
        return StoreError(
            f"The store at {path} is read-only or closed to this user. "
            "Change its permissions, or choose another folder with --store."
        )
    if name.startswith("SQLITE_BUSY"):
        return StoreError(f"The store at {path} stayed locked by another process. Try again.")
    if isinstance(error, OSError) or name.startswith("SQLITE_IOERR"):
        return StoreError(f"Cannot use {path} as a store ({error}). Choose another folder with --store.")
    return damaged(path, error)


@contextmanager
def explained(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, sqlite3.Error, msgspec.DecodeError, UnicodeDecodeError) as error:
        raise _explain(path, error) from error
