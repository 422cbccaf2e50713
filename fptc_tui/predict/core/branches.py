"""From priced parts to the tree that a reader sees."""

from fptc_tui.predict.core.work import Part
from fptc_tui.tree import MOST_RUNS, Node


def branches_of(parts: list[tuple[Part, float, float, list[Node]]], seconds: float) -> list[Node]:
    """Merge parts by their sites. Each comes with its count, the seconds of one run, and its own branches.

    They are scaled to add up to `seconds`, which shares out what has no name and what workers save.
    """
    whole = Node("")
    for part, count, once, inside in parts:
        count, once = float(count), float(once)  # and not NumPy's, which JSON refuses
        if part.name:
            node = Node.at((part.name, part.place), part.kind, count * once, count)
            # A study's first trials stand for the rest in no order.
            node.runs = [once] * round(count) if count <= MOST_RUNS and part.kind != "trial" else []
            node.runs = [count * once] if part.kind == "turn" else node.runs
            node.parts, inside = tuple(inside), [node]
        for each in inside:
            whole.add(each)
    return list(whole.scaled(seconds / (sum(each.seconds for each in whole.parts) or 1)).parts)
