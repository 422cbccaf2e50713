"""Faults that must not reach the user's code are logged. FPTC_DEBUG=1 sends the log to standard error."""

import logging
import os
import subprocess
import sys
from contextlib import suppress
from types import TracebackType

from fptc_store.log import LOG
from fptc_tui.masking import mask_text

IS_ON = os.environ.get("FPTC_DEBUG", "0") not in ("", "0")
CHILD_STDERR = None if IS_ON else subprocess.DEVNULL  # for a process of ours that is otherwise silent
_logged: set[tuple[str, type]] = set()


def fault(doing: str, error: BaseException) -> None:
    """Log an error with its traceback. Many come again at each round, so each kind is logged once."""
    if LOG.isEnabledFor(logging.DEBUG) and (doing, type(error)) not in _logged:
        _logged.add((doing, type(error)))
        LOG.debug("Went on after an error in %s.", doing, exc_info=error)


class swallowing:
    """Suppresses an error and logs it. That is any Exception, unless kinds are given."""

    def __init__(self, doing: str, *kinds: type[BaseException]) -> None:
        self._doing, self._kinds = doing, kinds or Exception

    def __enter__(self) -> None: ...

    def __exit__(self, _: object, error: BaseException | None, __: TracebackType | None) -> bool:
        if error is None or not isinstance(error, self._kinds):
            return False
        fault(self._doing, error)
        return True


class _MaskingFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return mask_text(super().format(record))


def _send_to_standard_error() -> None:
    """Write to a copy of it, since a rehearsal turns the process's own to other uses."""
    stream = open(os.dup(2), "w", errors="backslashreplace", closefd=False)  # noqa: SIM115
    handler = logging.StreamHandler(stream)
    handler.setFormatter(_MaskingFormatter("fptc-tui debug [%(process)d]: %(message)s"))
    LOG.addHandler(handler)
    LOG.setLevel(logging.DEBUG)


if IS_ON and sys.stderr:
    with suppress(OSError):
        _send_to_standard_error()
