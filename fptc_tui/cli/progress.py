"""Progress on standard error: a bar on a terminal, plain lines elsewhere."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from fptc_tui.cli.common import say

# Told the amount done, the whole, a description, and perhaps a line to keep.
Update = Callable[[float, float, str, str | None], None]


@contextmanager
def _plain_lines(every: float) -> Iterator[Update]:
    last = time.monotonic()

    def update(done: float, total: float, description: str, line: str | None) -> None:
        nonlocal last
        if line or time.monotonic() - last > every:
            say(line or description)
            last = time.monotonic()

    yield update


@contextmanager
def _bar() -> Iterator[Update]:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn
    from rich.text import Text

    columns = BarColumn(16), TextColumn("{task.description}", markup=False)
    # No refresh thread: it would compete with the fits that are being timed.
    bar = Progress(*columns, console=Console(stderr=True), transient=True, auto_refresh=False)
    task, last = bar.add_task("", total=1, visible=False), time.monotonic()

    def update(done: float, total: float, description: str, line: str | None) -> None:
        nonlocal last
        bar.update(task, completed=done, total=total, description=description, visible=True)
        with suppress(OSError):
            if line:
                bar.console.print(Text(line))
            if done % 1 == 0 or time.monotonic() - last > 0.2:
                bar.refresh()
                last = time.monotonic()

    bar.start()
    try:
        yield update
    finally:
        with suppress(OSError):
            bar.stop()


@contextmanager
def progress(plain_every: float) -> Iterator[Update]:
    with _bar() if sys.stderr.isatty() else _plain_lines(plain_every) as update:
        yield update
