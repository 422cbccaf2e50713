"""The part of the emulated overlay that has to be done inside each Python process.

A supervisor can redirect every call on a file but those that change the process itself: entering a folder,
and using a socket's path. Where there is no supervisor, Python's other file functions are patched too.
"""

import errno
import io
import os
import socket
import stat
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial, update_wrapper
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from fptc_tui.sandbox.denials import Denial, Denied
from fptc_tui.sandbox.emulated_overlay import PHYSICAL_PATH, EmulatedOverlay
from fptc_tui.sandbox.linux import error
from fptc_tui.sandbox.rules import OWN_ADDRESS_BYTES

_LOOKING = "stat", "lstat", "access", "readlink", "statvfs", "getxattr", "listxattr"
_CHANGING = "chmod", "chown", "lchown", "utime", "truncate", "setxattr", "removexattr"
_ON_LINKS = "lstat", "readlink", "lchown"
_real_getcwd, _real_open, _real_file = os.getcwd, os.open, io.open
_state = threading.local()


@contextmanager
def unpatched() -> Iterator[None]:
    """Give this thread Python's own functions."""
    before, _state.is_ours = getattr(_state, "is_ours", False), True
    try:
        yield
    finally:
        _state.is_ours = before


class _Patch:
    """Stands for a builtin, and like one takes no `self` when a class holds it."""

    def __init__(self, original: Any, instead: Callable[..., Any], report: Callable[[Denial], None]) -> None:
        update_wrapper(self, original)
        self._original, self._instead, self._report = original, instead, report

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        if getattr(_state, "is_ours", False):
            return self._original(*arguments, **keywords)
        try:
            with unpatched():
                return self._instead(self._original, *arguments, **keywords)
        except Denied as denied:
            self._report(denied.denial)
            raise
        except OSError as failure:
            if failure.filename and arguments and isinstance(arguments[0], str | os.PathLike):
                failure.filename = os.fspath(arguments[0])
            raise

    def __reduce__(self) -> Any:
        return resolve_name, (f"{'io' if self._original is _real_file else 'os'}:{self._original.__name__}",)


class _DirEntry:
    """What `os.scandir` gives for one name."""

    def __init__(self, name: Any, path: Any, logical: str) -> None:
        self.name, self.path, self._logical = name, path, logical

    def __fspath__(self) -> Any:
        return self.path

    def stat(self, *, follow_symlinks: bool = True) -> os.stat_result:
        return os.stat(self._logical, follow_symlinks=follow_symlinks)

    def _is(self, test: Callable[[int], bool], follow: bool) -> bool:
        try:
            return test(self.stat(follow_symlinks=follow).st_mode)
        except FileNotFoundError:
            return False

    def is_dir(self, *, follow_symlinks: bool = True) -> bool:
        return self._is(stat.S_ISDIR, follow_symlinks)

    def is_file(self, *, follow_symlinks: bool = True) -> bool:
        return self._is(stat.S_ISREG, follow_symlinks)

    def is_symlink(self) -> bool:
        return self._is(stat.S_ISLNK, False)

    def is_junction(self) -> bool:
        return False

    def inode(self) -> int:
        return self.stat(follow_symlinks=False).st_ino


class _Entries:
    """What `os.scandir` gives."""

    def __init__(self, entries: list[_DirEntry]) -> None:
        self._entries = iter(entries)

    def __iter__(self) -> "_Entries":
        return self

    __enter__ = __iter__

    def __next__(self) -> _DirEntry:
        return next(self._entries)

    def close(self, *_: object) -> None: ...

    __exit__ = close


