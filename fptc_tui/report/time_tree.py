"""Where an answer's time goes, as the rows of a tree that a reader can follow into their own code."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from fptc_tui.report.answers import LEAST_SHOWN, Document, counted_name, place_text, turns_inside
from fptc_tui.text import plain

_METHOD_CALL = re.compile(r"(?P<owner>\w+)\.(?P<method>\w+)")
_WRAPPERS = "Pipeline", "FeatureUnion", "ColumnTransformer"
_LEAST_INTERNAL_SHARE = 0.2  # of its caller
_MOST_PARTS = 50


@dataclass(frozen=True)
class TimeBranch:
    name: str
    seconds: float
    share: float  # of the whole
    place: str = ""  # empty where it is that of the branch above
    source: str = ""
    parts: "tuple[TimeBranch, ...]" = ()

    def flattened(self, depth: int = 0) -> "Iterator[tuple[int, TimeBranch]]":
        yield depth, self
        for part in self.parts:
            yield from part.flattened(depth + 1)


def source_key(branch: Document) -> str:
    return f"{branch['file']}:{branch['line']}"


def _without_internals(parent: Document) -> Iterator[Document]:
    """Give its parts, without the calls that a library makes by itself and that tell nothing new."""
    for part in parent["parts"]:
        call = _METHOD_CALL.fullmatch(part["name"])
        is_inside_a_call = source_key(part) == source_key(parent) and not parent.get("loop")
        if not (call and is_inside_a_call):
            yield part
        elif call["owner"] in _WRAPPERS and part["parts"]:
            yield from _without_internals(part)
        elif call["method"].startswith("fit") or part["seconds"] > _LEAST_INTERNAL_SHARE * parent["seconds"]:
            yield part


def _only_repeats(part: Document, parent: Document) -> bool:
    is_alike = source_key(part) == source_key(parent) and round(part["count"]) == round(parent["count"])
    return is_alike and not (part["parts"] or parent.get("loop"))


def time_tree(answer: Document, sources: Mapping[str, str]) -> tuple[TimeBranch, ...]:
    whole = answer["seconds"]

    def branches(parts: list[Document], above: str, turns: float) -> tuple[TimeBranch, ...]:
        parts = sorted(parts, key=lambda part: -part["seconds"])
        # Each of a thousand candidates is small, and the dearest are still worth seeing.
        least = LEAST_SHOWN * min(whole, 10 * parts[0]["seconds"]) if parts else 0
        shown, found = [part for part in parts[:_MOST_PARTS] if part["seconds"] >= least], []
        for part in shown:
            place, inside = place_text(part), list(_without_internals(part))
            if len(inside) == 1 and _only_repeats(inside[0], part):
                inside = []
            source = sources.get(source_key(part), "") if place != above else ""
            found.append(
                TimeBranch(
                    plain(counted_name(part, turns)),
                    part["seconds"],
                    part["seconds"] / whole,
                    plain(place) if place != above else "",
                    "" if source.startswith(part["name"].rstrip("…")) else plain(source),
                    branches(inside, place, turns_inside(part, turns)),
                )
            )
        if (rest := sum(part["seconds"] for part in parts[len(shown) :])) >= LEAST_SHOWN * whole:
            found.append(TimeBranch(f"{len(parts) - len(shown):,} more", rest, rest / whole))
        return tuple(found)

    return branches(answer["tree"], "", 1)
