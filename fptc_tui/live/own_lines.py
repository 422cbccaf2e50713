"""Our lines on standard error, which wait until the user's code has ended its own."""

import atexit
import os
import stat
import sys
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any
from weakref import WeakSet

from fptc_tui.instrument.hiding import UNSEEN, hidden

_PATIENCE_SECONDS = 1.0  # of the user's thread, for ours
_LONGEST_WAIT_SECONDS = 30  # of a warning, behind a line such as a progress bar's, which may never end
_UNUSABLE = OSError, ValueError, AttributeError, RuntimeError  # closed, gone, never there, or in use


def writer_to(stream: Any) -> Callable[[str], None]:
    """Return a function that writes past Python's buffer, whose lock our thread may hold at a fork."""
    is_real = stream is sys.__stderr__

    def write(text: str) -> None:
        with suppress(*_UNUSABLE):
            if is_real:
                os.write(stream.fileno(), text.encode(stream.encoding, "replace"))
            else:
                stream.write(text)
                stream.flush()

    return write


def _file_is_mid_line() -> bool:
    """Look at the end of standard error if it is a file, to which native code and children write too."""
    with suppress(OSError):
        if stat.S_ISREG(os.fstat(2).st_mode):
            with open("/proc/self/fd/2", "rb", buffering=0) as file:  # noqa: PTH123
                file.seek(-1, os.SEEK_END)
                return file.read(1) != b"\n"
    return False


class OwnLines:
    """Follows what Python's streams write to the place where our lines go, until it is closed."""

    every: "WeakSet[OwnLines]" = WeakSet()

    def __init__(self) -> None:
        self._write, self.lock, self._is_real = writer_to(sys.stderr), threading.RLock(), False
        self._is_mid_line: dict[Any, bool] = {}  # by stream
        self._status, self._warnings, self._since, self._is_closed = "", "", 0.0, False
        self.every.add(self)
        if sys.stderr is sys.__stderr__:
            self._is_real = True
            for stream in (sys.__stdout__, sys.__stderr__):
                with suppress(*_UNUSABLE):
                    if stream and os.path.sameopenfile(stream.fileno(), 2) and "write" not in vars(stream):
                        self._follow(stream)

    def _follow(self, stream: Any) -> None:
        unfollowed = stream.write

        @hidden
        def write(text: str, /) -> int:
            is_held = self.lock.acquire(timeout=_PATIENCE_SECONDS)
            try:
                with UNSEEN:
                    count = unfollowed(text)
                if text:
                    self._is_mid_line[stream] = text[-1] != "\n"
                    if is_held and (self._status or self._warnings):
                        self._emit()
                return count
            finally:
                if is_held:
                    self.lock.release()

        write.own_lines = self  # type: ignore[attr-defined]
        stream.write, self._is_mid_line[stream] = write, False

    def _emit(self, at_once: bool = False) -> None:
        is_mid_line = any(self._is_mid_line.values())
        if at_once or not is_mid_line:
            for stream in self._is_mid_line:
                with suppress(*_UNUSABLE):  # its buffer may hold the end of a line that has begun in the file
                    stream.flush()
            is_mid_line = is_mid_line or (self._is_real and _file_is_mid_line())
        if at_once or not is_mid_line:
            text, self._status, self._warnings = self._status + self._warnings, "", ""
            self._write("\n" * is_mid_line + text)
            self._is_mid_line = dict.fromkeys(self._is_mid_line, False)
            self._let_go()

    def _let_go(self) -> None:
        for stream in self._is_mid_line if self._is_closed else ():
            if getattr(stream.write, "own_lines", None) is self:
                del stream.write

    def retry(self, at_once: bool = False) -> None:
        """Write what has waited, if it may be written now."""
        if (self._status or self._warnings) and self.lock.acquire(timeout=_PATIENCE_SECONDS):
            try:
                is_overdue = bool(self._warnings) and time.monotonic() > self._since + _LONGEST_WAIT_SECONDS
                if self._status or self._warnings:
                    self._emit(at_once or is_overdue)
            finally:
                self.lock.release()

    def status(self, line: str) -> None:
        """Write a line that a later one may replace while it waits."""
        self._status = f"fptc-tui: {line}\n"
        self.retry()

    def say(self, line: str) -> None:
        self._since = self._since if self._warnings else time.monotonic()
        self._status, self._warnings = "", f"{self._warnings}fptc-tui: {line}\n"
        self.retry()

    def close(self) -> None:
        """Stop following, once what waits has been written. That is at the process's end, at the latest."""
        self._is_closed, self._status = True, ""
        if self._warnings:
            atexit.register(self.retry, at_once=True)
        else:
            self._let_go()

    def start_afresh(self) -> None:
        self.lock, self._status, self._warnings, self._is_closed = threading.RLock(), "", "", True
        self._let_go()


class _HeldOverFork(threading.local):
    locks: Sequence[Any] = ()


def _before_fork() -> None:
    """Wait for our thread to let go of the streams' buffers, which would stay locked in the child."""
    _held.locks = [each.lock for each in list(OwnLines.every) if each.lock.acquire(timeout=_PATIENCE_SECONDS)]


def _after_fork_in_parent() -> None:
    for lock in _held.locks:
        lock.release()


def _after_fork_in_child() -> None:
    for each in OwnLines.every:
        each.start_afresh()


_held = _HeldOverFork()
os.register_at_fork(
    before=_before_fork, after_in_parent=_after_fork_in_parent, after_in_child=_after_fork_in_child
)