class Redirections:
    """Each method takes the function that it stands for, and then that function's arguments."""

    def __init__(self, overlay: EmulatedOverlay, supervised: bool) -> None:
        self._overlay, self._supervised = overlay, supervised

    def logical(self, path: Any, dir_fd: int | None = None, follow: bool = True) -> str:
        if isinstance(path, int):
            return self._overlay.resolve(f"/proc/self/fd/{path}")
        if not (name := os.fsdecode(path)):
            raise error(errno.ENOENT, name)
        base = "" if name[0] == "/" else _real_getcwd() if dir_fd is None else f"/proc/self/fd/{dir_fd}"
        return self._overlay.resolve(os.path.join(base, name), follow)

    def physical(self, path: Any) -> Any:
        """Return the path at which the kernel can find an entry, or make it."""
        with unpatched(), suppress(PermissionError):
            if self._supervised:
                return os.fsdecode(os.getxattr(path, PHYSICAL_PATH))
            found = self._overlay.found_or_new(logical := self.logical(path))
            # Native code is not redirected, so it can read only in the real folder.
            is_real = os.path.isdir(found) and os.path.isdir(logical) and os.path.realpath(logical) == logical
            return logical if is_real else found
        return path

    def is_in_scratch(self, physical: Any) -> bool:
        return isinstance(physical, str) and self._overlay.logical(physical) != physical

    def in_place_of(self, path: Any, flags: int) -> str:
        """Return what native code should open, with these flags, in place of this path."""
        with unpatched():
            return self._overlay.to_open(self.logical(path), flags)

    def chdir(self, original: Any, path: Any) -> None:
        original(self.physical(path))

    def getcwd(self, original: Any) -> Any:
        path = self._overlay.logical(_real_getcwd())
        return os.fsencode(path) if original.__name__ == "getcwdb" else path

    def open(self, _: Any, path: Any, flags: int, mode: int = 0o777, *, dir_fd: int | None = None) -> int:
        follow = not (flags & os.O_NOFOLLOW or (flags & os.O_CREAT and flags & os.O_EXCL))
        return _real_open(self._overlay.to_open(self.logical(path, dir_fd, follow), flags), flags, mode)

    def file(self, original: Any, *arguments: Any, **keywords: Any) -> Any:
        opener = keywords.pop("opener", None) or partial(os.open, mode=0o666)
        _state.is_ours = False  # the opener comes back through `os.open`
        return original(*arguments, **keywords, opener=opener)

    def look(self, original: Any, path: Any, *more: Any, dir_fd: int | None = None, **keywords: Any) -> Any:
        if isinstance(path, int):
            return original(path, *more, **keywords)
        follow = keywords.get("follow_symlinks", original.__name__ not in _ON_LINKS)
        try:
            physical = self._overlay.find(self.logical(path, dir_fd, follow))
        except OSError:
            if original.__name__ == "access":
                return False
            raise
        return original(os.fsencode(physical) if isinstance(path, bytes) else physical, *more, **keywords)

    def change(self, original: Any, path: Any, *more: Any, dir_fd: int | None = None, **keywords: Any) -> Any:
        if isinstance(path, int) and self._overlay.is_private(f"/proc/self/fd/{path}"):
            return original(path, *more, **keywords)
        follow = keywords.get("follow_symlinks", original.__name__ not in _ON_LINKS)
        by_path: Any = {"fchmod": os.chmod, "fchown": os.chown}.get(original.__name__, original)
        return by_path(self._overlay.to_change(self.logical(path, dir_fd, follow)), *more, **keywords)

    def mkdir(self, _: Any, path: Any, mode: int = 0o777, *, dir_fd: int | None = None) -> None:
        self._overlay.make_folder(self.logical(path, dir_fd, False), mode)

    def mkfifo(self, original: Any, path: Any, mode: int = 0o666, *, dir_fd: int | None = None) -> None:
        original(self._overlay.to_create(self.logical(path, dir_fd, False)), mode)

    def remove(self, original: Any, path: Any, *, dir_fd: int | None = None) -> None:
        self._overlay.remove(self.logical(path, dir_fd, False), original.__name__ == "rmdir")

    def rename(
        self, original: Any, src: Any, dst: Any, *, src_dir_fd: Any = None, dst_dir_fd: Any = None, **_: Any
    ) -> None:
        act = self._overlay.link if original.__name__ == "link" else self._overlay.rename
        act(self.logical(src, src_dir_fd, False), self.logical(dst, dst_dir_fd, False))

    def symlink(
        self, original: Any, src: Any, dst: Any, *_: Any, dir_fd: int | None = None, **__: Any
    ) -> None:
        original(src, self._overlay.to_create(self.logical(dst, dir_fd, False)))

    def scandir(self, original: Any, path: Any = ".") -> Any:
        path = "." if path is None else path
        os.scandir(self._overlay.find(folder := self.logical(path))).close()  # for its errors
        given = "" if isinstance(path, int) else os.fspath(path)
        kind: Any = os.fsencode if isinstance(given, bytes) else str
        names = self._overlay.names(folder)
        if original.__name__ == "listdir":
            return list(map(kind, names))
        return _Entries(
            [_DirEntry(kind(name), os.path.join(given, kind(name)), f"{folder}/{name}") for name in names]
        )


