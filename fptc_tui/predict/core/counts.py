"""The counts in a script that its author can lower: its epochs, trials and trees, by line."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from msgspec.structs import replace

from fptc_tui.predict.core.work import Part, Steps, Tree, Work
from fptc_tui.tree import Place, line_name

_LOOPS = "turn", "trial"
_NO_CHOICE = "batch"  # the data sets how many there are
_ALIKE = 1.1  # counts within this ratio are taken for one


@dataclass(frozen=True)
class CountSite:
    """The turns of a loop, or else the trees or iterations of the fits on some lines."""

    places: tuple[Place, ...]
    loop: str | None = None  # what a turn is called

    def words(self, count: int, before: int) -> str:
        what = f"{self.loop}s" if self.loop in ("epoch", "trial", "step", "fold") else "turns of the loop"
        what = what if self.loop else "trees or iterations"
        lines = " and ".join(map(line_name, self.places))
        return f"{count:,} {what} in place of {before:,}, at {lines}"

    def scaled(self, tree: Tree, factor: float, place: Place | None = None) -> Tree:
        """Return the work with this count multiplied."""
        if isinstance(tree, Work):
            is_here = tree.rounds and not self.loop and place in self.places
            return tree.with_rounds(tree.rounds * factor) if tree.rounds and is_here else tree
        parts = (
            replace(part, repeats=part.repeats * factor)
            if part.kind in _LOOPS and part.name == self.loop and part.place in self.places
            else replace(part, work=self.scaled(part.work, factor, part.place or place))
            for part in tree.parts
        )
        scaled = replace(tree, parts=tuple(parts))
        if isinstance(scaled, Steps) and scaled.otherwise:
            return replace(scaled, otherwise=self.scaled(scaled.otherwise, factor, place))
        return scaled


def _named_parts(tree: Tree, repeats: float = 1) -> Iterator[Part]:
    """Give its parts, with those that have no name replaced by what they hold."""
    for part in () if isinstance(tree, Work) else tree.parts:
        if part.name or isinstance(part.work, Work):
            yield replace(part, repeats=part.repeats * repeats)
        else:
            yield from _named_parts(part.work, part.repeats * repeats)


def _counts(tree: Tree, place: Place | None) -> Iterator[tuple[CountSite, float]]:
    turns = defaultdict[CountSite, float](float)
    for part in _named_parts(tree):
        here = part.place or place
        if part.kind in _LOOPS and part.place and part.name != _NO_CHOICE:
            turns[CountSite((part.place,), part.name)] += part.repeats
        if isinstance(part.work, Work) and part.work.rounds and here:
            yield CountSite((here,)), part.work.rounds
        yield from _counts(part.work, here)
    yield from turns.items()


def counts_in(tree: Tree) -> dict[CountSite, int]:
    """List each site that has one count. Where a search varies the count, there is none to lower.

    Lines that share a count are also listed together, since one setting often serves them all.
    """
    seen, alike = (
        defaultdict[CountSite, list[float]](list),
        defaultdict[tuple[str | None, int], list[Place]](list),
    )
    for site, count in _counts(tree, None):
        seen[site].append(count)
    counts = {site: round(max(each)) for site, each in seen.items() if 2 <= max(each) <= _ALIKE * min(each)}
    for site, count in counts.items():
        alike[site.loop, count] += site.places
    return counts | {CountSite(tuple(sorted(places)), loop): count for (loop, count), places in alike.items()}
