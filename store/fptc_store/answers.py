"""The answers of `predict`, a file each, under the host that they are about."""

from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from fptc_store import folder
from fptc_store.errors import explained
from fptc_store.records import Id, Moment


class KeptAnswer(Struct, frozen=True):
    id: Id
    fingerprint: Id
    at: Moment
    document: dict[str, Any]  # its JSON


class Answers:
    def __init__(self, path: Path) -> None:
        self._path, self._home = path, path / "answers"

    def add(self, answer: KeptAnswer) -> None:
        with explained(self._path):
            folder.prepare(self._path)
            (home := self._home / answer.fingerprint).mkdir(parents=True, exist_ok=True)
            folder.write_whole(home / f"{answer.at:016.3f}-{answer.id}.json", msgspec.json.encode(answer))

    def latest(self, most: int) -> list[KeptAnswer]:
        with explained(self._path):
            folder.check_format(self._path)
            files = sorted(self._home.glob("*/*.json"), key=lambda file: file.name, reverse=True)[:most]
            return list(filter(None, (folder.read_record(file, KeptAnswer) for file in files)))
