"""Tracked fits, as one file of JSON lines for each host, job and machine.

They stay out of the database because opening it for writing costs more than `track` may add to a fit.
"""

import fcntl
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import IO

import msgspec

from fptc_store import folder
from fptc_store.errors import explained
from fptc_store.records import Host, TrackedFit

_decoder = msgspec.json.Decoder(TrackedFit)
_LOCK_PATIENCE = 2.0
_TAIL_BYTES = 2**14


def _lock(file: IO[bytes]) -> None:
    """Lock a file, but wait only so long, as a suspended holder must not hang the user's process."""
    deadline = time.monotonic() + _LOCK_PATIENCE
    while time.monotonic() < deadline:
        with suppress(BlockingIOError):
            return fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        time.sleep(0.002)
    return None


def _whole_lines(text: bytes) -> list[TrackedFit]:
    fits = []
    for line in text.splitlines():
        with suppress(msgspec.DecodeError, UnicodeDecodeError):
            fits.append(_decoder.decode(line))
    return fits


class Journal:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._root = path / "fits"

    def append(self, host: Host, fits: Iterable[TrackedFit]) -> None:
        with explained(self._path):
            folder.prepare(self._path)
            home = self._root / host.fingerprint
            for fit in fits:
                if not (home / "host.json").exists():
                    folder.make_private(home)
                    folder.write_whole(home / "host.json", msgspec.json.encode(host), durable=False)
                # Buffered, since a bare write may stop short on a full disk and say nothing.
                with folder.open_private(home / f"{fit.job}.{folder.this_machine()}.jsonl", "ab") as file:
                    _lock(file)
                    # The line break comes first, so a torn line cannot spoil the next.
                    file.write(b"\n" + msgspec.json.encode(fit))

    def read(self, fingerprint: str, job: str = "*") -> list[TrackedFit]:
        """List the fits, oldest first."""
        # A fit that is accepted is written again, perhaps by another machine.
        fits: dict[str, TrackedFit] = {}
        with explained(self._path):
            folder.check_format(self._path)
            for file in (self._root / fingerprint).glob(f"{job}.*jsonl"):
                for fit in _whole_lines(file.read_bytes()):
                    fits[fit.id] = fit if fit.accepted else fits.get(fit.id, fit)
        return sorted(fits.values(), key=lambda fit: fit.at)

    def latest(self, fingerprint: str, jobs: int) -> list[TrackedFit]:
        """List the last few fits of each of the jobs that ran last, however long their histories are."""
        fits = []
        with explained(self._path):
            folder.check_format(self._path)
            files = sorted((self._root / fingerprint).glob("*.jsonl"), key=lambda file: -file.stat().st_mtime)
            for file in files[:jobs]:
                with file.open("rb") as lines:
                    lines.seek(max(file.stat().st_size - _TAIL_BYTES, 0))
                    fits += _whole_lines(lines.read())
        return fits

    def revision(self) -> int:
        """Return a number that changes whenever a fit is added."""
        with suppress(OSError):
            return sum(file.stat().st_size for file in self._root.glob("*/*.jsonl"))
        return 0

    def hosts(self) -> list[Host]:
        hosts = []
        with explained(self._path):
            for file in self._root.glob("*/host.json"):
                with suppress(msgspec.DecodeError):
                    hosts.append(msgspec.json.decode(file.read_bytes(), type=Host))
        return hosts
