"""Fits that repeat a round: time a few rounds, and count the rest."""

from typing import Any

from fptc_tui.predict.probing.trials import Trials
from fptc_tui.text import duration
from fptc_tui.warning import CodedWarning

_FEWEST_TIMED_ROWS = 200
_NEARLY_ALL = 0.6  # of the rows; a sample that large saves little, and has to be grown


def max_iter_warnings(max_iter: int, capped: bool) -> list[str]:
    text = CodedWarning(
        "max-iter",
        f"This fit will probably stop at max_iter={max_iter} without converging. "
        "Raise max_iter or tol, standardise the features, or regularise more.",
    )
    return [text] if capped else []


def unbounded_warning(model: Any, seconds: float) -> str:
    remedy = (
        "Standardise the features, lower C, gamma or the degree, or set max_iter."
        if hasattr(model, "cache_size")
        else "Set a limit on its iterations, or ask again with a larger budget."
    )
    length = f"at least {duration(seconds)} long, and maybe unbounded"
    return CodedWarning(
        "unbounded", f"The probe ran out of time in a trial, so this fit is {length}. {remedy}"
    )


def affordable_rows(trials: Trials, rounds: float, wanted: int, setup: float = 0.0) -> int:
    """Return the most rows on which `wanted` rounds, of a fit's `rounds`, stay within the allowance."""
    cost, budget = trials.prior * wanted / rounds, trials.budget
    fraction = min(1, budget.allowance(trials.prior) / cost, budget.time_left() / (2 * (setup + cost)))
    if fraction > _NEARLY_ALL:
        return trials.rows
    return min(trials.rows, max(_FEWEST_TIMED_ROWS, int(trials.rows * fraction)))
