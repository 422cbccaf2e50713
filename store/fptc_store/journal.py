"""Tracked fits, as one file of JSON lines for each host, job and machine.

They stay out of the database because opening it for writing costs more than `track` may add to a fit.
"""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import msgspec

from fptc_store import folder, json_lines
from fptc_store.errors import explained
from fptc_store.records import Host, TrackedFit

_decoder = msgspec.json.Decoder(TrackedFit)
_LAST_FEW = 30


def _mark_of(name: str | None) -> bytes:
    """Return a text that the line of each fit with this name holds."""
    return (
        b'"job":'
        if name is None
        else b'"name":' + msgspec.json.encode(name.encode(errors="replace").decode())
    )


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
                json_lines.append(home / f"{fit.job}.{folder.this_machine()}.jsonl", fit)

    def read(
        self, fingerprint: str, job: str = "*", name: str | None = None, most: int | None = None
    ) -> list[TrackedFit]:
        """List the fits, oldest first. `most` bounds those that are read of each file."""
        # A fit that is accepted is written again, perhaps by another machine.
        fits: dict[str, TrackedFit] = {}
        with explained(self._path):
            folder.check_format(self._path)
            for file in (self._root / fingerprint).glob(f"{job}.*jsonl"):
                lines = json_lines.last_lines(file, most, _mark_of(name if most else None))
                for fit in json_lines.decoded(lines, _decoder):
                    fits[fit.id] = fit if fit.accepted else fits.get(fit.id, fit)
        return sorted((fit for fit in fits.values() if name in (None, fit.name)), key=lambda fit: fit.at)

    def count_before(self, fingerprint: str, name: str | None, most: int) -> int:
        """Count the fits that `read` leaves out for its bound."""
        with explained(self._path):
            files = (self._root / fingerprint).glob("*.jsonl")
            return sum(max(json_lines.count(file, _mark_of(name)) - most, 0) for file in files)

    def latest(self, fingerprint: str, jobs: int) -> list[TrackedFit]:
        """List the last few fits of each of the jobs that ran last, however long their histories are."""
        with explained(self._path):
            folder.check_format(self._path)
            files = sorted((self._root / fingerprint).glob("*.jsonl"), key=lambda file: -file.stat().st_mtime)
            lines = (line for file in files[:jobs] for line in json_lines.last_lines(file, _LAST_FEW))
            return json_lines.decoded(lines, _decoder)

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
