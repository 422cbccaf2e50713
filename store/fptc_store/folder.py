"""The store's folder: where it is, its format version, and safe ways to write files in it."""

import os
import platform
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import IO
from uuid import uuid4

import msgspec
from platformdirs import user_data_path

from fptc_store.errors import StoreError
from fptc_store.records import digest

FORMAT = 1
_ENTRIES = "cache.db", "inbox", "fits", "paces", "jobs", "submissions", "answers", "slurm", "outlines", "runs"


class Versioned(msgspec.Struct):
    format: int


def locate(given: str | os.PathLike[str] | None) -> Path:
    chosen = given or os.environ.get("FPTC_STORE") or user_data_path("fptc-tui")
    # diskcache expands variables in its path, so we must name the same folder.
    return Path(os.path.expandvars(chosen)).expanduser().absolute()


def node_name() -> str:
    """Name this machine. Slurm's nodes may share one host name, as containers do."""
    own, slurms = platform.node(), os.environ.get("SLURMD_NODENAME", "")
    return slurms if slurms and slurms.partition(".")[0] != own.partition(".")[0] else own


def slurm_job() -> str | None:
    """Return the Slurm job in which this process runs, as squeue names it."""
    if not os.environ.get("SLURMD_NODENAME"):  # salloc's shell has a job, and stays on the login node
        return None
    array, task = os.environ.get("SLURM_ARRAY_JOB_ID"), os.environ.get("SLURM_ARRAY_TASK_ID")
    return f"{array}_{task}" if array and task else os.environ.get("SLURM_JOB_ID")


def this_machine() -> str:
    """Return the name of the files and folders that only this machine writes."""
    return digest(os.fsencode(node_name()).hex())


def first_word(path: Path, word: str) -> str:
    """Write the file unless it exists, and return what it holds. A link is atomic on NFS too."""
    with suppress(FileNotFoundError):
        return path.read_text()
    with suppress(FileExistsError), _draft(path, word.encode(), durable=True) as draft:
        try:
            os.link(draft, path)
        except FileExistsError:
            raise
        except OSError:  # a file system with no links
            draft.replace(path)
    return path.read_text()


def check_format(path: Path) -> None:
    try:
        found = msgspec.json.decode((path / "format.json").read_bytes(), type=Versioned).format
    except FileNotFoundError:
        return
    if found > FORMAT:
        raise StoreError(
            f"The store at {path} has format {found}, newer than this release's {FORMAT}. "
            "It was left untouched. Upgrade fptc-tui, or choose another folder with --store."
        )


def make_private(place: Path) -> None:
    """Make a folder, and those above it that are missing, for this user alone."""
    if not place.is_dir():
        make_private(place.parent)
        place.mkdir(mode=0o700, exist_ok=True)


def open_private(file: Path, mode: str) -> IO[bytes]:
    """Open a file to write, which only this user can read if it is new."""
    return open(file, mode, opener=lambda name, flags: os.open(name, flags, 0o600))


@cache
def _close_to_others(path: Path) -> None:
    """Make the store's entries private."""
    # Earlier releases left their files open to all, in a folder that the user had made.
    for entry in (path / name for name in _ENTRIES):
        with suppress(OSError):
            if (mode := entry.stat().st_mode) & 0o077:
                entry.chmod(mode & 0o700)


def prepare(path: Path) -> None:
    check_format(path)
    if not (path / "format.json").exists():
        make_private(path)
        write_whole(path / "format.json", msgspec.json.encode(Versioned(FORMAT)))
    _close_to_others(path)


@contextmanager
def _draft(path: Path, content: bytes, durable: bool) -> Iterator[Path]:
    draft = path.with_name(f".{uuid4().hex}.tmp")
    try:
        with open_private(draft, "wb") as file:
            file.write(content)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        yield draft
    finally:
        draft.unlink(missing_ok=True)


def write_whole(path: Path, content: bytes, *, durable: bool = True) -> None:
    """Write a private file. Readers see the old content or the new, never a part."""
    with _draft(path, content, durable) as draft:
        draft.replace(path)


def write_export(path: Path, content: bytes) -> None:
    """Write a file whole, with the mode and group of the one that it replaces, or else the usual ones."""
    with _draft(path, content, durable=True) as draft:
        if not path.exists():
            path.touch()
        old = path.stat()
        with suppress(PermissionError):
            os.chown(draft, -1, old.st_gid)
        draft.chmod(stat.S_IMODE(old.st_mode))
        draft.replace(path)
