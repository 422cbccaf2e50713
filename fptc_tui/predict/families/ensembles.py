"""Any estimator that counts its members in `n_estimators`: a fit of one, and a fit of several."""

from collections.abc import Iterator
from typing import Any

from msgspec.structs import replace

from fptc_tui.analysis import priors
from fptc_tui.analysis.cost_model import Rates
from fptc_tui.analysis.formulas import weight_vectors
from fptc_tui.data.shape import Shape
from fptc_tui.predict.core.estimators import scikit_learn_class
from fptc_tui.predict.core.work import Work
from fptc_tui.predict.families.family import NANOSECOND, Family
from fptc_tui.predict.probing.pacing import affordable_rows
from fptc_tui.predict.probing.rounds import Pace
from fptc_tui.predict.probing.trials import Trial, Trials

_DEFAULT_ROUNDS = 100
_CLEAR_BYTES = 2e6


def _counts_rounds(model: Any) -> bool:
    return "n_estimators" in model.get_params(deep=False)


def _rounds(model: Any) -> int:
    return model.get_params(deep=False)["n_estimators"] or _DEFAULT_ROUNDS


def _cost(model: Any, shape: Shape, rates: Rates) -> float:
    trees = _rounds(model) * weight_vectors(shape.classes)
    return trees * (1e6 + 3 * shape.stored) * NANOSECOND * rates.slowness


def _memory(model: Any, shape: Shape) -> float:
    return shape.bytes + 100 * shape.rows


def _peak(one: Trial, several: Trial, rounds: int, scale: float) -> float | None:
    added = max(several.peak_bytes - one.peak_bytes, 0) / max(_rounds(several.model) - 1, 1)
    return scale * (one.peak_bytes + added * (rounds - 1)) if several.peak_bytes > _CLEAR_BYTES else None


def _probe(trials: Trials) -> Iterator[Work]:
    rounds, budget = _rounds(trials.model), trials.budget
    trials.warm_up(n_estimators=1)
    sample = trials.sample(affordable_rows(trials, rounds, wanted=5))
    one = several = trials.weigh(trials.fitting(n_estimators=1), sample)
    scale, count = trials.rows / sample.rows, 1
    pace = Pace(0, one.seconds * scale)  # until a second point is known, the setup counts with every round
    while count < rounds:
        room = (budget.spare(pace.seconds(rounds)) * scale - pace.setup) / pace.per_round
        # Rounds that are lost in the setup's noise tell nothing, so the allowance yields to that.
        pressed = budget.time_left() * scale < 2 * pace.seconds(8 * count)
        clear = pace.per_round * count > pace.setup / 2 or pressed
        if count > 1 and room < 2 * count and clear:
            break
        count = min(int(max(3, min(room if clear else max(room, 4 * count), 8 * count))), rounds)
        several = trials.weigh(trials.fitting(n_estimators=count), sample)
        each = max((several.seconds - one.seconds) / (count - 1), 0.05 * several.seconds / count)
        pace = Pace(max(one.seconds - each, 0), each).times(scale)
    trials.last_scale = rounds / count
    # scikit-learn's members cost alike, whereas another library's may shrink once the data is learned.
    evidence = "rounds" if type(trials.model).__module__.startswith("sklearn.") else "ensemble"
    peak = _peak(one, several, rounds, scale)
    work = Work(pace.seconds(rounds), 1.0, pace.setup, rounds, peak_bytes=peak, evidence=evidence)
    may_end = scikit_learn_class(trials.model) == "AdaBoostRegressor"
    yield replace(work, ceiling=1.0).widened(priors.ADABOOST_END_SPREAD) if may_end else work


ENSEMBLE = Family(
    "ensemble",
    _counts_rounds,
    _cost,
    _memory,
    _probe,
    1.0,
    "n_estimators",
    0.08,
    threaded=True,
    seldom_threaded=True,
)
