"""Keys and their values: the database, and the changes of other machines that it has yet to take in.

SQLite's locks cannot be trusted over NFS. So only its keeper writes the database, and any other machine puts
each change in the inbox, as a file that is never written again.
"""

import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from uuid import uuid4

import msgspec
from msgspec import Struct

from fptc_store import folder
from fptc_store.database import Database
from fptc_store.errors import explained


class Change(Struct, frozen=True, omit_defaults=True):
    key: str
    value: str | None  # None deletes
    if_new: bool = False


class Ledger:
    def __init__(self, path: Path) -> None:
        self._path, self._inbox, self._database = path, path / "inbox", Database(path)
        self._letters: dict[str, list[Change]] = {}
        self._damaged: list[Path] = []
        self.verify = self._database.verify

    def _waiting(self) -> dict[str, list[Change]]:
        """By file, oldest first."""
        letters, damaged = {}, []
        with explained(self._path):
            folder.check_format(self._path)
            for name in sorted(folder.json_names(self._inbox)):
                try:
                    letters[name] = self._letters.get(name) or msgspec.json.decode(
                        (self._inbox / name).read_bytes(), type=list[Change]
                    )
                except FileNotFoundError:  # it has just been taken in
                    pass
                except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
                    damaged.append(self._inbox / name)
        self._letters, self._damaged = letters, damaged
        return letters

    def damage(self) -> list[str]:
        """Name the files of the inbox that the latest read passed over."""
        return [
            f"{file} is damaged, so its results are left out. Restore it or delete it."
            for file in self._damaged
        ]

    def read(self, prefix: str) -> dict[str, str]:
        """The values whose keys start with `prefix`, oldest first."""
        # The inbox first: a file leaves it only once the database has its changes.
        letters, found = self._waiting(), self._database.read(prefix)
        for change in (each for letter in letters.values() for each in letter if each.key.startswith(prefix)):
            if change.value is None:
                found.pop(change.key, None)
            elif not (change.if_new and change.key in found):
                found[change.key] = change.value
        return found

    def count(self, prefix: str) -> int:
        return len(self.read(prefix)) if self._waiting() else self._database.count(prefix)

    def revision(self) -> int:
        """Changes whenever a value does."""
        with suppress(OSError):
            return self._database.revision() + self._inbox.stat().st_mtime_ns
        return self._database.revision()

    def write(self, *changes: Change) -> None:
        """All or none. The keeper takes in the inbox too, even with no change of its own."""
        if not self._database.claim():
            if changes:
                self._post(changes)
            return
        if self._waiting():
            with explained(self._path), folder.locked(self._path / "inbox.lock"):
                letters = self._waiting()
                self._apply([change for letter in letters.values() for change in letter])
                for name in letters:
                    (self._inbox / name).unlink()
        self._apply(changes)

    def _apply(self, changes: Sequence[Change]) -> None:
        with self._database.writing() as cache:
            for change in changes:
                if change.value is None:
                    cache.delete(change.key)
                else:
                    (cache.add if change.if_new else cache.set)(change.key, change.value)

    def _post(self, changes: Sequence[Change]) -> None:
        with explained(self._path):
            folder.make_private(self._inbox)
            name = f"{time.time_ns():020d}-{folder.this_machine()}-{uuid4().hex[:8]}.json"
            folder.write_whole(self._inbox / name, msgspec.json.encode(changes))
