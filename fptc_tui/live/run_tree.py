"""Where the time of a whole run went: its steps, and the user's lines between them."""

import time
from collections import defaultdict

from fptc_store.outlines import Outline
from fptc_tui.instrument.script import line_at
from fptc_tui.instrument.stack import frame_of, places_of
from fptc_tui.live.steps import Step
from fptc_tui.masking import mask_text, secrets_in
from fptc_tui.text import plain
from fptc_tui.tree import Node, Place, Site

_MOST_PARTS, _DEEPEST = 12, 3
_LEAST_SHARE = 0.002  # of the run
_LONGEST_NAME = 60


class LineTimes:
    """Samples the user's innermost line while no fit is running."""

    def __init__(self, root: Step) -> None:
        self._root, self._last = root, root.began
        self._seconds: dict[Site | None, dict[Place, float]] = defaultdict(lambda: defaultdict(float))

    def look(self) -> None:
        # Native code may keep us waiting for Python's lock. When we get it, its line is still current.
        root, now = self._root, time.monotonic()
        seconds, self._last = now - self._last, now
        loop = next((step for step in root.open if step.kind == "turn"), None)
        if not (loop or root).open and (places := places_of(frame_of(root.thread))):
            self._seconds[(loop.name, loop.place) if loop else None][places[0]] += seconds

    def _lines_in(self, loop: Site | None) -> list[Node]:
        return [Node.at(("", place), "code", seconds, 1) for place, seconds in self._seconds[loop].items()]

    def _parts(self, nodes: list[Node], least: float, depth: int) -> dict[str, Outline]:
        """Keep the dearest nodes, by their lines' text, which stays the same when lines are put in above."""
        dearest = sorted(nodes, key=lambda node: -node.seconds)[: _MOST_PARTS if depth < _DEEPEST else 0]
        parts: dict[str, Outline] = {}
        for node in sorted(dearest, key=lambda node: node.place or ("", 0)):
            if node.seconds < least:
                continue
            file, text = (node.place[0], line_at(node.place).strip()) if node.place else ("", "")
            text = mask_text(text, self._secrets)[:_LONGEST_NAME]
            name = {"code": f"`{text}`" if text else "code", "turn": "the loop"}.get(node.kind, node.name)
            key = plain(f"{node.name}@{file.rpartition('/')[2]}:{text}")
            while key in parts:
                key += "'"
            inner = [*node.parts, *(self._lines_in(node.site) if node.kind == "turn" else ())]
            parts[key] = Outline(
                plain(mask_text(name)),
                round(node.seconds, 3),
                node.count,
                node.place and (plain(file), node.place[1]),
                parts=self._parts(inner, least, depth + 1),
                kind=node.kind,
            )
        return parts

    def tree(self, seconds: float) -> Outline:
        self._secrets = secrets_in([])
        parts = self._parts([*self._root.ended.parts, *self._lines_in(None)], _LEAST_SHARE * seconds, 0)
        return Outline("", seconds, 1, parts=parts, kind="script")
