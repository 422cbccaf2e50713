"""A job's progress, for a terminal, a notebook or a log."""

import html
import os
import subprocess
import sys
import threading
from contextlib import suppress
from typing import Any, Protocol

from rich.cells import set_cell_size

from fptc_tui.live.own_lines import OwnLines, writer_to
from fptc_tui.live.progress import Progress
from fptc_tui.log import swallowing
from fptc_tui.measure.descriptors import OwnDescriptor
from fptc_tui.text import clock, plain, time_left

_BAR_CELLS = 12
_FIRST_LINE_SECONDS = 1.0
_LINE_SECONDS = 5, 600  # the least and the most between two lines of a log
_LINE_SHARE = 0.15  # of the time so far
_USUAL_SIZE = 80, 24
_SAVE, _RESTORE = "\x1b7", "\x1b8"
_RELEASE = f"{_SAVE}\x1b[r\x1b[9999;1H\x1b[2K{_RESTORE}"
# It outlives us, to give the terminal its last line back if we are killed.
_GUARD = 'exec 3<&0; (read -r word <&3 || printf %s "$0" >&2) &'


class Display(Protocol):
    def show(self, progress: Progress, late: bool) -> None: ...
    def close(self, summary: str, is_done: bool) -> None: ...


def _words(progress: Progress, late: bool) -> str:
    left = time_left(progress.remaining, progress.low, progress.high, progress.overdue)
    current = (progress.current or "").removesuffix("overdue").rstrip(", ")
    return plain(" | ".join(filter(None, (left + (", LATE" if late else ""), current))))


def _share(progress: Progress) -> float | None:
    if progress.remaining is None:
        return None
    return progress.elapsed / max(progress.elapsed + progress.remaining, 1e-9)


class _Silence:
    """Tells only of a job that has failed."""

    def __init__(self, name: str, lines: OwnLines | None) -> None:
        """It closes `lines` only if it has made them itself."""
        self._name, self._lines, self._owns_lines = name, lines or OwnLines(), not lines

    def show(self, progress: Progress, late: bool) -> None:
        self._lines.retry()

    def close(self, summary: str, is_done: bool) -> None:
        if not is_done:
            self._lines.say(f"{self._name}: {summary}")


class _Lines(_Silence):
    _due = _FIRST_LINE_SECONDS

    def show(self, progress: Progress, late: bool) -> None:
        if progress.elapsed >= self._due:
            least, most = _LINE_SECONDS
            self._due = progress.elapsed + min(max(_LINE_SHARE * progress.elapsed, least), most)
            self._lines.status(f"{self._name}: {clock(progress.elapsed)} gone, {_words(progress, late)}")
        self._lines.retry()

    def close(self, summary: str, is_done: bool) -> None:
        self._lines.say(f"{self._name}: {summary}")
        if self._owns_lines:
            self._lines.close()


class _Bar(_Lines):
    """A bar on the terminal's last line, which is kept from scrolling so that other output needs no care."""

    free = threading.Lock()

    def __init__(self, name: str, lines: OwnLines | None) -> None:
        super().__init__(name, lines)
        self._write = writer_to(sys.stderr)
        self._terminal, self._rows = sys.stderr.fileno(), 0
        self._cells = ("━", "─") if "utf" in sys.stderr.encoding.lower() else ("#", "-")
        set_cell_size("━界", 2)  # it imports its tables now, and not beside the user's imports
        told, telling = os.pipe()
        self._guard = OwnDescriptor(telling)
        try:
            line = ["/bin/sh", "-c", _GUARD, _RELEASE]
            streams: Any = {"stdin": told, "stdout": subprocess.DEVNULL, "stderr": self._terminal}
            subprocess.run(line, start_new_session=True, check=False, **streams)
        finally:
            os.close(told)
            os.close(telling)

    def _in_background(self) -> bool:
        with suppress(OSError):
            return os.tcgetpgrp(self._terminal) != os.getpgrp()
        return False

    def show(self, progress: Progress, late: bool) -> None:
        self._lines.retry()
        if self._in_background():
            return
        size = os.get_terminal_size(self._terminal)
        columns, rows = size if min(size) > 2 else _USUAL_SIZE
        share, (full, empty) = _share(progress), self._cells
        bar = "" if share is None else (full * int(share * _BAR_CELLS)).ljust(_BAR_CELLS, empty) + " "
        line = set_cell_size(f"{bar}{clock(progress.elapsed)} gone, {_words(progress, late)}", columns - 1)
        # Down a line and up again makes room where the cursor is on the last.
        room = f"\x1bD\x1b[A{_SAVE}\x1b[1;{rows - 1}r{_RESTORE}" if rows != self._rows else ""
        self._rows = rows
        self._write(f"{room}{_SAVE}\x1b[{rows};1H\x1b[0m\x1b[2K{line.rstrip()}{_RESTORE}")

    def close(self, summary: str, is_done: bool) -> None:
        self._write(_RELEASE if self._rows else "")
        self.free.release()
        self._guard.close(b"\n")
        super().close(summary, is_done)


class _Cell:
    """One output of a notebook's cell, replaced in place."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._handle = sys.modules["IPython.display"].display(
            self._output("starting", None), raw=True, display_id=True
        )

    def _output(self, words: str, share: float | None) -> dict[str, str]:
        text, value = f"{self._name}: {words}", "" if share is None else f' value="{share:.3f}"'
        return {
            "text/plain": text,
            "text/html": f"<progress{value}></progress> <code>{html.escape(text)}</code>",
        }

    def show(self, progress: Progress, late: bool) -> None:
        words = f"{clock(progress.elapsed)} gone, {_words(progress, late)}"
        self._handle.update(self._output(words, _share(progress)), raw=True)

    def close(self, summary: str, is_done: bool) -> None:
        self._handle.update(self._output(summary, 1), raw=True)


def display_for(name: str, lines: OwnLines | None = None, quiet: bool = False) -> Display:
    if quiet:
        return _Silence(plain(name), lines)
    with swallowing("choosing a display"):  # plain lines will always do
        shell = getattr(sys.modules.get("IPython"), "get_ipython", lambda: None)()
        if hasattr(shell, "kernel"):
            return _Cell(plain(name))
        if sys.stderr.isatty() and os.environ.get("TERM") != "dumb" and _Bar.free.acquire(blocking=False):
            return _Bar(plain(name), lines)
    return _Lines(plain(name), lines)
