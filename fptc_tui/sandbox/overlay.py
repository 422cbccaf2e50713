"""A copy-on-write view of the file system: what the mounted and the emulated overlay have in common.

A *logical* path is the one that the user would name, with no symbolic link or `..` in it. A *physical* path
is where that file now is: the real one, or its copy in an upper folder in scratch.
"""

import errno
import os
import re
import shutil
import stat
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from fptc_tui.sandbox import denials, linux
from fptc_tui.sandbox.denials import Denied
from fptc_tui.sandbox.linux import error
from fptc_tui.text import size

WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
UNMAPPED = 65534  # the id under which a user namespace shows all that are not ours
_MOST_LINKS = 40
_MOST_LISTED = 1000
_TEMPORARY = re.compile(r"tmp|pymp-|joblib_|torch|sem\.|psm_|__KMP")  # as tempfile and the pools name theirs


class Layer(NamedTuple):
    """A logical folder, the folder that takes its changes, and a path to the real one."""

    folder: str
    upper: str
    real: str


def within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder.rstrip("/") + "/")


def ancestry(path: str) -> list[str]:
    """List the folders from below the root down to the path itself."""
    parts = path.split("/")
    return ["/".join(parts[:end]) for end in range(2, len(parts) + 1)] if path != "/" else []


def is_kernels(path: str) -> bool:
    """Say whether the path names a device or a setting, of which no copy can be made."""
    return f"{path}/".startswith(("/proc/", "/sys/", "/dev/")) and not within(path, "/dev/shm")


def mode_of(path: str) -> int:
    """Return the type and permissions of the entry itself, or 0 if there is none."""
    try:
        return os.lstat(path).st_mode
    except (FileNotFoundError, NotADirectoryError):
        return 0


def names_in(folder: str) -> set[str]:
    with suppress(OSError):
        return set(os.listdir(folder))
    return set()


def _differs(copy: str, real: str) -> bool:
    if not mode_of(real):
        return True
    old, new = (
        (each.st_size, each.st_mtime_ns, each.st_mode & ~0o700) for each in map(os.lstat, (real, copy))
    )
    ours = os.lstat(real).st_uid == os.getuid()
    return old != new or (ours and mode_of(real) != mode_of(copy))


