"""Reads the variables of a running frame, from any thread, without keeping their values alive."""

import ctypes
import dis
import inspect
import operator
import sys
from collections import ChainMap
from functools import lru_cache, partial
from itertools import compress
from types import CodeType, FrameType
from typing import Any

_OUR_REFERENCES = 5  # the frame's, the list's, the copy's, and those of the two iterators
_READ_THEIR_OWN = {"locals", "vars", "exec", "eval"}


@lru_cache(maxsize=1024)
def _reads_its_own(code: CodeType) -> bool:
    loads = (each for each in dis.get_instructions(code) if each.opname == "LOAD_GLOBAL")
    return any(each.argval in _READ_THEIR_OWN for each in loads)


def _copy_of_locals(frame: FrameType) -> dict[str, Any]:
    """Read a function's variables before Python 3.13, and leave its frame no hold on their values."""
    if frame.f_trace or _reads_its_own(frame.f_code):
        return {}
    kept = [frame.f_locals]  # a dict that the frame keeps, and fills again each time that it is asked
    is_unused = map(_OUR_REFERENCES.__eq__, map(sys.getrefcount, kept))  # or a library is reading it
    steps: list[Any] = [
        partial(hasattr, frame, "f_locals"),
        # Python would otherwise copy the dict back into the variables after a profiler's next call.
        partial(ctypes.pythonapi.PyFrame_LocalsToFast, ctypes.py_object(frame), 0),
        partial(dict.copy, kept[0]),
        partial(list, map(dict.clear, compress(kept, is_unused))),
    ]
    # With no bytecode in between, no other thread runs.
    return list(map(operator.call, steps))[2]


def variables_of(frame: FrameType) -> ChainMap[str, Any]:
    """Return its local, global and built-in names."""
    is_function = frame.f_code.co_flags & inspect.CO_OPTIMIZED
    own = _copy_of_locals(frame) if is_function and sys.version_info < (3, 13) else frame.f_locals
    return ChainMap(own, frame.f_globals, frame.f_builtins)
