"""The answers of `predict`, a file each, under the host that they are about."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from fptc_store import folder
from fptc_store.errors import StoreError, explained
from fptc_store.record_folder import RecordFolder, dated
from fptc_store.records import Id, Moment, Uncorrected

_KEPT = 200  # for each host


class KeptAnswer(Struct, frozen=True):
    id: Id
    fingerprint: Id
    at: Moment
    document: dict[str, Any]  # its JSON
    data: str | None = None  # the dataset's name
    subject: Id | None = None  # a tracked fit's `job`, or a watched script's `subject`
    words: list[bytes] = []  # of the command
    folder: bytes | None = None  # in which it was asked
    script: list[bytes] = []  # with its arguments
    basis: msgspec.Raw = msgspec.Raw(b"null")  # what it was priced from, which a later release may not read
    settings: list[str] = []  # in words, to tell it from other answers about the same model
    uncorrected: Uncorrected = None
    sources: dict[str, str] = {}  # the lines of its tree as they then were, by "file:line"


class Answers:
    def __init__(self, path: Path) -> None:
        self._path = path

    def _of_host(self, fingerprint: str) -> RecordFolder[KeptAnswer]:
        return RecordFolder(self._path, f"answers/{fingerprint}", KeptAnswer, durable=True)

    def _of_every_host(self) -> list[RecordFolder[KeptAnswer]]:
        with explained(self._path):
            return [self._of_host(home.name) for home in self._path.glob("answers/*/")]

    def add(self, answer: KeptAnswer) -> None:
        records = self._of_host(answer.fingerprint)
        records.write(dated(answer.at, answer.id), answer)
        records.remove(*records.names()[_KEPT:])

    def remove(self, answer: KeptAnswer) -> None:
        records = self._of_host(answer.fingerprint)
        records.remove(*records.names_of(answer.id))

    def revision(self) -> int:
        with suppress(StoreError):
            return sum(records.changed_at() for records in self._of_every_host())
        return 0

    def of_host(self, fingerprint: str) -> list[KeptAnswer]:
        """List a host's answers, newest first."""
        records = self._of_host(fingerprint)
        return records.read_all(records.names())

    def latest(self, most: int) -> list[KeptAnswer]:
        with explained(self._path):
            folder.check_format(self._path)
        found = (
            each for records in self._of_every_host() for each in records.read_all(records.names()[:most])
        )
        return sorted(found, key=lambda answer: -answer.at)[:most]
