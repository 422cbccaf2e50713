"""What an answer was priced from, kept so that it can be priced again with no probe and no scikit-learn."""

import dataclasses
import math
from collections.abc import Callable
from typing import Any, cast

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from fptc_tui.analysis.correction import Correction
from fptc_tui.predict.core.estimate import Estimate
from fptc_tui.predict.core.machine import Machine
from fptc_tui.predict.core.placed import Placed
from fptc_tui.predict.core.pricing import price
from fptc_tui.predict.core.scaling import by_cores, by_rows, most_that_meets, with_advice
from fptc_tui.predict.core.work import Tree, Work, nodes
from fptc_tui.text import size
from fptc_tui.warning import Code, CodedWarning, code_of

TOO_LARGE = CodedWarning(
    "out-of-memory", "This needs about {} of memory, and the host or its cgroup has {} free."
)
FURTHEST_GROWTH = 100
MOST_ROUNDS = 1_000_000


def _with_rounds(tree: Tree, rounds: int) -> Tree:
    if not isinstance(tree, Work):
        return replace(
            tree, parts=tuple(replace(part, work=_with_rounds(part.work, rounds)) for part in tree.parts)
        )
    if not tree.rounds:
        return tree
    held = tree.peak_bytes and tree.peak_bytes * (max(rounds / tree.rounds, 1) if tree.in_waves else 1)
    return replace(tree.with_rounds(rounds), peak_bytes=held)  # a forest's memory is mostly its trees


def as_builtin(value: Any) -> Any:
    """Convert a coded warning or one of numpy's numbers."""
    return str(value) if isinstance(value, str) else value.item()


class Change(Struct, frozen=True):
    """Other conditions for an answer. None leaves one as it was asked."""

    rows: int | None = None
    rounds: int | None = None
    cores: int | None = None
    scale: float | None = None  # times a script's training data


class Basis(Struct, frozen=True):
    work: Tree
    cores: int
    timed_cores: int | None
    free_bytes: float | None
    rows: int = 0  # that the work is for; 0 for a script
    asked_rows: int = 0
    memory_growth: float = 1.0  # memory goes with the rows to this power
    data_bytes: float = 0
    load_seconds: float | None = None
    placed: Placed | None = None
    scale: float = 1  # that a script was asked about at
    codes: dict[str, str] = {}  # of the work's warnings, which JSON holds as plain texts
    correction: Correction | None = None
    rounds_parameter: str | None = None  # as the model's `set_params` names it

    @classmethod
    def of(cls, work: Tree, machine: Machine) -> "Basis":
        free = machine.free_bytes if math.isfinite(machine.free_bytes) else None
        return cls(work, machine.cores, machine.timed_cores, free, correction=machine.correction)

    def encoded(self) -> bytes:
        codes = {str(warning): code_of(warning) for node in nodes(self.work) for warning in node.warnings}
        return msgspec.json.encode(replace(self, codes=codes), enc_hook=as_builtin)

    @property
    def rounds(self) -> int | None:
        """Its trees or iterations, if one fit has them."""
        counts = [node.rounds for node in nodes(self.work) if isinstance(node, Work) and node.rounds]
        return round(counts[0]) if len(counts) == 1 else None

    @property
    def rounds_noun(self) -> str:
        if not self.rounds_parameter:
            return "rounds"
        return "iterations" if self.rounds_parameter.endswith("max_iter") else "trees"

    def _ratio(self, change: Change) -> float:
        return (change.rows or self.asked_rows) / self.rows if self.rows else change.scale or self.scale

    def conditions(self, change: Change, grown: bool = True) -> tuple[Tree, Machine]:
        """Return the work and the machine under a change."""
        work = _with_rounds(self.work, change.rounds) if change.rounds and self.rounds else self.work
        ratio, where = self._ratio(change), {"is_allocated": bool(self.placed), "correction": self.correction}
        machine = Machine(self.cores, timed_cores=self.timed_cores, **where)  # type: ignore[arg-type]
        work = work.grown(ratio, ratio**self.memory_growth) if grown else work
        return work, machine.with_cores(change.cores) if change.cores else machine

    def estimate(self, change: Change) -> Estimate:
        work, machine = self.conditions(change)
        priced = with_advice(price(work, machine), work, machine, bool(change.cores))
        priced.warnings[:] = [
            CodedWarning(cast(Code, self.codes.get(each, code_of(each))), each) for each in priced.warnings
        ]
        if self.free_bytes is not None and priced.peak_bytes > self.free_bytes:
            priced.warnings.append(TOO_LARGE.format(size(priced.peak_bytes), size(self.free_bytes)))
        rows, data_bytes = round(self.rows * self._ratio(change)), int(self.data_bytes * self._ratio(change))
        loading = self.load_seconds and self.load_seconds * self._ratio(change)
        found = dataclasses.replace(
            priced,
            scale=None if self.rows else self._ratio(change),
            rows=rows,
            data_bytes=data_bytes,
            load_seconds=loading,
            whole_process=not self.rows,
        )
        return self.placed.applied_to(found, change.cores) if self.placed else found

    def scaling(self, change: Change) -> dict[int, Estimate]:
        return by_cores(*self.conditions(change))

    def curve(self, change: Change) -> dict[int, Estimate]:
        if not self.rows:
            return {}
        return by_rows(*self.conditions(change, grown=False), self.rows, change.rows or self.asked_rows)

    def _most(self, at: Callable[[int], Change], least: int, most: int, deadline: float) -> int:
        return most_that_meets(deadline, lambda n: price(*self.conditions(at(n))), least, most)

    def most_rows(self, change: Change, deadline: float) -> int:
        """Return the most rows whose upper bound meets the deadline, or 0 if none do."""
        return self._most(lambda n: replace(change, rows=n), 2, FURTHEST_GROWTH * self.rows, deadline)

    def most_rounds(self, change: Change, deadline: float) -> int:
        return self._most(lambda n: replace(change, rounds=n), 1, MOST_ROUNDS, deadline)
