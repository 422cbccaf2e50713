"""The supervisor's answers to the system calls on files, each carried out in the overlay."""

import ctypes
import errno
import os
import re
import stat
import struct
import threading
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from fptc_tui.sandbox import denials, linux
from fptc_tui.sandbox.denials import Denied
from fptc_tui.sandbox.emulated_overlay import PHYSICAL_PATH, EmulatedOverlay
from fptc_tui.sandbox.mounted_overlay import MountedOverlay
from fptc_tui.sandbox.overlay import WRITING, is_kernels, mode_of
from fptc_tui.sandbox.scratch import INPUT, Scratch
from fptc_tui.sandbox.seccomp import Request, SeccompListener

LATER = -(2**31)  # the result of a call that another thread will answer
_LARGEST_BUFFER = 2**16
_RENAME_NOREPLACE = 1
_DIRECTORY_ENTRY = struct.Struct("QqHB")


class _Named(NamedTuple):
    """A path among a call's arguments."""

    literal: str  # made absolute, and otherwise as it was given
    follow: bool
    in_open_folder: bool  # it is relative to a descriptor
    descriptor: int | None = None  # if the call is about an open file itself


def open_flags(request: Request) -> int:
    return WRITING & ~os.O_RDWR if request.syscall.name == "creat" else request.integer("open_flags")


def descriptor_facts(request: Request) -> tuple[int, int]:
    """Return the position and the flags of the call's descriptor."""
    words = Path(f"/proc/{request.thread}/fdinfo/{request.integer('fd')}").read_text().split()
    return int(words[1]), int(words[3], 8)


def _follows(request: Request, role: str) -> bool:
    if request.syscall.kind == "open":
        flags = open_flags(request)
        return not (flags & os.O_NOFOLLOW or (flags & os.O_CREAT and flags & os.O_EXCL))
    if role == "link":
        return bool(request["flags"] & linux.AT_SYMLINK_FOLLOW)
    return not request["flags"] & linux.AT_SYMLINK_NOFOLLOW


def _named(request: Request) -> list[_Named]:
    found, at = [], linux.AT_FDCWD
    for role, value in zip(request.syscall.arguments, request.values, strict=False):
        if role in ("at", "fd"):
            at = ctypes.c_int(value).value
        if role not in ("path", "link", "fd"):
            continue
        if text := "" if role == "fd" else request.text(value):
            relative = text[0] != "/"
            literal = f"{os.readlink(request.link(at))}/{text}" if relative else text
            found.append(_Named(literal, _follows(request, role), relative and at != linux.AT_FDCWD))
        elif role == "fd" or not value or request["flags"] & linux.AT_EMPTY_PATH:
            found.append(_Named(request.link(at), True, False, at))
        else:
            raise linux.error(errno.ENOENT)
    return found


@contextmanager
def _callers_umask(request: Request) -> Iterator[None]:
    found = re.search(rb"Umask:\s*(\d+)", Path(f"/proc/{request.thread}/status").read_bytes())
    ours = os.umask(int(found[1], 8) if found else 0o022)
    try:
        yield
    finally:
        os.umask(ours)


def _replay(request: Request, target: str | int) -> int:
    """Make the caller's call ourselves, on another path or descriptor."""
    arguments: list[Any] = []
    outputs = []
    for position, role in enumerate(request.syscall.arguments):
        value: Any = request.values[position]
        if role in ("at", "fd"):
            value = target if isinstance(target, int) else linux.AT_FDCWD
        elif role in ("path", "link") and isinstance(target, str):
            value = os.fsencode(target)
        elif role in ("path", "link", "text") and value:
            value = os.fsencode(request.text(value))
        elif value and (buffer := re.fullmatch(r"(in|out)(\d*)", role)):
            size = int(buffer[2] or min(request.values[position + 1], _LARGEST_BUFFER))
            address, given = value, request.read(value, size) if buffer[1] == "in" else b""
            value = ctypes.create_string_buffer(given, size + 1)
            outputs += [(address, value, size, buffer[2])] if buffer[1] == "out" else []
        arguments.append(value)
    result = linux.syscall(request.syscall.number, *arguments)
    for address, value, size, is_fixed in outputs:
        request.write(address, value.raw[: size if is_fixed else min(result, size)])
    return result