def _replace_everywhere(patches: dict[Any, _Patch]) -> None:
    """Reach the modules and classes that took a function before it was patched, as bz2 and pathlib do."""
    by_id = {id(original): patch for original, patch in patches.items()}
    for name, module in list(sys.modules.items()):
        if name in ("posix", "_io", __name__) or not hasattr(module, "__dict__"):
            continue
        classes = (each for each in list(vars(module).values()) if type(each) is type)
        for holder in (module, *classes):
            for key, value in list(vars(holder).items()):
                if patch := by_id.get(id(value.__func__ if type(value) is staticmethod else value)):
                    setattr(holder, key, patch)
    for names in (os.supports_dir_fd, os.supports_fd, os.supports_follow_symlinks, os.supports_effective_ids):
        names.update([patches[each] for each in names if each in patches])


def _patch_methods(redirections: Redirections) -> None:
    def with_address(name: str) -> Callable[..., Any]:
        original = getattr(socket.socket, name)

        def call(self: socket.socket, address: Any) -> Any:
            is_path = isinstance(address, str | bytes) and os.fsdecode(address)[:1] not in ("", "\0")
            if not is_path:
                return original(self, address)
            if (
                spare := OWN_ADDRESS_BYTES - len(os.fsencode(address := redirections.physical(address)))
            ) >= 0:
                is_marked = name != "bind" and sys.platform == "linux" and redirections.is_in_scratch(address)
                return original(self, "/" * spare + address if is_marked else address)
            folder = os.open(os.path.dirname(address), os.O_RDONLY)
            try:
                return original(self, f"/proc/self/fd/{folder}/{os.path.basename(address)}")
            finally:
                os.close(folder)

        return call

    for name in ("bind", "connect", "connect_ex"):
        setattr(socket.socket, name, with_address(name))
    start = subprocess.Popen.__init__

    def start_in_folder(self: Any, *arguments: Any, **keywords: Any) -> None:
        if keywords.get("cwd") is not None:
            keywords["cwd"] = redirections.physical(keywords["cwd"])
        start(self, *arguments, **keywords)

    subprocess.Popen.__init__ = update_wrapper(start_in_folder, start)  # type: ignore[method-assign]


def install(overlay: EmulatedOverlay, supervised: bool, report: Callable[[Denial], None]) -> Redirections:
    to = Redirections(overlay, supervised)
    table: dict[Callable[..., Any], tuple[str, ...]] = {to.chdir: ("chdir",)}
    if not supervised:
        table |= {
            to.getcwd: ("getcwd", "getcwdb"),
            to.open: ("open",),
            to.look: _LOOKING,
            to.change: (*_CHANGING, "fchmod", "fchown"),
            to.mkdir: ("mkdir",),
            to.mkfifo: ("mkfifo",),
            to.remove: ("remove", "unlink", "rmdir"),
            to.rename: ("rename", "replace", "link"),
            to.symlink: ("symlink",),
            to.scandir: ("scandir", "listdir"),
        }
    pairs = [
        (getattr(os, name), each) for each, names in table.items() for name in names if hasattr(os, name)
    ]
    pairs += [] if supervised else [(io.open, to.file)]
    _replace_everywhere({original: _Patch(original, instead, report) for original, instead in pairs})
    _patch_methods(to)
    return to


def for_children(scratch: str, limit: int, supervised: bool) -> dict[str, str]:
    """Return the variables that have each new Python process install the same patches."""
    path = [str(Path(__file__).with_name("startup")), *filter(None, [os.environ.get("PYTHONPATH")])]
    return {"PYTHONPATH": os.pathsep.join(path), "FPTC_SANDBOX": f"{int(supervised)} {limit} {scratch}"}
