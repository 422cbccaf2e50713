"""Where the time of earlier runs went. They are no results, so a fault only loses them."""

from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct

from fptc_store import folder
from fptc_store.errors import StoreError

_KEPT = 10
MOST_RUNS = 500


class Outline(Struct, omit_defaults=True):
    """A step with all its runs. `seconds` are on the clock, so steps that run side by side share them."""

    name: str
    seconds: float = 0.0
    count: float = 0
    place: tuple[str, int] | None = None
    runs: list[float] = []  # the seconds of the first ones, in order
    parts: "dict[str, Outline]" = {}

    def add(self, part: "Outline") -> None:
        """As one of its parts, or as more runs of one."""
        key = f"{part.name}@{part.place}" if part.place else part.name
        known = self.parts.setdefault(key, Outline(part.name, place=part.place))
        known.seconds += part.seconds
        known.count += part.count
        known.runs += part.runs[: MOST_RUNS - len(known.runs)]
        for inner in list(part.parts.values()):
            known.add(inner)


def _latest_first(home: Path) -> list[Path]:
    return sorted(home.glob("*.json"), key=lambda file: -file.stat().st_mtime)


def save_outline(store: Path, subject: str, conditions: str, outline: Outline) -> None:
    home = store / "outlines" / subject
    with suppress(OSError, StoreError, UnicodeEncodeError):
        folder.prepare(store)
        folder.make_private(home)
        folder.write_whole(home / f"{conditions}.json", msgspec.json.encode(outline), durable=False)
        for old in _latest_first(home)[_KEPT:]:
            old.unlink()


def load_outline(store: Path, subject: str, conditions: str | None) -> Outline | None:
    """With no conditions, the latest."""
    home = store / "outlines" / subject
    with suppress(OSError, StoreError, IndexError, msgspec.DecodeError, UnicodeDecodeError):
        folder.check_format(store)
        file = home / f"{conditions}.json" if conditions else _latest_first(home)[0]
        outline = msgspec.json.decode(file.read_bytes(), type=Outline)
        return outline if outline.seconds > 0 and outline.count > 0 else None
    return None
