"""The latest times of the reference task on one machine, from which its usual speed is known."""

import os
from pathlib import Path

from fptc_store.record_folder import RecordFolder
from fptc_store.records import Host, digest

_KEPT = 30


def note_pace(store: Path, host: Host, seconds: float) -> list[float]:
    """Add a time, and return the earlier ones. They are no results, so they never make a store."""
    if not os.path.exists(store / "format.json"):  # noqa: PTH110 (Path's own may raise)
        return []
    paces = RecordFolder(store, "paces", list[float])
    name = f"{host.fingerprint}-{digest(os.fsencode(host.label).hex())}"
    earlier = paces.read(name) or []
    paces.write(name, [*earlier, seconds][-_KEPT:])
    return earlier
