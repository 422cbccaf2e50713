"""Where the time of earlier runs went, by script or model and by the conditions of the run."""

from pathlib import Path

from msgspec import Struct

from fptc_store.record_folder import RecordFolder

_KEPT = 10


class Outline(Struct, omit_defaults=True):
    """A node of a tree, as it is stored. The keys of `parts` only tell them apart."""

    name: str
    seconds: float = 0.0
    count: float = 0
    place: tuple[str, int] | None = None
    runs: list[float] = []
    parts: "dict[str, Outline]" = {}
    kind: str = "fit"


class Outlines:
    """The outlines of one script or model."""

    def __init__(self, store: Path, subject: str) -> None:
        self._records = RecordFolder(store, f"outlines/{subject}", Outline)

    def _latest_first(self) -> list[str]:
        return sorted(self._records.names(), key=self._records.changed_at, reverse=True)

    def save(self, conditions: str, outline: Outline) -> None:
        self._records.write(conditions, outline)
        self._records.remove(*self._latest_first()[_KEPT:])

    def load(self, conditions: str | None) -> Outline | None:
        """Return the outline of a run under these conditions, or with None the latest."""
        found = self._records.read_all([conditions] if conditions else self._latest_first()[:1])
        return next((each for each in found if each.seconds > 0 and each.count > 0), None)
