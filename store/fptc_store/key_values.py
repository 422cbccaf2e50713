"""Keys and their values: the database, and the writes of other machines that it has yet to take in.

SQLite's locks cannot be trusted over NFS. So only its keeper writes the database, and any other machine puts
each write in the inbox, as a file that is never written again.
"""

import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from uuid import uuid4

import msgspec
from msgspec import Struct

from fptc_store import folder, locks
from fptc_store.database import Database
from fptc_store.errors import explained


class Write(Struct, frozen=True, omit_defaults=True):
    key: str
    value: str | None  # None deletes
    if_new: bool = False


class KeyValueStore:
    def __init__(self, path: Path) -> None:
        self._path, self._inbox, self._database = path, path / "inbox", Database(path)
        self._pending: dict[str, list[Write]] = {}
        self._damaged: list[Path] = []
        self.verify = self._database.verify

    def _waiting(self) -> dict[str, list[Write]]:
        """Return the pending writes by file, oldest first."""
        pending, damaged = {}, []
        with explained(self._path):
            folder.check_format(self._path)
            for name in sorted(file.name for file in self._inbox.glob("*.json")):
                try:
                    pending[name] = self._pending.get(name) or msgspec.json.decode(
                        (self._inbox / name).read_bytes(), type=list[Write]
                    )
                except FileNotFoundError:  # it has just been taken in
                    pass
                except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
                    damaged.append(self._inbox / name)
        self._pending, self._damaged = pending, damaged
        return pending

    def damage(self) -> list[str]:
        """Name the files of the inbox that the latest read passed over."""
        return [
            f"{file} is damaged, so its results are left out. Restore it or delete it."
            for file in self._damaged
        ]

    def read(self, prefix: str) -> dict[str, str]:
        """Return the values whose keys start with `prefix`, oldest first."""
        # The inbox first: a file leaves it only once the database has its writes.
        pending, found = self._waiting(), self._database.read(prefix)
        for write in (each for batch in pending.values() for each in batch if each.key.startswith(prefix)):
            if write.value is None:
                found.pop(write.key, None)
            elif not (write.if_new and write.key in found):
                found[write.key] = write.value
        return found

    def count(self, prefix: str) -> int:
        return len(self.read(prefix)) if self._waiting() else self._database.count(prefix)

    def revision(self) -> int:
        """Return a number that changes whenever a value does."""
        with suppress(OSError):
            return self._database.revision() + self._inbox.stat().st_mtime_ns
        return self._database.revision()

    def write(self, *writes: Write) -> None:
        """Make all these writes or none. The keeper takes in the inbox too, even with no write of its own."""
        if not self._database.claim():
            if writes:
                self._add_to_inbox(writes)
            return
        if self._waiting():
            with explained(self._path), locks.locked(self._path / "inbox.lock"):
                pending = self._waiting()
                self._apply([write for batch in pending.values() for write in batch])
                for name in pending:
                    (self._inbox / name).unlink()
        self._apply(writes)

    def _apply(self, writes: Sequence[Write]) -> None:
        with self._database.writing() as cache:
            for write in writes:
                if write.value is None:
                    cache.delete(write.key)
                else:
                    (cache.add if write.if_new else cache.set)(write.key, write.value)

    def _add_to_inbox(self, writes: Sequence[Write]) -> None:
        with explained(self._path):
            folder.make_private(self._inbox)
            name = f"{time.time_ns():020d}-{folder.this_machine()}-{uuid4().hex[:8]}.json"
            folder.write_whole(self._inbox / name, msgspec.json.encode(writes))
