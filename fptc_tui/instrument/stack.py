"""Which lines of the user's own code are running."""

import gc
import operator
import site
import statistics
import sys
import sysconfig
import traceback
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import takewhile
from pathlib import Path
from types import FrameType, TracebackType
from typing import Any

import fptc_tui
from fptc_tui.instrument.hiding import HIDDEN_FILE
from fptc_tui.tree import Place

_OURS = f"{Path(fptc_tui.__file__).parent}/"
_MADE_FROM_TEXT = "<frozen", "<decorator", "<attrs", "<timed ", "<magic-timeit"
_own_packages: set[str] = set()
_SLIPS = (
    AttributeError,
    LookupError,
    TypeError,
    ArithmeticError,
    AssertionError,
    NameError,
    statistics.StatisticsError,
)


@cache
def library_folders() -> tuple[str, ...]:
    folders = *site.getsitepackages(), site.getusersitepackages(), sysconfig.get_path("stdlib")
    return tuple(f"{folder}/" for folder in folders)


@cache
def is_users(file: str) -> bool:
    # Cython gives its frames relative names, and some libraries make functions from text.
    made = file.endswith((".pyx", ".pxi", ".tp")) or file.startswith(_MADE_FROM_TEXT)
    # A cluster's modules put installed packages on PYTHONPATH.
    installed = file.startswith(library_folders()) or "-packages/" in file
    return not (made or file.startswith(_OURS) or (installed and not file.startswith(tuple(_own_packages))))


def take_as_users(paths: Iterable[str]) -> None:
    """Have these installed packages or modules count as the user's own code."""
    _own_packages.update(path if path.endswith(".py") else f"{path}/" for path in paths)
    is_users.cache_clear()


def frame_of(thread: int) -> FrameType | None:
    """Return a thread's innermost frame."""
    # On Python 3.11, a collection in the middle of this can deadlock (CPython's issue 106883).
    if sys.version_info >= (3, 12) or not gc.isenabled():
        return sys._current_frames().get(thread)
    calls: list[Any] = [gc.disable, sys._current_frames, gc.enable]
    # With no bytecode in between, no other thread runs while the collector is off.
    return list(map(operator.call, calls))[1].get(thread)


def _outwards(frame: FrameType | None) -> Iterator[FrameType]:
    while frame:
        yield frame
        frame = frame.f_back


def calling_frame(*wrappers: str) -> FrameType:
    """Return the frame that made an intercepted call, past ours and those of these modules."""
    frame, skipped = sys._getframe(), ("fptc_tui.", *wrappers)
    while frame.f_back and frame.f_globals.get("__name__", "").startswith(skipped):
        frame = frame.f_back
    return frame


def places_of(frame: FrameType | None) -> tuple[Place, ...]:
    """List the user's lines that a frame is running under, innermost first."""
    frames = (each for each in _outwards(frame) if is_users(each.f_code.co_filename))
    places = tuple((each.f_code.co_filename, each.f_lineno or 0) for each in frames)
    # That is the file of `python -c`, but also of the methods that dataclasses and the like make.
    return tuple(each for each in places if each[0] != "<string>") or places


def inside_the_users_call(frame: FrameType | None) -> Iterator[str]:
    """Give the files of the frames from this one up to the user's nearest line."""
    return takewhile(lambda file: not is_users(file), (each.f_code.co_filename for each in _outwards(frame)))


def is_importing_a_library(frame: FrameType | None) -> bool:
    return "<frozen importlib._bootstrap>" in inside_the_users_call(frame)


def starting_place(frame: FrameType | None) -> Place | None:
    """Return the user's line, if only the standard library and our hooks stand between it and this frame."""
    by_library = any(
        "-packages/" in file and not file.startswith(_OURS) and "/wrapt/" not in file
        for file in inside_the_users_call(frame)
    )
    return None if by_library else next(iter(places_of(frame)), None)


def looping_place(frame: FrameType | None) -> Place | None:
    """Return the user's line, if only progress bars and our hooks stand between it and this frame."""
    by_library = any(
        not file.startswith((_OURS, HIDDEN_FILE)) and "/tqdm/" not in file
        for file in inside_the_users_call(frame)
    )
    return None if by_library else next(iter(places_of(frame)), None)


def place_of(error: BaseException) -> Place | None:
    if isinstance(error, SyntaxError) and error.filename and is_users(error.filename):
        return error.filename, error.lineno or 0
    found, trace = None, error.__traceback__
    while trace:
        if is_users(file := trace.tb_frame.f_code.co_filename):
            found = file, trace.tb_lineno
        trace = trace.tb_next
    return found


def _is_standard(file: str) -> bool:
    """Say whether it is a file of the standard library, or the text of a method that a dataclass wrote."""
    return file == "<string>" or str(Path(file).parent) == sysconfig.get_path("stdlib")


def is_our_fault(error: BaseException) -> bool:
    """Say whether an error is a slip of our own code, and no complaint about the user's arguments."""
    files = [frame.f_code.co_filename for frame, _ in traceback.walk_tb(error.__traceback__)]
    # The standard library only passes a slip on, from whoever called it.
    file = next(each for each in reversed(files) if not _is_standard(each))
    return isinstance(error, _SLIPS) and file.startswith((f"{_OURS}predict/", f"{_OURS}instrument/"))


def without_our_frames(error: BaseException) -> BaseException:
    entries, kept = list(traceback.walk_tb(error.__traceback__)), None
    for frame, line in reversed(entries):
        if not frame.f_code.co_filename.startswith((_OURS, HIDDEN_FILE)):
            kept = TracebackType(kept, frame, -1, line)
    return error.with_traceback(kept)


def called_function() -> str:
    """Return the library's function that the user's code called, such as cross_val_score."""
    name = ""
    for frame in _outwards(sys._getframe()):
        if is_users(frame.f_code.co_filename):
            break
        if frame.f_code.co_name not in ("wrapper", "inner_f", "__call__", "hooked"):
            name = frame.f_code.co_name if "fptc_tui" not in frame.f_globals.get("__name__", "") else ""
    return name or "Parallel"
