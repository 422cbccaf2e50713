"""What a watched script is expected to take: from an earlier run, else from a rehearsal."""

import ast
import hashlib
import os
import subprocess
import sys
import warnings
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import msgspec

from fptc_store import digest
from fptc_store.outlines import Outline, load_outline, save_outline
from fptc_tui.live.order import Order
from fptc_tui.live.outlining import EARLIER_RUN, OTHER_RUN, Prospect
from fptc_tui.measure.host import speed_parts
from fptc_tui.measure.process import python_module

_SLACK_SECONDS = 15  # for a rehearsal's process to start and to end


def _only_standard_library(source: bytes) -> bool:
    """Then it has no fit to stand in for, and a rehearsal would be the whole run over again."""
    with warnings.catch_warnings(action="ignore"):
        nodes = list(ast.walk(ast.parse(source)))
    names = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    names += [node.module or "" for node in nodes if isinstance(node, ast.ImportFrom)]
    return {name.partition(".")[0] for name in names} <= sys.stdlib_module_names - {"runpy", "importlib"}


def _file_size(word: str) -> int:
    """In powers of two: an input that has doubled is another job."""
    with suppress(OSError, ValueError):
        if (file := Path(word.rpartition("=")[2])).is_file():
            return file.stat().st_size.bit_length()
    return 0


def input_sizes(arguments: tuple[str, ...]) -> list[int]:
    return list(map(_file_size, arguments))


def subject_of(script: str) -> str:
    return digest(os.fsencode(Path(script).resolve()))


def as_given(source: bytes, arguments: tuple[str, ...]) -> tuple[str, list[bytes]]:
    return hashlib.sha256(source).hexdigest(), [os.fsencode(word) for word in (str(Path.cwd()), *arguments)]


class ScriptOutlines:
    def __init__(self, order: Order, source: bytes) -> None:
        self._order, self._source, self._store = order, source, Path(order.store)
        self._subject = subject_of(order.script)
        self._given = *as_given(source, order.arguments), speed_parts()

    def _conditions(self) -> str:
        return digest(*self._given, input_sizes(self._order.arguments))

    def _rehearsed(self) -> Prospect | str:
        order = self._order
        assert order.budget
        try:
            done = subprocess.run(
                python_module("fptc_tui.live.rehearsed", *order.words()),
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=order.budget + _SLACK_SECONDS,
                check=True,
            )
            return msgspec.json.decode(done.stdout, type=Prospect | str)
        except (OSError, subprocess.SubprocessError, msgspec.DecodeError):
            return "The rehearsal failed. `fptc-tui predict --script` shows why."

    def prospect(
        self, say: Callable[[str], None], rehearsing: Callable[[], None], priced: Prospect | None
    ) -> Prospect | None:
        """`priced` is from a rehearsal before the job was queued."""
        if earlier := load_outline(self._store, self._subject, self._conditions()):
            return Prospect.like(earlier, EARLIER_RUN)
        if priced:
            return priced
        if self._order.budget and not _only_standard_library(self._source):
            rehearsing()
            if isinstance(found := self._rehearsed(), Prospect):
                return found
            say(f"{found} The script runs without it.")
        other = load_outline(self._store, self._subject, None)
        return Prospect.like(other, OTHER_RUN) if other else None

    def keep(self, ended: Outline, seconds: float) -> None:
        """Under the conditions that it leaves, since an argument may name a file that it has written."""
        save_outline(
            self._store, self._subject, self._conditions(), Outline("", seconds, 1, parts=ended.parts)
        )
