"""What a job is expected to take, from a prediction or an earlier run: its tree, and a prior on its time."""

from dataclasses import dataclass, replace

import msgspec

from fptc_store.outlines import Outline
from fptc_tui.live.eta import Prior
from fptc_tui.predict.core.estimate import Estimate
from fptc_tui.tree import Node


class _StoredPrior(msgspec.Struct):
    outline: Outline
    prior: Prior = msgspec.field(name="belief")


def _holds_turns(node: Node) -> bool:
    return node.kind == "turn" or any(map(_holds_turns, node.parts))


def _add_steps(outline: Node, nodes: list[Node] | tuple[Node, ...]) -> Node:
    """Add the nodes that a running job has steps for. The rest count as their caller's own time."""
    for node in nodes:
        # A loop that a library calls again and again is no step either.
        if node.kind == "code" or (
            node.kind == "turn" and outline.kind in ("task", "trial", "loop", "study")
        ):
            _add_steps(outline, node.parts)
        elif node.kind != "prediction" and node.seconds > 0:
            if node.kind == "turn":  # a step is a whole loop, and its sampled fits come in no order
                node = replace(node, count=len(node.runs), parts=tuple(filter(_holds_turns, node.parts)))
            outline.add(_add_steps(replace(node, parts=()), node.parts))
    return outline


@dataclass(frozen=True)
class PriorEstimate:
    outline: Node
    prior: Prior

    @classmethod
    def of(cls, found: Estimate, name: str = "") -> "PriorEstimate":
        outline = _add_steps(Node(name, found.seconds, 1), found.tree)
        return cls(outline, Prior.between(found.low, found.seconds, found.high))

    @classmethod
    def like(cls, earlier: Outline, deviation: float) -> "PriorEstimate":
        return cls(Node.from_stored(earlier), Prior(earlier.seconds / earlier.count, deviation))

    def encoded(self) -> bytes:
        return msgspec.json.encode(_StoredPrior(self.outline.stored(), self.prior))

    @classmethod
    def decoded(cls, text: bytes | msgspec.Raw) -> "PriorEstimate | None":
        found = msgspec.json.decode(text, type=_StoredPrior | None)
        return cls(Node.from_stored(found.outline), found.prior) if found else None
