"""What Python itself can guard where seccomp gives no supervisor. Native code gets past all of it."""

import errno
import io
import os
import shutil
import socket
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any
from weakref import WeakSet

import wrapt

from fptc_tui.sandbox import denials, python_patches
from fptc_tui.sandbox.denials import Denial, Denied
from fptc_tui.sandbox.emulated_overlay import EmulatedOverlay

Report = Callable[[Denial], None]


class _EmptyInput(io.RawIOBase):
    def __init__(self, report: Report) -> None:
        self._report = report

    def readable(self) -> bool:
        return True

    def fileno(self) -> int:
        return 0

    def readinto(self, _: Any) -> int:
        self._report(denials.STANDARD_INPUT)
        return 0


def report_input(report: Report) -> None:
    sys.stdin = io.TextIOWrapper(io.BufferedReader(_EmptyInput(report)))


def _name_of(address: Any) -> str:
    if isinstance(address, tuple):
        return "{}:{}".format(*address)
    name = os.fsdecode(address)
    return name.replace("\0", "@") if name[0] == "\0" else os.path.abspath(name)


def guard_sockets(report: Report, scratch: str, verdict: Callable[[str], Denial | None]) -> None:
    """Patch Python's sockets.

    `verdict` gives the denial of a connection to that server, or None while the network is open.
    """
    own: WeakSet[socket.socket] = WeakSet()

    def is_own(address: Any) -> bool:
        names = [each.getsockname() for each in own if each.fileno() >= 0]
        if isinstance(address, tuple):
            ports = [name[1] for name in names if isinstance(name, tuple)]
            return address[0] in ("localhost", "127.0.0.1", "::1") and address[1] in ports
        path = os.fsdecode(address)
        return (
            address in names or scratch in path or os.path.basename(os.path.dirname(path)).startswith("pymp-")
        )

    def audit(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "socket.bind" and isinstance(arguments[0], socket.socket):
            own.add(arguments[0])
        address = event in ("socket.connect", "socket.sendto", "socket.sendmsg") and arguments[1]
        if address and (denial := verdict(_name_of(address))) and not is_own(address):
            report(denial)
            raise Denied(denial)

    sys.addaudithook(audit)


def rename_by_copying() -> None:
    """Have Python move what a mounted overlay cannot rename, which is any real folder."""

    def rename(original: Any, _: Any, arguments: Any, keywords: Any) -> None:
        try:
            original(*arguments, **keywords)
        except OSError as failure:
            if failure.errno != errno.EXDEV or keywords:
                raise
            source, target = arguments
            if os.path.isdir(source) and not os.path.islink(source):
                with suppress(FileNotFoundError):
                    os.rmdir(target)
                shutil.copytree(source, target, symlinks=True)
                shutil.rmtree(source)
            else:
                shutil.copy2(source, target, follow_symlinks=False)
                os.remove(source)

    for name in ("rename", "replace"):
        wrapt.wrap_function_wrapper(os, name, rename)


def patch_child() -> None:
    """Give a new Python process the view of the files that its parent has."""
    supervised, limit, scratch = os.environ["FPTC_SANDBOX"].split(" ", 2)
    overlay = EmulatedOverlay(scratch, int(limit), lambda _: True)
    redirections = python_patches.install(overlay, supervised == "1", lambda _: None)
    if supervised != "1":
        from fptc_tui.sandbox import native_files

        native_files.redirect(redirections.in_place_of)
