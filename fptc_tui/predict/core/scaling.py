"""Time against rows, and against cores."""

import math
from bisect import bisect_left
from collections.abc import Callable, Iterable
from dataclasses import replace

from fptc_tui.predict.core.estimate import Estimate
from fptc_tui.predict.core.machine import Machine
from fptc_tui.predict.core.pricing import price
from fptc_tui.predict.core.work import Steps, Tree, nodes
from fptc_tui.text import counted
from fptc_tui.warning import CodedWarning

_COUNTS = 1, 2, 4, 8, 16, 32, 64, 128
_CURVE_POINTS = 16
_EXPONENT = math.log2(4 / 3)  # twice the cores must give a third more speed


def by_rows(tree: Tree, machine: Machine, rows: int, asked: int) -> dict[int, Estimate]:
    """Price it around both the rows that the work is for and those asked about."""
    least, most = max(min(rows, asked) / 4, 2), max(8 * rows, 2 * asked)
    sizes = {round(least * (most / least) ** (step / (_CURVE_POINTS - 1))) for step in range(_CURVE_POINTS)}
    return {size: price(tree.grown(size / rows), machine) for size in sorted(sizes | {rows})}


def by_cores(tree: Tree, machine: Machine, more: Iterable[int] = ()) -> dict[int, Estimate]:
    """Price it on cores up to the most that the work can keep busy."""
    found: dict[int, Estimate] = {}
    for cores in sorted({*_COUNTS, machine.cores, *more}):
        priced = price(tree, machine.with_cores(cores))
        found.setdefault(priced.cores, priced)
    return found


def most_that_meets(deadline: float, at: Callable[[int], Estimate], least: int, most: int) -> int:
    """Find the largest amount whose upper bound meets the deadline, or 0 if even the least misses."""
    amounts = range(least, most + 1)
    fitting = bisect_left(amounts, True, key=lambda amount: not at(amount).meets(deadline))
    return amounts[fitting - 1] if fitting else 0


def enough_cores(scaling: dict[int, Estimate]) -> int:
    """Return the fewest cores, past which no larger count is faster by a third for each doubling."""
    return min(scaling, key=lambda cores: scaling[cores].seconds * cores**_EXPONENT)


def with_advice(priced: Estimate, tree: Tree, machine: Machine, chosen: bool) -> Estimate:
    """Add a warning where the work and the cores do not match. `chosen` is whether the user named them."""
    stated = max((node.workers or 1 for node in nodes(tree) if not isinstance(node, Steps)), default=1)
    advice = []
    if stated > machine.cores:
        other = "" if chosen else " Name a count of cores to ask about more."
        advice.append(
            CodedWarning(
                "too-many-workers",
                f"It asks for {stated:,} workers, "
                f"and this answer is for {counted(machine.cores, 'core')}.{other}",
            )
        )
    elif chosen and priced.cores < machine.cores:
        advice.append(
            CodedWarning(
                "idle-cores",
                f"The work can use only {priced.cores:,} of the {machine.cores:,} cores. "
                "Where a model or a search has n_jobs, -1 takes them all.",
            )
        )
    return replace(priced, warnings=[*priced.warnings, *advice])
