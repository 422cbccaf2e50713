"""The tree of where time goes. Predicted, running and finished work are all told in its nodes."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, cast

from fptc_store.outlines import Outline

Place = tuple[str, int]  # a file and a line of the user's code
Site = tuple[str, Place | None]
Kind = Literal[
    "script",
    "block",  # of `track`
    "fit",
    "refit",  # of a search's winner
    "prediction",  # or another use of a fitted model
    "loop",  # of parallel tasks
    "task",
    "study",
    "trial",
    "turn",  # of a loop in the code, such as an epoch
    "code",  # that runs between the others
]
MOST_RUNS = 500


def line_name(place: Place) -> str:
    """Name a line, or only its file where the line is not known."""
    name = place[0].rpartition("/")[2]
    return f"{name}:{place[1]}" if place[1] else name


@dataclass
class Node:
    """All the runs of one site. Its seconds are on the clock, so runs that go side by side share them."""

    name: str
    seconds: float = 0.0
    count: float = 0
    file: str | None = None
    line: int | None = None
    parts: "tuple[Node, ...]" = ()
    kind: Kind = "fit"
    # The seconds of its first runs, in order. In a prediction they are only in proportion.
    # For turns, these are the runs of their whole loop.
    runs: list[float] = field(default_factory=list, repr=False, compare=False)

    @classmethod
    def at(cls, site: Site, kind: Kind, seconds: float = 0.0, count: float = 0) -> "Node":
        file, line = site[1] or (None, None)
        return cls(site[0], seconds, count, file, line, kind=kind)

    @property
    def place(self) -> Place | None:
        return (self.file, self.line or 0) if self.file else None

    @property
    def site(self) -> Site:
        """What tells it from its siblings. A rehearsal and a real run give a call the same one."""
        return self.name, self.place

    @cached_property
    def _by_site(self) -> "dict[Site, Node]":
        return {part.site: part for part in self.parts}

    def add(self, part: "Node") -> None:
        """Add a copy of a node as a new part, or as more runs of the part that has its site."""
        known = self._by_site.setdefault(part.site, new := Node.at(part.site, part.kind))
        if known is new:
            self.parts = tuple(self._by_site.values())  # a new one, since another thread may be reading
        elif known.kind == "prediction":  # a pipeline's step has one name for all its methods
            known.kind = part.kind
        known.seconds += part.seconds
        known.count += part.count
        known.runs += part.runs[: MOST_RUNS - len(known.runs)]
        for inner in part.parts:
            known.add(inner)

    def scaled(self, factor: float) -> "Node":
        """Return a copy with its seconds multiplied, and its dearest parts first."""
        parts = sorted((part.scaled(factor) for part in self.parts), key=lambda part: -part.seconds)
        return replace(self, seconds=float(self.seconds * factor), parts=tuple(parts))

    def document(self) -> dict[str, Any]:
        """Return it as a branch of the `tree` in the commands' JSON."""
        told = {key: getattr(self, key) for key in ("name", "seconds", "count", "file", "line")}
        return told | {"loop": self.kind == "turn", "parts": [part.document() for part in self.parts]}

    def stored(self) -> Outline:
        parts = {
            f"{each.name}@{each.place}" if each.place else each.name: each.stored() for each in self.parts
        }
        return Outline(self.name, self.seconds, self.count, self.place, self.runs, parts, self.kind)

    @classmethod
    def from_stored(cls, outline: Outline) -> "Node":
        node = cls.at((outline.name, outline.place), cast(Kind, outline.kind), outline.seconds, outline.count)
        return replace(node, parts=tuple(map(cls.from_stored, outline.parts.values())), runs=outline.runs)
