"""The child processes of rehearsed code: those that failed, and those that it left running."""

import os
import re
import shlex
import subprocess
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from multiprocessing.process import BaseProcess
from pathlib import PurePath
from typing import Any

import wrapt

from fptc_tui.instrument.hiding import hidden
from fptc_tui.instrument.stack import starting_place
from fptc_tui.masking import mask_text, mask_words
from fptc_tui.measure.process import cause_of_death
from fptc_tui.sandbox.denials import Denial
from fptc_tui.tree import Place

# Their status is an answer, such as "no match" or "no repository".
_QUERIES = {"git", "grep", "pgrep", "which", "command", "type", "test", "diff", "cmp", "nvidia-smi", "clear"}
# These wait for work until their parent ends.
_IDLE_HELPERS = re.compile(r"resource_tracker|forkserver|loky|torch_shm_manager|compile_worker")
_LONGEST_COMMAND = 80
_IF_FAILED = "--show-output shows what it printed."
_IF_RUNNING = "Have the script wait for it, or ask about that program by itself."


def _short(command: Any) -> str:
    words = [command] if isinstance(command, str | bytes | os.PathLike) else command
    first, *rest = [*mask_words(list(map(os.fsdecode, words))), ""][: max(len(words), 1)]
    text = " ".join(shlex.join([PurePath(first).name, *rest]).split() if rest else first.split())
    text = mask_text(text)
    return text if len(text) <= _LONGEST_COMMAND else text[: _LONGEST_COMMAND - 1] + "…"


@dataclass
class _Child:
    command: str
    place: Place
    status: Callable[[], int | None]


class Children:
    """Follows those that the user's own lines start. A library answers for its own."""

    def __init__(self) -> None:
        self._started: dict[object, _Child] = {}  # by process id, where that is known
        self._signalled: set[int] = set()
        self._statuses: dict[int, int] = {}

    def _after(self, owner: Any, name: str, note: Callable[..., None]) -> None:
        @hidden
        def call(original: Any, instance: Any, arguments: Any, keywords: Any) -> Any:
            result = original(*arguments, **keywords)
            note(instance, arguments, result)
            return result

        wrapt.wrap_function_wrapper(owner, name, call)

    def _add(self, key: object, command: Any, status: Callable[[], int | None]) -> None:
        if place := starting_place(sys._getframe()):
            self._started[key] = _Child(_short(command), place, status)

    def _forked(self, _: None, __: Any, pid: int) -> None:
        self._add(pid, "a forked child", lambda: self._statuses.get(pid))

    def _waited(self, _: None, __: Any, result: tuple[int, int]) -> None:
        if result[0] and not os.WIFSTOPPED(result[1]):
            self._statuses[result[0]] = os.waitstatus_to_exitcode(result[1])

    def _ran(self, _: None, arguments: Any, status: int) -> None:
        self._add(object(), arguments[:1], lambda: os.waitstatus_to_exitcode(status))

    def _opened(self, process: subprocess.Popen[Any], *_: Any) -> None:
        self._add(process.pid, process.args, process.poll)

    def _began(self, process: BaseProcess, *_: Any) -> None:
        self._add(process.pid, process.name, process._popen.poll)  # type: ignore[attr-defined]

    def follow(self) -> None:
        self._after(subprocess.Popen, "__init__", self._opened)
        self._after(BaseProcess, "start", self._began)
        self._after(os, "system", self._ran)
        self._after(os, "fork", self._forked)
        self._after(
            os, "kill", lambda _, arguments, __: self._signalled.add(arguments[0] if arguments[1] else 0)
        )
        self._after(os, "killpg", lambda _, arguments, __: self._signalled.add(arguments[0]))
        for name in ("wait", "waitpid"):
            self._after(os, name, self._waited)

    def troubles(self, running: dict[int, list[str]]) -> Iterator[tuple[Denial, Place | None]]:
        """Give the children that failed or still run.

        `running` has the commands of all that still run, by their ids.
        """
        for key, child in self._started.items():
            if (status := child.status()) and key not in self._signalled:
                program = PurePath(child.command.partition(" ")[0]).name
                what = f"the work of `{child.command}`, which {cause_of_death(status)}"
                yield Denial(what, _IF_FAILED, program in _QUERIES), child.place
        for pid, command in running.items():
            if pid not in self._signalled and not _IDLE_HELPERS.search(" ".join(command)):
                known = self._started.get(pid)
                what = (
                    f"the work of `{known.command if known else _short(command)}`, still running at the end"
                )
                yield Denial(what, _IF_RUNNING), known.place if known else None