class Overlay(ABC):
    """A copy-on-write view."""

    # Its methods take logical paths, and raise the errors that the real operation would.

    def __init__(self, limit: int, made_read_only: Callable[[str], bool]) -> None:
        """`made_read_only` says whether a path's mount is read-only only in the sandbox."""
        self._limit, self._made_read_only = limit, made_read_only
        self.added_seconds = 0.0  # which the real run would not spend

    @abstractmethod
    def reset(self, folders: list[str]) -> None:
        """Forget every change. The code is likely to use these folders, and works in the first."""

    @abstractmethod
    def layers(self) -> list[Layer]: ...

    @abstractmethod
    def is_own(self, path: str) -> bool:
        """Say whether the sandbox made this entry, or has its own copy of it."""

    @abstractmethod
    def is_private(self, link: str) -> bool:
        """Say whether no outside process can see a lock on the open file that this link in /proc names."""

    @abstractmethod
    def _place(self, path: str) -> str:
        """Return the physical path at which a new entry can be made."""

    @abstractmethod
    def _copy_up(self, path: str, keep: bool) -> str:
        """Return a physical path at which the entry can be changed. Without `keep`, its content may go."""

    @abstractmethod
    def _remove(self, path: str, is_folder: bool) -> None: ...

    @abstractmethod
    def _rename_whole(self, source: str, target: str) -> bool:
        """Rename an entry in one step, if that can be done."""

    def logical(self, path: str) -> str:
        return path

    def find(self, path: str) -> str:
        """Return the physical path to read, which need not exist."""
        return path

    def names(self, folder: str) -> set[str]:
        return names_in(folder)

    def resolve(self, path: str, follow: bool = True, process: int | None = None) -> str:
        """Return the logical form of an absolute path, as that process would find it."""
        done, parts, links = "", self.logical(path).split("/")[::-1], 0
        while parts:
            if (name := parts.pop()) in ("", ".", ".."):
                done = done.rpartition("/")[0] if name == ".." else done
                continue
            here = f"{done}/{name}"
            if here in ("/proc/self", "/proc/thread-self"):
                here = f"/proc/{process or os.getpid()}"
            mode = mode_of(self.find(here))
            if stat.S_ISLNK(mode) and (parts or follow):
                target = self.logical(os.readlink(self.find(here)))
                if is_kernels(here) and target.endswith((" (deleted)", "]")):  # an open file with no name
                    return here
                if (links := links + 1) > _MOST_LINKS:
                    raise error(errno.ELOOP, path)
                done = "" if target.startswith("/") else done
                parts += target.split("/")[::-1]
            elif (parts if mode else any(parts)) and not stat.S_ISDIR(mode):
                raise error(errno.ENOTDIR if mode else errno.ENOENT, path)
            else:
                done = here
        return done or "/"

    def _existing(self, path: str) -> int:
        return os.lstat(self.find(path)).st_mode

    def _require(self, path: str, rights: int) -> None:
        if not self.permits(path, rights):
            raise error(errno.EACCES, path)

    def permits(self, path: str, rights: int) -> bool:
        """Say whether the real run would have these rights."""
        try:
            linux.access(self.find(path), rights)
        except OSError as failure:
            return failure.errno == errno.EROFS and self._made_read_only(path)
        return True

    def _attributes(self, path: str) -> Callable[[str], None]:
        """Return what gives a copy this entry's times and mode. Its owner gets the rights that we had."""
        found = os.lstat(self.find(path))
        mode = stat.S_IMODE(found.st_mode)
        if found.st_uid != os.getuid() or found.st_uid == UNMAPPED:
            mode = (
                mode & ~0o700
                | sum(each for each in (os.R_OK, os.W_OK, os.X_OK) if self.permits(path, each)) << 6
            )

        def give(copy: str) -> None:
            if not stat.S_ISLNK(found.st_mode):
                os.chmod(copy, mode)
            os.utime(copy, ns=(found.st_atime_ns, found.st_mtime_ns), follow_symlinks=False)

        return give

    def _require_parent(self, path: str) -> None:
        if is_kernels(path):
            raise Denied(denials.write(path))
        self._require(os.path.dirname(path), os.W_OK | os.X_OK)

    def _check_size(self, path: str) -> None:
        if os.lstat(self.find(path)).st_size > self._limit:
            what = f"a change to {path}, which is larger than the {size(self._limit)} of scratch"
            raise Denied(denials.too_much(what))

    def _copy(self, path: str, copy: str, keep: bool = True) -> None:
        """Copy one entry to a physical path."""
        source, give_attributes = self.find(path), self._attributes(path)
        mode, start = mode_of(source), time.monotonic()
        if stat.S_ISLNK(mode):
            os.symlink(os.readlink(source), copy)
        elif stat.S_ISDIR(mode):
            os.mkdir(copy)
        elif not stat.S_ISREG(mode):
            os.mkfifo(copy)
        elif keep:
            shutil.copyfile(source, copy)
        else:
            os.close(os.open(copy, os.O_CREAT))
        give_attributes(copy)
        self.added_seconds += time.monotonic() - start

    def to_create(self, path: str) -> str:
        """Return the physical path for an entry that must not exist yet."""
        if mode_of(self.find(path)):
            raise error(errno.EEXIST, path)
        self._require_parent(path)
        return self._place(path)

    def to_change(self, path: str, keep: bool = True) -> str:
        """Return the physical path at which to change an entry's content or attributes."""
        self._existing(path)
        if is_kernels(path):
            raise Denied(denials.write(path))
        return self._copy_up(path, keep)

    def to_open(self, path: str, flags: int) -> str:
        """Return the physical path to open with these flags."""
        mode = mode_of(found := self.find(path))
        if stat.S_ISFIFO(mode) and not self.is_own(path):
            raise Denied(denials.named_pipe(path))
        if not flags & WRITING:
            return found
        if is_kernels(path):
            # An accelerator is opened for writing, and so is a process's own name in /proc.
            if mode and not (stat.S_ISCHR(mode) or re.match(r"/proc/\d", path)):
                raise Denied(denials.write(path))
            return path
        if not mode:
            return self.to_create(path) if flags & os.O_CREAT else found
        if flags & os.O_CREAT and flags & os.O_EXCL:
            raise error(errno.EEXIST, path)
        if not flags & WRITING & ~os.O_CREAT or (stat.S_ISDIR(mode) and not flags & os.O_DIRECTORY):
            return found
        self._require(path, os.W_OK)
        return self.to_change(path, keep=not flags & os.O_TRUNC)

    def make_folder(self, path: str, mode: int) -> None:
        os.mkdir(self.to_create(path), mode)

    def remove(self, path: str, is_folder: bool) -> None:
        found_folder = stat.S_ISDIR(self._existing(path))
        self._require_parent(path)
        if found_folder != is_folder:
            raise error(errno.EISDIR if found_folder else errno.ENOTDIR, path)
        if is_folder and self.names(path):
            raise error(errno.ENOTEMPTY, path)
        self._remove(path, is_folder)

    def rename(self, source: str, target: str) -> None:
        """Rename an entry. What cannot move in one step, as a real folder cannot, moves entry by entry."""
        is_folder, replaced = stat.S_ISDIR(self._existing(source)), mode_of(self.find(target))
        if source == target:
            return
        if within(target, source) or within(source, target):
            raise error(errno.EINVAL if within(target, source) else errno.ENOTEMPTY, source)
        for path in (source, target):
            self._require_parent(path)
        if replaced and (is_folder or stat.S_ISDIR(replaced)):
            self.remove(target, is_folder)
        if self._rename_whole(source, target):
            return
        if is_folder:
            self.make_folder(target, 0o700)
            give_attributes = self._attributes(source)
            for name in self.names(source):
                self.rename(f"{source}/{name}", f"{target}/{name}")
            give_attributes(self.find(target))
        else:
            self._check_size(source)
            if replaced:
                self._remove(target, False)
            self._copy(source, self._place(target))
        self._remove(source, is_folder)

    def link(self, source: str, target: str) -> None:
        self._existing(source)
        new = self.to_create(target)
        try:
            os.link(self.to_change(source), new, follow_symlinks=False)
        except OSError as failure:
            if failure.errno != errno.EXDEV:
                raise
            self._copy(source, new)

    def _real_names(self, layer: Layer) -> set[str]:
        return names_in(layer.real or "/")

    def _changes(self, layer: Layer, temporary: tuple[str, ...]) -> Iterator[str]:
        folder, upper, real = layer
        present, old = self.names(folder or "/"), self._real_names(layer)
        for name in old - present:
            # Looked at again, since others may be changing the real folder.
            if not mode_of(self.find(f"{folder}/{name}")) and mode_of(f"{real}/{name}"):
                yield f"{folder}/{name}"
        for name in present & names_in(upper):
            inner = Layer(*(f"{each}/{name}" for each in layer))
            if (folder in temporary and name not in old and _TEMPORARY.match(name)) or not self.is_own(
                inner[0]
            ):
                continue
            with suppress(OSError):  # the code is still running
                if stat.S_ISDIR(mode_of(inner.upper)):
                    yield from self._changes(inner, temporary)
                elif stat.S_ISREG(mode_of(inner.upper)) or stat.S_ISLNK(mode_of(inner.upper)):
                    yield from [inner.folder] if _differs(inner.upper, inner.real) else []

    def changes(self, temporary: str) -> list[str]:
        """List what would have been written or removed, without the leftovers in the temporary folder."""
        found = (path for layer in self.layers() for path in self._changes(layer, (temporary, "/dev/shm")))
        return sorted({*islice(found, _MOST_LISTED)})
