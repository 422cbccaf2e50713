"""Run the app on a terminal that may vanish."""

import asyncio
import gc
import os
import select
import signal
import sys
import threading

from fptc_store import Store
from fptc_tui.study.run_state import RunState
from fptc_tui.ui.app import FptcApp

_TIDYING_SECONDS = 2
_STARTING_SECONDS = 2


def _leave(number: int = signal.SIGHUP, *_: object) -> None:
    """Exit at once."""
    # Textual spins if it shuts down with no terminal. The app holds nothing that is not stored.
    os._exit(128 + number)


def _leave_with_terminal() -> None:
    """Exit when the terminal goes. A hang-up's signal goes to the shell, which may not pass it on."""
    poller = select.poll()
    poller.register(sys.stdin, 0)
    if any(event & (select.POLLHUP | select.POLLERR) for _, event in poller.poll()):
        _leave()


def _collect_garbage() -> None:
    gc.freeze()
    gc.enable()


async def _run(app: FptcApp) -> None:
    loop = asyncio.get_running_loop()

    def restore_terminal_and_leave(number: int) -> None:
        app.exit(return_code=128 + number)
        loop.call_later(_TIDYING_SECONDS, _leave, number)

    for number in (signal.SIGINT, signal.SIGTERM):
        loop.add_signal_handler(number, restore_terminal_and_leave, number)
    loop.call_later(_STARTING_SECONDS, _collect_garbage)
    await app.run_async()


def launch(store: Store) -> int:
    """Run the app, and return the exit status."""
    RunState(store).status()  # a store that cannot be opened is refused in plain words
    signal.signal(signal.SIGHUP, _leave)
    threading.Thread(target=_leave_with_terminal, daemon=True).start()
    app = FptcApp(store)
    asyncio.run(_run(app))
    if app.return_value:
        print(app.return_value, file=sys.stderr)
    return app.return_code or 0
