"""The caller's end of what rehearsed code prints."""

import os
import re
import select
import sys
import threading
from collections import deque
from collections.abc import Sequence
from contextlib import suppress

from fptc_tui.masking import mask_text
from fptc_tui.measure.threads import start_unseen
from fptc_tui.text import plain

_KEPT_LINES = 10
_LONGEST_LINE = 300
_LONGEST_HELD_BYTES = 2**16
_POLL_MILLISECONDS = 20
_PATIENCE_SECONDS = 2


class Output:
    """Reads the pipe while it is open, and keeps the last lines. With `show`, passes them all on."""

    def __init__(self, pipe: int, show: bool, secrets: Sequence[str]) -> None:
        self._pipe, self._show, self._secrets = pipe, show, secrets
        self._lines, self._over = deque[bytes](maxlen=_KEPT_LINES), threading.Event()

    def __enter__(self) -> "Output":
        self._ended = start_unseen(self._read)
        return self

    def __exit__(self, *_: object) -> None:
        self._over.set()
        self._ended.wait(_PATIENCE_SECONDS)

    def _text(self, data: bytes) -> str:
        return mask_text(data.decode(errors="replace"), self._secrets)

    def _take(self, data: bytes) -> None:
        # Of a progress bar that redraws its line, the last state.
        self._lines.extend(
            line.rstrip(b"\r").rpartition(b"\r")[2] for line in data.split(b"\n") if line.strip()
        )
        if self._show:
            with suppress(OSError, ValueError):
                print(self._text(data), end="", file=sys.stderr, flush=True)

    def _read(self) -> None:
        poller, rest = select.poll(), b""
        poller.register(self._pipe, select.POLLIN)
        while True:
            is_last = self._over.is_set()
            if poller.poll(0 if is_last else _POLL_MILLISECONDS):
                data = os.read(self._pipe, _LONGEST_HELD_BYTES)
                is_last, rest = is_last or not data, rest + data
            # By whole lines, so that no secret is cut in two.
            end = (
                len(rest) if is_last or len(rest) > _LONGEST_HELD_BYTES else max(map(rest.rfind, b"\r\n")) + 1
            )
            self._take(rest[:end])
            rest = rest[end:]
            if is_last:
                return

    def tail(self) -> tuple[str, ...]:
        """Return the last lines, unless all were shown."""
        lines = (
            re.sub(r"\x1b\[[\d;]*[A-Za-z]", "", self._text(line)).expandtabs() for line in list(self._lines)
        )
        return () if self._show else tuple(plain(line[:_LONGEST_LINE]) for line in lines)
