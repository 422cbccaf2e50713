"""The most rows, trees or iterations whose upper bound meets a deadline."""

import time
from bisect import bisect_right
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from msgspec import structs
from sklearn.base import clone

from fptc_tui.analysis.cost_model import Rates
from fptc_tui.errors import InputError
from fptc_tui.predict.families import family_of
from fptc_tui.predict.finding import Finding
from fptc_tui.predict.forecast import Forecast, Question, forecast
from fptc_tui.predict.lab import Lab

_FURTHEST_GROWTH = 100
_MOST_ROUNDS = 1_000_000


@dataclass(frozen=True)
class Plan:
    """`rows` is 0 when nothing fits, and the finding is then that of the least that was considered."""

    rows: int
    found: Forecast
    params: dict[str, int] = field(default_factory=dict)
    headroom_rows: int | None = None  # how far the data could grow, when all of it fits


def _most(at: Callable[[int], Finding], least: int, most: int, deadline: float) -> int:
    """0 if even the least misses."""
    fitting = bisect_right(range(least, most + 1), deadline, key=lambda amount: at(amount).interval()[1])
    return least + fitting - 1 if fitting else 0


def _on_sample(question: Question, rows: int) -> Question:
    shape = replace(question.shape, rows=rows)
    X, y = Lab(question.model, question.X, question.y, question.shape, Rates(), 0, 0, 0).sample(rows)
    return replace(question, X=X, y=y, shape=shape)


def _plan_rows(question: Question, deadline: float, ask: Callable[[Question], Forecast]) -> Plan:
    total = question.shape.rows
    least = min(total, max(20, 5 * question.shape.classes))
    rows, found = total, ask(question)

    def at(wanted: int) -> Finding:
        return found.finding.grown(wanted / rows)

    def as_if_probed(wanted: int) -> Finding:
        return structs.replace(at(wanted), doubt=found.finding.doubt)

    if at(total).interval()[1] <= deadline:
        return Plan(total, found, headroom_rows=_most(at, total, _FURTHEST_GROWTH * total, deadline))
    # Extending a curve is far less sure than asking at the size itself, so close in on that size.
    for _ in range(3):
        near = _most(as_if_probed, least, total, deadline)
        if 0.8 < max(near, least) / rows < 1.25:
            break
        rows = max(near, least)
        found = ask(_on_sample(question, rows))
    chosen = _most(at, least, total, deadline)
    return Plan(chosen, replace(found, finding=at(chosen or least)))


def _plan_rounds(question: Question, deadline: float, ask: Callable[[Question], Forecast], vary: str) -> Plan:
    parameter = family_of(question.model).rounds
    if parameter is None:
        raise InputError(
            f"{type(question.model).__name__} has no number of {vary} to choose. Use --vary rows."
        )
    found = ask(question)
    if not found.finding.rounds:
        raise InputError(f"The {found.method} method cannot count this model's {vary}. Use --method probe.")
    limit = getattr(question.model, parameter)
    if limit and found.finding.rounds < limit:
        # It stops by itself, so the count is only a cap, and the time under a binding cap is known well.
        if found.finding.interval()[1] <= deadline:
            return Plan(question.shape.rows, found, {parameter: limit})
        found = replace(found, finding=structs.replace(found.finding, kind="rounds"))
    count = _most(found.finding.with_rounds, 1, _MOST_ROUNDS, deadline)
    if count > 2 * (found.finding.rounds or 0):
        # A longer fit earns a longer probe.
        found = ask(replace(question, model=clone(question.model).set_params(**{parameter: count})))
        if (found.finding.rounds or 0) < count:
            return Plan(question.shape.rows, found, {parameter: count})
        count = _most(found.finding.with_rounds, 1, _MOST_ROUNDS, deadline)
    chosen = replace(found, finding=found.finding.with_rounds(max(count, 1)))
    return Plan(question.shape.rows, chosen, {parameter: count}) if count else Plan(0, chosen)


def plan(question: Question, deadline: float, vary: str = "rows") -> Plan:
    start = time.perf_counter()  # one budget covers all the probes

    def ask(question: Question) -> Forecast:
        now = time.perf_counter()
        left = question.budget and max((question.budget - (now - start)) / 2, 1e-3)
        return forecast(replace(question, budget=left), now)

    return (
        _plan_rows(question, deadline, ask) if vary == "rows" else _plan_rounds(question, deadline, ask, vary)
    )
