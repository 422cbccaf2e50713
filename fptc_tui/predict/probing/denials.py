"""Whether an error came from the confinement. Native libraries' errors tell that only by their words."""

import re
from collections.abc import Iterator

_DENIED = re.compile(
    r"denied|not permitted|read-?only (?:file|data)|not available for writ|unable to open", re.I
)
_REACHES_OUT = re.compile(
    r"denied|not permitted|read-?only|\b(?:files?|writ\w+|sav\w+|dir|director\w+|folder|connect\w*)\b", re.I
)
_NOT_FOUND = re.compile(r"no such file|not found|not exist|could not open", re.I)


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__cause__ or error.__context__


def _mentions(error: BaseException, pattern: re.Pattern[str]) -> bool:
    return any(pattern.search(str(link)) for link in _chain(error))


def was_denied(error: BaseException) -> bool:
    return _mentions(error, _DENIED)


def may_be_denied(error: BaseException) -> bool:
    return _mentions(error, _REACHES_OUT)


def lacks_a_file(error: BaseException) -> bool:
    return _mentions(error, _NOT_FOUND)
