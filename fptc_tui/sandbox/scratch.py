"""The folder that takes a sandbox's writes: where it is, how large it may grow, and how it goes away."""

import fcntl
import os
import shutil
import stat
import tempfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress

from fptc_tui.errors import InputError
from fptc_tui.sandbox.denials import SCRATCH_LIMIT
from fptc_tui.text import parse_memory

_USUAL_LIMIT = 4_000_000_000
_OWN_FOLDERS = 40_000  # that the overlays may make for themselves, which would fill a small limit
INPUT = "stdin"
# A lock says nothing of another machine that shares the folder.
_PREFIX = f"fptc-{zlib.crc32(os.fsencode(os.uname().nodename)) % 16**4:04x}-"


def parents() -> list[str]:
    """List the folders in which scratch may be made, the preferred one first."""
    folders = map(os.path.realpath, (tempfile.gettempdir(), "/tmp", "/var/tmp", "/dev/shm"))
    return [folder for folder in dict.fromkeys(folders) if os.access(folder, os.W_OK)]


def stated_limit() -> int | None:
    if not (text := os.environ.get(SCRATCH_LIMIT)):
        return None
    try:
        return parse_memory(text)
    except InputError as error:
        raise InputError(f"{SCRATCH_LIMIT}={text} is not a size. Write it like 800M or 16G.") from error


def _entries(folder: str, unlock: bool = False) -> Iterator[os.stat_result]:
    folders = [folder]
    for folder in folders:
        with suppress(OSError):
            if unlock:
                os.chmod(folder, 0o700)
            for entry in os.scandir(folder):
                with suppress(OSError):
                    yield (found := entry.stat(follow_symlinks=False))
                    folders += [entry.path] if stat.S_ISDIR(found.st_mode) else []


def remove_tree(folder: str) -> None:
    """Remove a folder, whatever modes the code gave to those in it."""
    shutil.rmtree(folder, ignore_errors=True)
    if os.path.lexists(folder):
        list(_entries(folder, unlock=True))
        shutil.rmtree(folder, ignore_errors=True)


def remove_abandoned() -> None:
    """Remove the scratch folders whose supervisors were killed before they could."""
    for parent in parents():
        with suppress(OSError):
            for folder in [f"{parent}/{name}" for name in os.listdir(parent) if name.startswith(_PREFIX)]:
                with suppress(OSError):
                    lock = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
                    try:
                        os.stat(INPUT, dir_fd=lock)  # which its supervisor makes once it has the lock
                        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                        if os.fstat(lock).st_uid == os.getuid():
                            remove_tree(folder)
                    finally:
                        os.close(lock)


class Scratch:
    def __init__(self, parent: str) -> None:
        self.path = tempfile.mkdtemp(prefix=_PREFIX, dir=parent)
        self._parent, self._lock = (os.open(each, os.O_RDONLY) for each in (parent, self.path))
        with suppress(OSError):  # a file system with no locks, on which nobody sweeps either
            fcntl.flock(self._lock, fcntl.LOCK_EX)
        self.limit = stated_limit() or min(_USUAL_LIMIT, self.free_bytes() // 2)
        self.contents = self.path  # a path to it that no mount of ours will hide
        os.mkfifo(self.standard_input, 0o600)

    @property
    def standard_input(self) -> str:
        return f"{self.contents}/{INPUT}"

    def open_input(self) -> int:
        """Return a descriptor that is always at its end, and that no other empty input can be taken for."""
        descriptor = os.open(self.standard_input, os.O_RDONLY | os.O_NONBLOCK)
        os.close(os.open(self.standard_input, os.O_WRONLY))  # so that `select` sees the end too
        os.set_blocking(descriptor, True)
        return descriptor

    def free_bytes(self) -> int:
        found = os.statvfs(self._lock)
        return found.f_bavail * found.f_frsize

    def used_bytes(self, processes: Iterable[int]) -> int:
        """Add up its files, and those that the processes have removed and still write to."""
        files = list(_entries(self.contents))
        for folder in (f"/proc/{pid}/fd" for pid in processes):
            with suppress(OSError):
                for link in (f"{folder}/{name}" for name in os.listdir(folder)):
                    with suppress(OSError):
                        if os.lstat(link).st_mode & stat.S_IWUSR and not (found := os.stat(link)).st_nlink:
                            files.append(found)
        distinct = {(each.st_dev, each.st_ino): each for each in files}.values()
        folders = [each.st_blocks for each in distinct if stat.S_ISDIR(each.st_mode)]
        return 512 * (sum(each.st_blocks for each in distinct) - sum(folders[:_OWN_FOLDERS]))

    def remove(self) -> None:
        """Remove it by way of its parent's descriptor, which was opened before any mount of ours."""
        parent = f"/proc/self/fd/{self._parent}"
        remove_tree(f"{parent}/{os.path.basename(self.path)}" if os.path.isdir(parent) else self.path)
        os.close(self._parent)
        os.close(self._lock)
