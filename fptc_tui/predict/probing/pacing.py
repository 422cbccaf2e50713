"""Fits that repeat a round: time a few rounds, and count the rest."""

from collections.abc import Iterator
from typing import Any

from fptc_tui.predict.core.work import Work
from fptc_tui.predict.probing.ladder import Ladder, power
from fptc_tui.predict.probing.rounds import Pace
from fptc_tui.predict.probing.trials import FEWEST_ROWS, Trials

_FEWEST_TIMED_ROWS = 200
_NEARLY_ALL = 0.6  # of the rows; a sample that large saves little, and has to be grown


def max_iter_warnings(max_iter: int, capped: bool) -> list[str]:
    text = (
        f"This fit will probably stop at max_iter={max_iter} without converging. "
        "Raise max_iter or tol, standardise the features, or regularise more."
    )
    return [text] if capped else []


def affordable_rows(trials: Trials, rounds: float, wanted: int, setup: float = 0.0) -> int:
    """The most rows on which `wanted` rounds, of a fit that has `rounds`, stay within the allowance."""
    cost, budget = trials.prior * wanted / rounds, trials.budget
    fraction = min(
        1, max(budget.share * trials.prior, budget.floor) / cost, budget.time_left() / (2 * (setup + cost))
    )
    if fraction > _NEARLY_ALL:
        return trials.rows
    return min(trials.rows, max(_FEWEST_TIMED_ROWS, int(trials.rows * fraction)))


def two_point_pace(trials: Trials, parameter: str, rounds: float, **params: Any) -> Pace:
    """From a fit of one round and a fit of several, for estimators with no hook between rounds."""
    sample, budget = trials.sample(affordable_rows(trials, rounds, wanted=5)), trials.budget
    scale = trials.rows / sample.rows
    one = trials.time(trials.variant(**params, **{parameter: 1}), sample).seconds
    pace, count = Pace(0, one * scale), 1
    while count < rounds:
        # Until a second point is known, the setup is counted with every round.
        room = (budget.spare(pace.seconds(rounds)) * scale - pace.setup) / pace.per_round
        # Rounds that are lost in the setup's noise tell nothing, so the allowance yields to that.
        pressed = budget.time_left() * scale < 2 * pace.seconds(8 * count)
        clear = pace.per_round * count > pace.setup / 2 or pressed
        if count > 1 and room < 2 * count and clear:
            break
        room = room if clear else max(room, 4 * count)
        count = int(min(max(3, min(room, 8 * count)), max(rounds, 2)))
        several = trials.time(trials.variant(**params, **{parameter: count}), sample)
        ran = several.iterations if parameter == "max_iter" else count
        per_round = max((several.seconds - one) / max(ran - 1, 1), 0.05 * several.seconds / ran)
        pace = Pace(max(one - per_round, 0), per_round).times(scale)
        if ran < count:
            break
    return pace


def converging(trials: Trials, iteration_growth: float, restarts: int = 1, **params: Any) -> Iterator[Work]:
    """Samples show how many iterations a solver needs; a few on more rows show what one costs."""
    limit, fewest = trials.model.max_iter, max(FEWEST_ROWS, 2 * getattr(trials.model, "n_clusters", 0))
    ladder = Ladder(trials, 1 + iteration_growth, fewest=fewest, **params)
    for work in ladder.climb(restarts, portion=0.5):
        yield work.times(restarts)
    top = ladder.rungs[-1]
    growth = power([(rung.rows, rung.iterations) for rung in ladder.rungs[1:]], iteration_growth, 0.3)
    rounds = max(min(limit, top.iterations * (trials.rows / top.rows) ** max(growth, 0)), 1)
    if top.rows >= trials.rows:
        pace = Pace(0, top.seconds / rounds)
    else:
        trials.prior = restarts * ladder.seconds(trials.rows)
        pace = two_point_pace(trials, "max_iter", restarts * rounds, **params)
    capped = rounds >= limit
    evidence = "rounds" if capped else "converging"
    work = Work(pace.seconds(rounds), 1 + growth, pace.setup, rounds, evidence=evidence)
    yield work.times(restarts).warned(*max_iter_warnings(limit, capped))
