"""Random forests and extra trees: grow a few real trees on all rows, and count the rest."""

import math
import statistics
import time
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from msgspec import structs

from fptc_tui.analysis import priors
from fptc_tui.analysis.cost_model import Rates
from fptc_tui.data.shape import Shape
from fptc_tui.predict.core.estimators import workers
from fptc_tui.predict.core.sharing import claimed, efficiency_of
from fptc_tui.predict.core.work import Work
from fptc_tui.predict.families.family import Family, for_both_tasks, named
from fptc_tui.predict.families.trees import IN_BAG, building_bytes, memory, one_tree, probe_tree
from fptc_tui.predict.probing.reference import reference_seconds
from fptc_tui.predict.probing.rounds import RoundClock, on_call, on_result
from fptc_tui.predict.probing.sampler import Sample
from fptc_tui.predict.probing.trials import FEWEST_ROWS, Trials

_STALLED = 1.3  # times the median pace; a longer stall is too rare to stand for the whole fit
_CLONE_SECONDS = 3e-4  # making a tree, before it is built
_SCORED_ROWS = 20_000
_WORTH_A_REFERENCE_SECONDS = 2  # a shorter fit ends at the speed of its probe
_ONE_TREE = {"n_estimators": 1, "n_jobs": 1, "oob_score": False}


def _cost(model: Any, shape: Shape, rates: Rates) -> float:
    return model.n_estimators * one_tree(model, shape, rates)


def _grow(trials: Trials, forest: Any, sample: Sample, trees: int) -> RoundClock:
    """Fit it up to this many trees."""
    clock = RoundClock()
    on_result(forest, "_make_estimator", lambda tree: on_call(tree, "_fit", clock.starting))
    try:
        return clock.run(trials, forest.set_params(n_estimators=trees), sample)
    finally:
        del forest._make_estimator


def _out_of_bag_seconds(forest: Any, X: Any) -> float:
    """Time the out-of-bag score of one tree."""
    left_out = X.shape[0] * (1 - IN_BAG)
    rows = min(math.ceil(left_out), _SCORED_ROWS)
    start = time.perf_counter()
    forest.estimators_[0].predict(X[:rows].copy())
    return 1.5 * (time.perf_counter() - start) * left_out / rows


def _mean_tree_seconds(forest: Any, seconds: list[float]) -> float:
    """Price a tree as the mean work at the mean pace, since trees' times differ by noise too."""
    split = (each.tree_.n_node_samples[each.tree_.children_left >= 0] for each in forest.estimators_)
    work = np.array([1 + (rows * np.log2(rows)).sum() for rows in split])
    work += priors.TREE_FIXED_SHARE * work.mean()
    paces = seconds / work
    if len(paces) > 1:
        paces[0] = min(paces[0], np.median(paces[1:]))  # the first tree also paid for fresh memory
    return float(np.minimum(paces, _STALLED * np.median(paces)).mean() * work.mean())


def _threaded_tree_seconds(trials: Trials, sample: Sample, threads: int, trees: int) -> float:
    """Return the time from one tree's start to the next."""
    # Threads queue for Python's lock, most with small trees.
    clock = _grow(trials, trials.variant(oob_score=False, n_jobs=threads), sample, trees)
    return float(np.mean(clock.gaps()[threads - 1 : -1]))


def _on_all_rows(trials: Trials, threads: int, in_turn: float) -> Iterator[Work]:
    model, count = trials.model, trials.model.n_estimators
    empty_tree = min(_grow(trials, trials.variant(**_ONE_TREE), trials.sample(FEWEST_ROWS), 2).gaps())
    sample, converting = trials.sampler.matrix(np.float32, "csc")
    forest = trials.variant(**_ONE_TREE, warm_start=True)
    readings: list[float] = []

    def read_speed() -> None:
        if trials.budget.alone and not trials.guard and trials.prior > _WORTH_A_REFERENCE_SECONDS:
            readings.append(reference_seconds())

    read_speed()
    first = _grow(trials, forest, sample, 1)
    checks, times = first.pace().setup, first.gaps()
    serial = _CLONE_SECONDS + (_out_of_bag_seconds(forest, sample.X) if model.oob_score else 0)
    setup = converting + checks

    def found(tree: float, tree_in_company: float) -> Work:
        speed = (serial + tree) / (serial + tree_in_company)
        nodes = np.mean([each.tree_.node_count for each in forest.estimators_])
        return Work(
            setup + count * (serial + tree),
            priors.TREE_GROWTH,
            setup,
            count,
            fixed=count * (_CLONE_SECONDS + empty_tree),
            peak_bytes=memory(model, trials.shape, nodes),
            efficiency=efficiency_of(speed, threads) if threads > 1 else priors.FOREST_EFFICIENCY,
            evidence="trees" if threads == 1 else "rounds",
            reference=statistics.median_low(readings or [0]),
        )

    while True:
        read_speed()
        built, tree = len(times), _mean_tree_seconds(forest, times)
        trials.last_scale = count / built
        yield found(tree, tree * in_turn / count)
        room = (trials.budget.spare(setup + count * serial + in_turn * tree) - checks) / tree
        together = min(int(room), count // threads, 16) * threads
        if threads > 1 and together >= 4 * threads:
            trials.last_scale = count / together
            yield found(tree, _threaded_tree_seconds(trials, sample, threads, together))
            return
        if (more := min(int(room + 0.5), count - built, 8 * built)) < 1:
            return
        times += _grow(trials, forest, sample, built + more).gaps()


def _probe(trials: Trials) -> Iterator[Work]:
    count, budget = trials.model.n_estimators, trials.budget
    trials.warm_up(n_estimators=1)  # with its other settings, in case they do not go together
    threads = min(claimed(workers(trials.model), trials.machine.cores), count)
    in_turn = count / (
        1 + (threads - 1) * priors.FOREST_EFFICIENCY
    )  # trees' time that passes while all are built
    affordable = min(max(1.5 * budget.share_of(trials.prior), budget.floor), budget.time_left() / 2)
    if trials.prior / in_turn <= affordable and 4 * trials.shape.stored < trials.machine.free_bytes / 2:
        yield from _on_all_rows(trials, threads, in_turn)
        return
    trials.last_scale = count
    for work in probe_tree(trials, in_turn, **_ONE_TREE):
        whole = work.times(count)
        yield structs.replace(whole, evidence="ladder", rounds=count, efficiency=priors.FOREST_EFFICIENCY)


class _Forest(Family):
    def completed(self, work: Work, model: Any, shape: Shape) -> Work:
        work = structs.replace(work, in_waves=True, worker_bytes=building_bytes(model, shape))
        return super().completed(work, model, shape)


FOREST = _Forest(
    "forest",
    named(*for_both_tasks("RandomForest")),
    _cost,
    memory,
    _probe,
    priors.TREE_GROWTH,
    "n_estimators",
    share=0.035,
    efficiency=priors.FOREST_EFFICIENCY,
)
# Random splits sort nothing, so their constants differ.
EXTRA_TREES = replace(FOREST, name="extra trees", covers=named(*for_both_tasks("ExtraTrees")))
