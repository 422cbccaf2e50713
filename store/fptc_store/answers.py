"""The answers of `predict`, a file each, under the host that they are about."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from fptc_store import folder
from fptc_store.errors import explained
from fptc_store.records import Id, Moment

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


class Answers:
    def __init__(self, path: Path) -> None:
        self._path, self._home = path, path / "answers"

    def add(self, answer: KeptAnswer) -> None:
        with explained(self._path):
            folder.prepare(self._path)
            folder.make_private(home := self._home / answer.fingerprint)
            folder.write_whole(home / f"{answer.at:016.3f}-{answer.id}.json", msgspec.json.encode(answer))
            for name in sorted(folder.json_names(home))[:-_KEPT]:
                (home / name).unlink(missing_ok=True)

    def remove(self, answer: KeptAnswer) -> None:
        with explained(self._path):
            for file in (self._home / answer.fingerprint).glob(f"*-{answer.id}.json"):
                file.unlink(missing_ok=True)

    def revision(self) -> int:
        with suppress(OSError):
            return sum(home.stat().st_mtime_ns for home in self._home.iterdir())
        return 0

    def latest(self, most: int) -> list[KeptAnswer]:
        with explained(self._path):
            folder.check_format(self._path)
            files = sorted(self._home.glob("*/*.json"), key=lambda file: file.name, reverse=True)[:most]
            return list(filter(None, (folder.read_record(file, KeptAnswer) for file in files)))
