"""The latest times of the reference task on one machine, from which its usual speed is known."""

import os
from contextlib import suppress
from pathlib import Path

import msgspec

from fptc_store import folder
from fptc_store.errors import StoreError
from fptc_store.records import Host, digest

_KEPT = 30


def note_pace(store: Path, host: Host, seconds: float) -> list[float]:
    """Returns the earlier times. They are no results, so a fault only loses them, and none makes a store."""
    earlier: list[float] = []
    path = store / "paces" / f"{host.fingerprint}-{digest(os.fsencode(host.label).hex())}.json"
    with suppress(OSError, StoreError, msgspec.DecodeError):
        if (store / "format.json").exists():
            folder.check_format(store)
            with suppress(FileNotFoundError, msgspec.DecodeError):
                earlier = msgspec.json.decode(path.read_bytes(), type=list[float])
            folder.make_private(path.parent)
            folder.write_whole(path, msgspec.json.encode([*earlier, seconds][-_KEPT:]), durable=False)
    return earlier
