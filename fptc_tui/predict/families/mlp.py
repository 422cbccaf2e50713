"""Multi-layer perceptrons: a steady cost for each epoch, and a stop that the loss curve foretells."""

import math
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np
from msgspec.structs import replace

from fptc_tui.analysis.cost_model import Rates
from fptc_tui.analysis.formulas import weight_vectors
from fptc_tui.data.shape import Shape
from fptc_tui.predict.core.work import Work
from fptc_tui.predict.families.family import NANOSECOND, Family, for_both_tasks, named
from fptc_tui.predict.probing.converging import Iterations, converging
from fptc_tui.predict.probing.pacing import affordable_rows, max_iter_warnings
from fptc_tui.predict.probing.rounds import RoundClock, on_call
from fptc_tui.predict.probing.trials import Trials

_USUAL_EPOCHS = 150
_EPOCHS_TO_PEAK_SCORE = 20


def _layers(model: Any, shape: Shape) -> list[int]:
    return [shape.features, *map(int, np.atleast_1d(model.hidden_layer_sizes)), weight_vectors(shape.classes)]


def _weights(model: Any, shape: Shape) -> int:
    return sum(inputs * outputs for inputs, outputs in pairwise(_layers(model, shape)))


def _batch(model: Any, shape: Shape) -> int:
    wanted = 200 if model.batch_size == "auto" else model.batch_size
    return shape.rows if model.solver == "lbfgs" else min(wanted, shape.rows)


def _usual_epochs(model: Any) -> int:
    usual = _EPOCHS_TO_PEAK_SCORE + model.n_iter_no_change if model.early_stopping else _USUAL_EPOCHS
    return min(model.max_iter, usual)


def _cost(model: Any, shape: Shape, rates: Rates) -> float:
    weights, batch = _weights(model, shape), _batch(model, shape)
    step = 400_000 + weights * (15 + 0.12 * batch) + 8 * batch * sum(_layers(model, shape))
    return _usual_epochs(model) * math.ceil(shape.rows / batch) * step * NANOSECOND * rates.slowness


def _memory(model: Any, shape: Shape) -> float:
    # Weights, gradients, the best so far, Adam's two moments and its temporaries; or lbfgs's 25 vectors.
    copies = 32 if model.solver == "lbfgs" else 9
    activations = 3 * _batch(model, shape) * sum(_layers(model, shape)[1:])
    return (
        shape.itemsize * (copies * _weights(model, shape) + activations) + shape.bytes * model.early_stopping
    )


def _epochs(model: Any, losses: list[float], passes: float) -> float:
    """Find when the gain of an epoch falls below tol. An epoch on a sample is `passes` of a whole one."""
    if model.early_stopping or len(losses) < 3:
        return _usual_epochs(model)
    seen, half = len(losses), (len(losses) + 1) // 2
    loss, earlier = max(min(losses[half:]), 1e-12), max(min(losses[:half]), 1e-12)
    # The loss falls like t^-decay, so an epoch gains decay · loss / t.
    decay = max(math.log(earlier / loss) / math.log(seen / half), 1e-3)
    now = seen * passes
    flat = now * (decay * loss / (now * max(model.tol, 1e-12))) ** (1 / (1 + decay))
    return min(model.max_iter, flat + model.n_iter_no_change + 1)


def _probe(trials: Trials) -> Iterator[Work]:
    model = trials.model
    if model.solver == "lbfgs":
        yield from converging(trials, Iterations(drift=0.3))
        return
    trials.warm_up(max_iter=1)
    sample, trial = trials.sample(affordable_rows(trials, _usual_epochs(model), 3)), trials.variant()
    scale = trials.rows / sample.rows

    def enough(clock: RoundClock) -> bool:
        epochs = _epochs(model, trial.loss_curve_, 1 / scale)
        return trials.budget.spare(scale * clock.pace().seconds(epochs)) <= 0

    clock = RoundClock(enough)
    on_call(trial, "_update_no_improvement_count", clock.ended)
    pace = clock.run(trials, trial, sample).pace().times(scale)
    whole = scale == 1 and not clock.stopped
    rounds = clock.rounds if whole else _epochs(model, trial.loss_curve_, 1 / scale)
    work = Work(pace.seconds(rounds), 1.0, pace.setup, rounds, evidence="converging")
    work = replace(work, ceiling=0.0 if whole else model.max_iter / rounds)
    yield work.warned(*max_iter_warnings(model.max_iter, rounds >= model.max_iter))


MLP = Family(
    "mlp", named(*for_both_tasks("MLP")), _cost, _memory, _probe, 1.0, "max_iter", share=0.07, threaded=True
)
