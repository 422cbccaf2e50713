"""A job's own output, which follows new lines unless the user has scrolled up."""

import asyncio
from collections.abc import Callable

from textual.widgets import Log

from fptc_store.jobs import Job
from fptc_tui.report.job_logs import log_lines
from fptc_tui.text import plain

_MOST_BYTES = 200_000
_NOTHING = "Nothing of this job is in its log."


class JobLog(Log):
    def __init__(self, job: Callable[[], Job]) -> None:
        """`job` gives the job as it stands, since its part of the log closes when it ends."""
        super().__init__(auto_scroll=False)
        self._job, self._shown = job, list[str]()

    def on_mount(self) -> None:
        self.set_interval(1, self._follow)
        self.call_after_refresh(self._follow)

    async def _follow(self) -> None:
        if self._shown and not self.is_vertical_scroll_end:  # the lines must not move under the reader
            return
        lines = await asyncio.to_thread(log_lines, self._job(), _MOST_BYTES) or [_NOTHING]
        if lines != self._shown:
            self._shown, column = lines, self.scroll_x
            self.clear().write_lines(map(plain, lines))
            self.call_after_refresh(lambda: self.scroll_to(column, self.max_scroll_y, animate=False))
