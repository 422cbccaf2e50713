"""A tab that is drawn from the store: loaded off the screen's thread, and only while it is in sight."""

import asyncio
import time
from typing import TYPE_CHECKING, Any

from textual import work
from textual.app import ComposeResult
from textual.containers import Vertical
from textual.widgets import Static

from fptc_tui.study.run_state import Status
from fptc_tui.ui.core import EXPECTED, Core
from fptc_tui.ui.shell import Shell
from fptc_tui.ui.widgets.dialogs import literal

if TYPE_CHECKING:
    from fptc_tui.report.ticket import Ticket

_SLOW_LOAD_SECONDS = 1.0  # a notice of a shorter wait would only flash
# While a run is timed, reloading rests this many times as long as it works, and never under the minimum.
_REST = 120
_LEAST_REST_SECONDS = 5
_MOST_REST_SECONDS = 30


class TabBody(Vertical, can_focus=True):
    app: Shell

    def __init__(self, core: Core) -> None:
        super().__init__(classes="empty")
        self.core = core
        self._notice = Static(classes="notice")
        self._shown: object = None
        self._loading, self._rested = False, 0.0

    def body(self) -> ComposeResult:
        raise NotImplementedError

    def version(self) -> object:
        """Return a value that changes when the tab must be loaded again."""
        return self.core.version()

    def load(self) -> Any:
        """Load what the tab shows. This runs in a thread."""

    def fill(self, loaded: Any) -> None:
        """Show what `load` gave."""

    def ticket(self) -> "Ticket | None":
        """Return the one answer that an export from here may be about."""
        return None

    def _say_if_loading(self) -> None:
        if not self._notice.content:
            self._notice.update("Loading…")

    def compose(self) -> ComposeResult:
        self.set_timer(_SLOW_LOAD_SECONDS, self._say_if_loading)
        yield self._notice
        with Vertical(classes="body"):
            yield from self.body()

    def set_notice(self, *lines: str) -> None:
        """Say this in place of the body. With no lines, show the body."""
        if lines:
            self._notice.update(literal(*lines))
        if bool(lines) != self.has_class("empty"):
            self.set_class(bool(lines), "empty")
            if self.has_focus_within or self.has_focus:
                self.call_after_refresh(self.take_focus)

    def take_focus(self) -> None:
        inside = (widget for widget in self.screen.focus_chain if self in widget.ancestors)
        if self.is_on_screen or (self.parent and self.parent.display):
            self.screen.set_focus(next(inside, self))

    def enter(self) -> None:
        self._rested = 0.0
        self.take_focus()

    def poll(self, status: Status) -> None:
        resting = status.state == "running" and time.monotonic() < self._rested
        if not (self._loading or resting) and (version := self.version()) != self._shown:
            self._loading, self._shown = True, version
            self._reload()

    @work
    async def _reload(self) -> None:
        start = time.process_time()
        try:
            self.fill(await asyncio.to_thread(self.load))
        except EXPECTED as error:
            self.set_notice(str(error))
        rest = _REST * (time.process_time() - start)
        self._rested = time.monotonic() + min(max(rest, _LEAST_REST_SECONDS), _MOST_REST_SECONDS)
        self._loading = False
