"""How rehearsed code ends: what Python still waits for, and why the code stopped if it stopped early."""

import atexit
import concurrent.futures.thread
import multiprocessing
import os
import subprocess
import sys
import threading
import traceback
from collections.abc import Callable
from typing import NoReturn

from fptc_tui import log
from fptc_tui.instrument.registry import is_out_of_device_memory
from fptc_tui.instrument.stack import is_our_fault
from fptc_tui.measure.process import cause_of
from fptc_tui.predict.core.estimate import Blocked
from fptc_tui.predict.rehearsal import loading
from fptc_tui.predict.rehearsal.context import OutOfTime
from fptc_tui.predict.rehearsal.order import OUT_OF_TIME
from fptc_tui.predict.rehearsal.sampling.frameworks import SEVERAL_DEVICES
from fptc_tui.tree import Place, line_name

_BY_STAND_IN = ". That may be for its models being stand-ins, which are small and score badly"
_BY_SAMPLING = ". That may be our doing, since only a sample of the turns of the loop at {} had run"
_SET_BY_TORCHRUN = "RANK", "LOCAL_RANK", "WORLD_SIZE"
_NEVER_BY_STAND_INS = (
    *(ImportError, NameError, SyntaxError, MemoryError, RecursionError, KeyboardInterrupt),
    *(OSError, EOFError, UnicodeError, subprocess.SubprocessError),
)


class _ExitAtOnce(SystemExit):
    pass


def _exit_by_raising() -> None:
    """Have `os._exit` raise, as it would take the trace along. A forked child still gets the real one."""
    ours, leave = os.getpid(), os._exit

    def exit_(status: int) -> NoReturn:
        if os.getpid() != ours:
            leave(status)
        raise _ExitAtOnce(status)

    os._exit = exit_


def _wait_as_python_does(earlier: set[threading.Thread]) -> None:
    for finish_executors in reversed(threading._threading_atexits):  # type: ignore[attr-defined]
        finish_executors()
    concurrent.futures.thread._shutdown = False  # the probes may need one
    while threads := [each for each in set(threading.enumerate()) - earlier if not each.daemon]:
        threads[0].join()
    atexit._run_exitfuncs()
    for process in multiprocessing.active_children():
        if process.daemon:
            process.terminate()
        process.join()


def run_to_the_end(code: Callable[[], object]) -> None:
    """Run the code, and then its threads, pools and exit handlers."""
    _exit_by_raising()
    atexit._clear()
    earlier, main = set(threading.enumerate()), sys.modules["__main__"]
    try:
        try:
            code()
        except SystemExit as leaving:
            if leaving.code or isinstance(leaving, _ExitAtOnce):
                raise
        _wait_as_python_does(earlier)
    finally:
        sys.modules["__main__"] = main  # so that a script's data can be freed before the probes


def _usage_error(error: BaseException) -> str | None:
    *_, (frame, _) = traceback.walk_tb(error.__traceback__)
    return frame.f_locals.get("message") if frame.f_globals.get("__name__") == "argparse" else None


def _what_happened(error: BaseException) -> str:
    if isinstance(error, EOFError) and "reading a line" in str(error):
        return "it waits for input, and a rehearsal has none"
    if not isinstance(error, SystemExit):
        return cause_of(error).rstrip(".: ")
    said = _usage_error(error) or (None if isinstance(error.code, int) else error.code)
    return (
        f"it exited, saying: {str(said).strip()[:300].rstrip('.')}"
        if said
        else f"it exited with status {error.code}"
    )


def stop_reason(
    error: BaseException, stood_in: bool, blocked: list[Blocked], sampled: list[Place]
) -> str | None:
    """Say why the code stopped, or return None for a good end.

    `blocked` is what it was denied before, and `sampled` has the loops of which turns were skipped.
    """
    if isinstance(error, SystemExit) and not error.code:
        return None
    if is_our_fault(error):
        log.fault("a rehearsal", error)
        return f"fptc-tui itself failed ({cause_of(error)}). The fault is not your code's. Please report it"
    if is_out_of_device_memory(error):
        return f"it will not fit in the GPU's memory ({cause_of(error)[:200]})"
    if isinstance(error, KeyError) and error.args[:1] in [(name,) for name in _SET_BY_TORCHRUN]:
        return SEVERAL_DEVICES
    reason = (str(error) or OUT_OF_TIME) if isinstance(error, OutOfTime) else _what_happened(error)
    if loading.lacks_a_download(error):
        return reason + loading.IF_NOT_DOWNLOADED
    if blocked:
        return f"{reason}. That came after the rehearsal had blocked {blocked[-1].what}"
    may_be_ours = not (isinstance(error, (OutOfTime, *_NEVER_BY_STAND_INS)) or _usage_error(error))
    if sampled and (may_be_ours or isinstance(error, FileNotFoundError | NameError)):
        return reason + _BY_SAMPLING.format(line_name(sampled[-1]))
    return reason + _BY_STAND_IN if stood_in and may_be_ours else reason