class FileCalls:
    """Each method answers one kind of call with its result, or with None to let the kernel carry it out."""

    def __init__(
        self, overlay: MountedOverlay | EmulatedOverlay, listener: SeccompListener, scratch: Scratch
    ) -> None:
        self._overlay, self._listener, self._scratch = overlay, listener, scratch
        self._untouched: dict[str, bool] = {}  # by literal folder, until the next change

    def forget(self) -> None:
        self._untouched.clear()

    def _resolved(self, request: Request, named: _Named) -> str:
        return self._overlay.resolve(named.literal, named.follow, request.thread)

    def _changing(self, request: Request) -> list[str]:
        self.forget()
        return [self._resolved(request, each) for each in _named(request)]

    def _is_plainly_real(self, literal: str) -> bool:
        """Say quickly whether a path leads where it would with no sandbox, as most that are read do."""
        overlay, folder = self._overlay, literal.rpartition("/")[0] or "/"
        if not isinstance(overlay, EmulatedOverlay):
            return False
        if folder not in self._untouched:
            found = overlay.resolve(folder)
            same = found == os.path.realpath(folder) and not is_kernels(f"{found}/")
            self._untouched[folder] = same and overlay.is_untouched(found) and overlay.find(found) == found
        if not self._untouched[folder] or literal.endswith(".."):
            return False
        return stat.S_IFMT(mode_of(literal)) not in (stat.S_IFLNK, stat.S_IFIFO)

    def _needs_us(self, named: _Named, physical: str) -> bool:
        """Say whether the kernel, left to itself, might come to another file than this."""
        if is_kernels(physical):
            return False
        if isinstance(self._overlay, MountedOverlay):
            # An overlay may have been mounted since the folder was opened, or since Landlock got its rules.
            return named.in_open_folder or self._overlay.is_sealed_off(physical)
        return physical != os.path.normpath(named.literal) or ".." in named.literal

    def path_of(self, request: Request) -> str:
        return self._resolved(request, _named(request)[0])

    def to_open(self, path: str, flags: int) -> str:
        if path == f"{self._scratch.path}/{INPUT}":  # by way of /dev/stdin
            raise Denied(denials.STANDARD_INPUT)
        return self._overlay.to_open(path, flags)

    def open(self, request: Request) -> int | None:
        [named], flags = _named(request), open_flags(request)
        if flags & WRITING:
            self.forget()
        elif self._is_plainly_real(named.literal):
            return None
        try:
            physical = self.to_open(self._resolved(request, named), flags)
        except Denied as denied:
            if denied.denial != denials.STANDARD_INPUT:
                raise
            raise Denied(denied.denial, result=self._open_as(request, os.devnull, flags)) from None
        if not self._needs_us(named, physical):
            return None
        if stat.S_ISFIFO(mode_of(physical)):  # opening it waits for its other end
            threading.Thread(target=self._open_pipe, args=(request, physical, flags), daemon=True).start()
            return LATER
        if not flags & WRITING:
            return self._open_as(request, physical, flags & ~os.O_PATH)  # such a descriptor cannot be sent
        with _callers_umask(request):
            return self._open_as(request, physical, flags)

    def _open_as(self, request: Request, physical: str, flags: int) -> int:
        descriptor = os.open(physical, flags | os.O_NOCTTY, request["mode"] & 0o7777)
        try:
            return self._listener.hand_over(request, descriptor, flags)
        finally:
            os.close(descriptor)

    def _open_pipe(self, request: Request, physical: str, flags: int) -> None:
        try:
            result = self._open_as(request, physical, flags)
        except OSError as failure:
            result = -(failure.errno or errno.EIO)
        self._listener.answer(request, result)

    def create(self, request: Request) -> int:
        [path] = self._changing(request)
        with _callers_umask(request):
            if not request.syscall.name.startswith("mkdir"):
                return _replay(request, self._overlay.to_create(path))
            self._overlay.make_folder(path, request["mode"] & 0o7777)
        return 0

    def remove(self, request: Request) -> int:
        is_folder = request.syscall.name == "rmdir" or request["flags"] & linux.AT_REMOVEDIR
        self._overlay.remove(self._changing(request)[0], bool(is_folder))
        return 0

    def rename(self, request: Request) -> int:
        (source, target), flags = self._changing(request), request.integer("rename_flags")
        if flags & ~_RENAME_NOREPLACE:
            return -errno.EINVAL  # as from a file system that cannot exchange
        if flags and mode_of(self._overlay.find(target)):
            return -errno.EEXIST
        self._overlay.rename(source, target)
        return 0

    def link(self, request: Request) -> int:
        source, target = self._changing(request)
        if not (is_kernels(source) and request["flags"]):
            self._overlay.link(source, target)
            return 0
        # A file with no name yet, from O_TMPFILE.
        paths = map(os.fsencode, (source, self._overlay.to_create(target)))
        arguments = (each for path in paths for each in (linux.AT_FDCWD, path))
        return linux.syscall(request.syscall.number, *arguments, linux.AT_SYMLINK_FOLLOW)

    def change(self, request: Request) -> int | None:
        [named] = _named(request)
        if named.descriptor is not None and self._overlay.is_private(named.literal):
            return None
        physical = self._overlay.to_change(self._changing(request)[0])
        target = physical if named.descriptor is None else os.open(physical, os.O_RDONLY)
        try:
            return _replay(request, target)
        except OSError as failure:
            if failure.errno == errno.EINVAL and "chown" in request.syscall.name:  # the id is not mapped here
                return 0
            raise
        finally:
            if isinstance(target, int):
                os.close(target)

    def look(self, request: Request) -> int | None:
        [named] = _named(request)
        if request["text"] and request.text(request["text"]) == PHYSICAL_PATH:
            assert isinstance(self._overlay, EmulatedOverlay)
            self.forget()
            path = os.fsencode(self._overlay.found_or_new(self._resolved(request, named)))
            if len(path) > request["_"]:
                return -errno.ERANGE
            request.write(request["out"], path)
            return len(path)
        if named.descriptor is not None or self._is_plainly_real(named.literal):
            return None
        physical = self._overlay.find(self._resolved(request, named))
        return _replay(request, physical) if self._needs_us(named, physical) else None

    def access(self, request: Request) -> int | None:
        """Let the code see that it may write where the real run may, though the mount is read-only here."""
        if request["rights"] & os.W_OK and self._overlay.permits(
            self.path_of(request), request.integer("rights")
        ):
            return 0
        return self.look(request)

    def entries(self, request: Request) -> int | None:
        """List a changed folder in the order of a hash of the names, and keep that hash as the position."""
        overlay, opened = self._overlay, os.readlink(request.link(request.integer("fd")))
        assert isinstance(overlay, EmulatedOverlay)
        if is_kernels(folder := overlay.logical(opened)) or overlay.is_untouched(folder):
            return None
        position, flags = descriptor_facts(request)
        if position and opened == folder:  # it began before the folder changed
            return None
        listing, names = b"", map(os.fsencode, overlay.names(folder))
        for rank, name in sorted((zlib.crc32(name) // 2 + 1, name) for name in names):
            size = (_DIRECTORY_ENTRY.size + len(name) + 8) // 8 * 8
            if len(listing) + size > request.integer("size"):
                break
            with suppress(FileNotFoundError):
                if rank > position:
                    found = os.lstat(overlay.find(os.path.join(folder, os.fsdecode(name))))
                    head = _DIRECTORY_ENTRY.pack(found.st_ino, rank, size, found.st_mode >> 12)
                    listing, position = listing + (head + name).ljust(size, b"\0"), rank
        descriptor = os.open(overlay.to_change(folder), os.O_RDONLY)
        try:
            os.lseek(descriptor, position, os.SEEK_SET)
            self._listener.hand_over(request, descriptor, flags, in_place_of=request.integer("fd"))
        finally:
            os.close(descriptor)
        request.write(request["buffer"], listing)
        return len(listing)

    def getcwd(self, request: Request) -> int | None:
        physical = os.readlink(request.link(linux.AT_FDCWD))
        if (path := self._overlay.logical(physical)) == physical:
            return None
        if len(name := os.fsencode(path) + b"\0") > request["size"]:
            return -errno.ERANGE
        request.write(request["buffer"], name)
        return len(name)

    def chdir(self, request: Request) -> None:
        [named] = _named(request)
        path = self._resolved(request, named)
        if isinstance(self._overlay, EmulatedOverlay):
            if stat.S_ISDIR(os.lstat(self._overlay.find(path)).st_mode) and not os.path.isdir(named.literal):
                raise Denied(denials.other(f"a child program's move into the new folder {path}"))
        elif os.path.isdir(path):
            with suppress(OSError):  # an overlay that came later would not be seen from inside it
                self._overlay.cover(path)

    def execute(self, request: Request) -> None:
        [named] = _named(request)
        physical = self._overlay.find(path := self._resolved(request, named))
        if physical != path and physical != os.path.realpath(named.literal) and os.lstat(physical):
            raise Denied(denials.other(f"the start of the newly written program {path}"))

    def lock(self, request: Request) -> int | None:
        """Grant a lock on a real file without taking it."""
        return None if self._overlay.is_private(request.link(request.integer("fd"))) else 0

    def read(self, request: Request) -> None:
        if os.path.samestat(os.stat(request.link(0)), os.stat(self._scratch.standard_input)):
            raise Denied(denials.STANDARD_INPUT, result=0)
