"""A folder of the store with one JSON file for each record."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Generic, TypeVar

import msgspec

from fptc_store import folder
from fptc_store.errors import explained
from fptc_store.log import LOG

Record = TypeVar("Record")


def dated(moment: float, record_id: str) -> str:
    """Return a name that sorts by time."""
    return f"{moment:016.3f}-{record_id}"


def id_in(dated_name: str) -> str:
    return dated_name.rpartition("-")[2]


class RecordFolder(Generic[Record]):
    """Files are replaced whole. They hold no results of the study, so a damaged one is passed over."""

    def __init__(self, store: Path, place: str | Path, kind: type[Record], *, durable: bool = False) -> None:
        """A relative `place` is in the store. `durable` has each write reach the disk before it returns."""
        self._store, self.path, self._kind, self._durable = store, store / place, kind, durable

    def prepare(self) -> None:
        with explained(self._store):
            folder.prepare(self._store)
            folder.make_private(self.path)

    def write(self, name: str, record: Record) -> None:
        self.prepare()
        with explained(self._store):
            content = msgspec.json.encode(record)
            folder.write_whole(self.path / f"{name}.json", content, durable=self._durable)

    def remove(self, *names: str) -> None:
        with explained(self._store):
            for name in names:
                (self.path / f"{name}.json").unlink(missing_ok=True)

    def names(self) -> list[str]:
        """List the records' names from last to first, so that dated ones start with the newest."""
        with explained(self._store), suppress(FileNotFoundError):
            files = os.listdir(self.path)  # noqa: PTH208 (Paths are slow)
            return sorted((file[:-5] for file in files if file.endswith(".json")), reverse=True)
        return []

    def names_of(self, record_id: str) -> list[str]:
        """List the dated names of one record."""
        return [name for name in self.names() if id_in(name) == record_id]

    def read_all(self, names: Iterable[str]) -> list[Record]:
        """Read those of these records that are there and whole."""
        found = []
        with explained(self._store):
            folder.check_format(self._store)
            for file in (self.path / f"{name}.json" for name in names):
                try:
                    found.append(msgspec.json.decode(file.read_bytes(), type=self._kind))
                except FileNotFoundError:
                    pass
                except (msgspec.DecodeError, UnicodeDecodeError) as error:
                    LOG.debug("%s is damaged, and was passed over: %s", file, error)
        return found

    def read(self, name: str) -> Record | None:
        return next(iter(self.read_all([name])), None)

    def changed_at(self, name: str | None = None) -> int:
        """Return when a record, or else any of them, last changed. It is 0 for what is not there."""
        with suppress(OSError):
            return (self.path / f"{name}.json" if name else self.path).stat().st_mtime_ns
        return 0
