"""The store's folder: where it is, its format version, and safe ways to write files in it."""

import fcntl
import os
import platform
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4

import msgspec
from platformdirs import user_data_path

from fptc_store.errors import StoreError
from fptc_store.records import digest

FORMAT = 1


class Versioned(msgspec.Struct):
    format: int


def locate(given: str | os.PathLike[str] | None) -> Path:
    chosen = given or os.environ.get("FPTC_STORE") or user_data_path("fptc-tui")
    # diskcache expands variables in its path, so we must name the same folder.
    return Path(os.path.expandvars(chosen)).expanduser().absolute()


def this_machine() -> str:
    """The name of the folders that only this machine writes in."""
    return digest(os.fsencode(platform.node()).hex())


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


def prepare(path: Path) -> None:
    check_format(path)
    if not (path / "format.json").exists():
        path.mkdir(mode=0o700, parents=True, exist_ok=True)
        write_whole(path / "format.json", msgspec.json.encode(Versioned(FORMAT)))


def write_whole(path: Path, content: bytes, *, durable: bool = True) -> None:
    """Readers see the old content or the new, never a part."""
    draft = path.with_name(f".{uuid4().hex}.tmp")
    try:
        with draft.open("wb") as file:
            file.write(content)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def is_held(lock: Path) -> bool:
    """By a living process."""
    try:
        with lock.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except FileNotFoundError:
        pass
    return False


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """flock, because diskcache's own Lock stays held after kill -9."""
    with path.open("ab") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield
