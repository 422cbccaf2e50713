"""Sends Python's writes to a shadow of the file system in the scratch folder, where they can be read back.

The wall alone would make an ordinary write an error. Native code does not come through here, so the working
folder is a shadow too.
"""

import builtins
import errno
import io
import os
import shutil
import stat
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path
from types import MethodType, SimpleNamespace
from typing import Any

_LARGEST_COPY = 64_000_000  # of a file that is opened to be changed
_MOST_MIRRORED = 300
_MOST_LISTED = 1000
_LOOKING = "stat", "lstat", "access", "readlink"
_CHANGING = "chmod", "chown", "utime", "truncate", "setxattr", "removexattr"
_OWN = "open", "mkdir", "remove", "unlink", "rmdir", "rename", "replace", "link", "symlink", "chdir"
_LISTING = "listdir", "scandir"
_NAMES = [name for name in (*_LOOKING, *_CHANGING, *_OWN, *_LISTING) if hasattr(os, name)]
_real = SimpleNamespace(file=io.open, **{name: getattr(os, name) for name in _NAMES})
_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
_FLAGS = {
    "w": os.O_TRUNC | os.O_CREAT,
    "a": os.O_APPEND | os.O_CREAT,
    "x": os.O_EXCL | os.O_CREAT,
    "+": os.O_RDWR,
}


def _status(path: str) -> os.stat_result | None:
    with suppress(OSError, ValueError):
        return _real.stat(path)
    return None


def _is_folder(path: str) -> bool:
    return bool((found := _status(path)) and stat.S_ISDIR(found.st_mode))


def _make_folder(path: str) -> None:
    if not _is_folder(path):
        _make_folder(path.rpartition("/")[0])
        with suppress(FileExistsError):
            _real.mkdir(path)


def _error(code: int, path: str) -> OSError:
    return OSError(code, os.strerror(code), path)


class _Entries:
    """What `os.scandir` gives."""

    def __init__(self, entries: list[Any]) -> None:
        self._entries = iter(entries)

    def __iter__(self) -> "_Entries":
        return self

    __enter__ = __iter__

    def __next__(self) -> Any:
        return next(self._entries)

    def close(self, *_: object) -> None: ...

    __exit__ = close


class Shadow:
    def __init__(self, scratch: Path) -> None:
        self.temporary = scratch / "tmp"
        self._root = f"{scratch}/files"
        self._removed: set[str] = set()
        self._copies: dict[str, int] = {}  # by shadow: its time of change, as it was copied
        self._for_real = False
        self.temporary.mkdir()
        _make_folder(self._root)

    def _meant(self, path: Any, folder: int | None = None) -> str | None:
        """The path as the user would name it. None for what has no shadow: descriptors, devices, scratch."""
        if not isinstance(path, str | bytes | os.PathLike) or not (name := os.fsdecode(path)):
            return None
        base = "" if folder is None else _real.readlink(f"/proc/self/fd/{folder}")
        full = os.path.abspath(os.path.join(base, name))  # noqa: PTH100, PTH118 (pathlib would call us back)
        if f"{full}/".startswith(f"{self._root}/"):
            return full.removeprefix(self._root) or "/"
        device = full.startswith(("/dev/", "/proc/", "/sys/")) and not full.startswith("/dev/shm/")
        return None if device or f"{full}/".startswith(f"{self.temporary}/") else full

    def _to_read(self, meant: str) -> str:
        shadow = self._root + meant
        return shadow if meant in self._removed or _status(shadow) else meant

    def _to_write(self, meant: str, flags: int = 0) -> str:
        """The shadow, made ready for opening with these flags as the real file would be."""
        shadow, parent = self._root + meant, meant.rpartition("/")[0] or "/"
        found = _status(self._to_read(meant))
        if found and stat.S_ISDIR(found.st_mode):
            _make_folder(shadow.rstrip("/"))
        if found and flags & os.O_EXCL:
            raise _error(errno.EEXIST, meant)
        if _is_folder(self._to_read(parent)):
            _make_folder(self._root + parent.rstrip("/"))
        if not found or _status(shadow):
            return shadow
        if stat.S_ISREG(found.st_mode) and not flags & os.O_TRUNC and found.st_size <= _LARGEST_COPY:
            with _real.file(meant, "rb") as old, _real.file(shadow, "wb") as new:
                shutil.copyfileobj(old, new)
            _real.utime(shadow, ns=(found.st_atime_ns, found.st_mtime_ns))
            self._copies[shadow] = found.st_mtime_ns
        elif flags & (os.O_TRUNC | os.O_APPEND):
            _real.file(shadow, "wb").close()
        else:
            raise _error(errno.EACCES, meant)
        return shadow

    def _opened(self, path: Any, flags: int, folder: int | None = None) -> Any:
        if (meant := self._meant(path, folder)) is None:
            return path
        return self._to_write(meant, flags) if flags & _WRITING else self._to_read(meant)

    def in_place_of(self, path: Any, flags: int = os.O_RDWR) -> str:
        """What native code should open, with these flags, in place of this path."""
        return os.fsdecode(self._opened(path, flags))

    def _changed(self, folder: str) -> Iterator[str]:
        for entry in _real.scandir(folder):
            if entry.is_dir(follow_symlinks=False):
                yield from self._changed(entry.path)
            elif entry.stat(follow_symlinks=False).st_mtime_ns != self._copies.get(entry.path):
                yield entry.path.removeprefix(self._root)

    def writes(self) -> list[str]:
        """The files that would have been written or removed."""
        gone = (path for path in list(self._removed) if _status(path))
        return sorted({*islice(chain(gone, self._changed(self._root)), _MOST_LISTED)})

    def _file(self, file: Any, mode: str = "r", *more: Any, **options: Any) -> Any:
        if options.get("opener"):  # it goes on to `os.open`
            return _real.file(file, mode, *more, **options)
        flags = 0
        for letter in mode:
            flags |= _FLAGS.get(letter, 0)
        return _real.file(self._opened(file, flags), mode, *more, **options)

    def _open(self, path: Any, flags: int, mode: int = 0o777, *, dir_fd: int | None = None) -> int:
        return _real.open(self._opened(path, flags, dir_fd), flags, mode, dir_fd=dir_fd)

    def _mkdir(self, path: Any, mode: int = 0o777, *, dir_fd: int | None = None) -> None:
        _real.mkdir(self._opened(path, os.O_CREAT | os.O_EXCL, dir_fd), mode, dir_fd=dir_fd)

    def _forget(self, remove: Callable[..., None], path: Any, dir_fd: int | None) -> None:
        remove(self._opened(path, os.O_TRUNC, dir_fd), dir_fd=dir_fd)
        self._removed.update(filter(None, [self._meant(path, dir_fd)]))

    def _remove(self, path: Any, *, dir_fd: int | None = None) -> None:
        self._forget(_real.remove, path, dir_fd)

    _unlink = _remove

    def _rmdir(self, path: Any, *, dir_fd: int | None = None) -> None:
        self._forget(_real.rmdir, path, dir_fd)

    def _rename(self, src: Any, dst: Any, *, src_dir_fd: Any = None, dst_dir_fd: Any = None) -> None:
        try:
            source = self._opened(src, os.O_RDWR, src_dir_fd)
        except PermissionError:  # too large to copy, as last night's model may be; it moves empty
            source = self._opened(src, os.O_TRUNC, src_dir_fd)
        paths = source, self._opened(dst, os.O_TRUNC, dst_dir_fd)
        _real.rename(*paths, src_dir_fd=src_dir_fd, dst_dir_fd=dst_dir_fd)
        self._removed.update(filter(None, [self._meant(src, src_dir_fd)]))

    _replace = _rename

    def _link(self, src: Any, dst: Any, **options: Any) -> None:
        _real.link(self._opened(src, os.O_RDWR), self._opened(dst, os.O_CREAT | os.O_EXCL), **options)

    def _symlink(self, src: Any, dst: Any, *more: Any, **options: Any) -> None:
        # A link to the real file would lead writes out of the shadow.
        target = self._opened(src, os.O_RDWR) if os.fsdecode(src).startswith("/") else src
        _real.symlink(target, self._opened(dst, os.O_CREAT | os.O_EXCL), *more, **options)

    def _chdir(self, path: Any) -> None:
        meant = self._meant(path)
        _real.chdir(
            meant if self._for_real and meant and _is_folder(meant) else self._opened(path, os.O_RDWR)
        )

    def _scandir(self, path: Any = ".") -> Any:
        meant = (
            self._meant(".", path) if isinstance(path, int) else self._meant("." if path is None else path)
        )
        if meant is None or not _is_folder(shadow := self._root + meant):
            return _real.scandir(path if meant is None or isinstance(path, int) else self._to_read(meant))
        old = _real.scandir(meant) if meant not in self._removed and _is_folder(meant) else ()
        kept = {entry.name: entry for entry in old if entry.path not in self._removed}
        return _Entries(list((kept | {entry.name: entry for entry in _real.scandir(shadow)}).values()))

    def _listdir(self, path: Any = ".") -> list[Any]:
        with self._scandir(path) as entries:
            return [entry.name for entry in entries]

    def _redirected(self, name: str, flags: int) -> Callable[..., Any]:
        def call(shadow: "Shadow", path: Any, *more: Any, **options: Any) -> Any:
            return getattr(_real, name)(shadow._opened(path, flags, options.get("dir_fd")), *more, **options)

        return MethodType(call, self)  # like a builtin, it takes no `self` when a class holds it

    def install(self) -> None:
        builtins.open = io.open = self._file
        for name in _NAMES:
            own = getattr(self, f"_{name}", None)
            setattr(os, name, own or self._redirected(name, os.O_RDWR * (name in _CHANGING)))

    def enter(self, folder: str, for_real: bool = False) -> None:
        """Work in a folder's shadow, where native code can write; or in the folder, where it can read."""
        self._for_real = for_real
        if not for_real:
            _make_folder(folder := self._root + folder.rstrip("/"))
        _real.chdir(folder)

    def mirror_folders(self, top: str) -> None:
        """Give the nearest folders below it their shadows, for native code that expects them."""
        folders = [top.rstrip("/")]
        for folder in islice(folders, _MOST_MIRRORED):
            with suppress(OSError), _real.scandir(folder or "/") as entries:
                _make_folder(self._root + folder)
                visible = (entry for entry in islice(entries, _MOST_MIRRORED) if entry.name[0] != ".")
                folders += [entry.path for entry in visible if entry.is_dir()]

    def clear(self) -> None:
        """Forget every write."""
        _real.chdir(self.temporary)
        spent = f"{self.temporary}/spent"
        with suppress(OSError):
            _real.rename(self._root, spent)
        _make_folder(self._root)
        self._removed.clear()
        self._copies.clear()
        shutil.rmtree(spent, ignore_errors=True)
