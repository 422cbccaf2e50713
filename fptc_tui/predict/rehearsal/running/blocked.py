"""What the sandbox kept rehearsed code from doing, each with the line that tried it."""

import re
import threading
from collections.abc import Callable
from types import FrameType

from fptc_tui.instrument.script import line_at
from fptc_tui.instrument.stack import frame_of, is_importing_a_library, is_users, library_folders, places_of
from fptc_tui.predict.core.estimate import Blocked
from fptc_tui.sandbox import denials
from fptc_tui.sandbox.denials import Denial
from fptc_tui.sandbox.inside import Sandbox
from fptc_tui.tree import Place

_MOST_LISTED = 50
_DOES_WITHOUT = "The code does without it."


def _judged(denial: Denial, frame: FrameType | None) -> Denial:
    """Say more of a denial of the network, from where it came."""
    if not frame or denial.remedy != denials.LOOKUP.remedy:
        return denial
    line = line_at((frame.f_code.co_filename, frame.f_lineno or 0))
    asks_its_own_name = frame.f_code.co_name == "getfqdn" or "gethostname(" in line
    if denial == denials.LOOKUP and frame.f_code.co_name == "getaddrinfo" and frame.f_locals.get("host"):
        denial = denial._replace(what="a connection to {host}:{port}".format_map(frame.f_locals))
    # As it is imported, a library only looks for updates or reports its use.
    if asks_its_own_name or is_importing_a_library(frame):
        return denial._replace(remedy=_DOES_WITHOUT, harmless=True)
    return denial


def _dumped_places(dump: str, thread: threading.Thread) -> tuple[Place, ...]:
    """Return the user's lines in one thread's stack, as faulthandler wrote it."""
    stack = dump.partition(f"{thread.ident:016x}")[2].partition("\n\n")[0]
    lines = re.findall(r'File "(.*)", line (\d+)', stack)
    places = ((file.encode().decode("unicode_escape"), int(line)) for file, line in lines)
    return tuple(place for place in places if is_users(place[0]))


class BlockedLog:
    def __init__(self, sandbox: Sandbox, on_change: Callable[[list[Blocked]], None] = lambda _: None) -> None:
        self.sandbox, self._on_change = sandbox, on_change
        self._entries: dict[Blocked, Denial] = {}
        library_folders()  # now, since it imports, and a denied thread may hold the lock on imports
        sandbox.hear()
        sandbox.on_denial, sandbox.on_withdrawal = self._note, self._withdraw

    def _note(self, denial: Denial, thread: int, dump: str) -> None:
        """Note a denial with its line."""
        # A child process, or a library's own thread, is put down to the line that the main thread is at.
        main = threading.main_thread()
        denied = next((each for each in list(threading._active.values()) if each.native_id == thread), None)  # type: ignore[attr-defined]
        own_frame, main_frame = (frame_of(each.ident or 0) if each else None for each in (denied, main))
        dumped = (_dumped_places(dump, each) for each in (denied, main) if each)
        places = next(filter(None, dumped), None) or places_of(own_frame) or places_of(main_frame)
        self.add(_judged(denial, own_frame), next(iter(places), None), denial)

    def add(self, denial: Denial, place: Place | None, original: Denial | None = None) -> None:
        file, line = place or (None, None)
        entry = Blocked(denial.what, file, line, denial.remedy, denial.harmless)
        alike = sum(each.harmless == entry.harmless for each in self._entries)
        if entry not in self._entries and alike < _MOST_LISTED:
            self._entries = self._entries | {entry: original or denial}  # a new one, for other threads' sake
            self._on_change(list(self._entries))

    def _withdraw(self, denial: Denial) -> None:
        self._entries = {entry: cause for entry, cause in self._entries.items() if cause != denial}
        self._on_change(list(self._entries))

    def harmful(self) -> list[Blocked]:
        self.sandbox.hear()
        return [each for each in self._entries if not each.harmless]

    def close(self) -> None:
        self.sandbox.hear()
        self.sandbox.on_denial, self.sandbox.on_withdrawal = lambda *_: None, lambda _: None
