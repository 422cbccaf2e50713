"""Decision trees, random forests and extra trees."""

import io
import math
import time
from collections.abc import Iterator
from contextlib import redirect_stdout
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
from msgspec import structs
from sklearn.utils import check_array

from fptc_tui.analysis.cost_model import Rates, tree_seconds
from fptc_tui.data.shape import Shape
from fptc_tui.measure.limits import free_memory
from fptc_tui.predict.estimators import workers
from fptc_tui.predict.family import Family
from fptc_tui.predict.finding import Finding
from fptc_tui.predict.lab import Lab
from fptc_tui.predict.ladder import Ladder

GROWTH = 1.2  # n·log²n, as a power of n
_SAMPLE_GROWTH = 1.3  # a small sample is also easier to separate
_IN_BAG = 1 - 1 / math.e
_THREAD_EFFICIENCY = 0.92
_FIXED_WORK = 0.3
_CLONE_SECONDS = 3e-4  # making a tree, before it is built


def _amount(setting: Any, whole: int) -> float:
    """scikit-learn reads an integer as a count and a float as a fraction."""
    return float(setting) if isinstance(setting, Integral) else whole * (1 if setting is None else setting)


def split_features(model: Any, features: int) -> float:
    named = {"sqrt": math.isqrt(features), "log2": int(math.log2(features))}
    setting = model.max_features
    return max(1, min(features, named[setting] if isinstance(setting, str) else _amount(setting, features)))


def depth_limit(model: Any, rows: int) -> float:
    leaves = min(model.max_leaf_nodes or math.inf, rows / _amount(model.min_samples_leaf, rows))
    return min(model.max_depth or math.inf, 1.5 * math.log2(max(leaves, 2)))


def one_tree(model: Any, shape: Shape, rates: Rates) -> float:
    bagged = getattr(model, "bootstrap", False)
    # The calibration's trees see a bootstrap sample.
    rows = _amount(model.max_samples, shape.rows) if bagged else shape.rows / _IN_BAG
    features = split_features(model, shape.features)
    if type(model).__name__.startswith("Extra") or getattr(model, "splitter", "") == "random":
        features /= 3  # a random split needs no sort
    return tree_seconds(rates, replace(shape, rows=int(rows)), features, depth_limit(model, shape.rows))


def _node_bytes(shape: Shape) -> int:
    return 64 + 8 * max(shape.classes, 1)


def _memory(model: Any, shape: Shape, nodes: float | None = None) -> float:
    if nodes is None:
        leaves = (
            shape.rows * (0.15 if shape.classes else _IN_BAG) / _amount(model.min_samples_leaf, shape.rows)
        )
        nodes = 2 * min(leaves, 2 ** min(depth_limit(model, shape.rows), 60))
    as_float32 = 8 * shape.stored if shape.sparse else 4 * shape.stored * (shape.itemsize != 4)
    building = workers(model) * (50 * shape.rows + nodes * _node_bytes(shape))
    return as_float32 + building + getattr(model, "n_estimators", 0) * nodes * _node_bytes(shape)


def _in_turn(model: Any) -> float:
    """How many trees' time passes while the forest's threads build them all."""
    threads = min(workers(model), model.n_estimators)
    return model.n_estimators / (1 + (threads - 1) * _THREAD_EFFICIENCY)


def _probe_tree(lab: Lab, repeats: float = 1, **params: Any) -> Iterator[Finding]:
    ladder = Ladder(lab, _SAMPLE_GROWTH, **params)
    for finding in ladder.climb(repeats):
        top = ladder.trials[-1]
        tree = getattr(top.model, "estimators_", [top.model])[0].tree_
        nodes = min(
            tree.node_count * (lab.rows / top.rows) ** 0.9, 2.0 ** min((lab.model.max_depth or 60) + 1, 60)
        )
        yield structs.replace(finding, peak_bytes=_memory(lab.model, lab.shape, nodes))


def _out_of_bag_seconds(forest: Any, X: Any) -> float:
    """For one tree."""
    start = time.perf_counter()
    forest.estimators_[0].predict(X[: int(X.shape[0] * (1 - _IN_BAG)) + 1].copy())
    return 1.5 * (time.perf_counter() - start)


class _TreeClock(io.TextIOBase):
    """Times each tree of a verbose forest, which prints a line as it begins one."""

    def __init__(self) -> None:
        self.seconds: list[float] = []
        self._ticks: list[float] = []

    def write(self, text: str) -> int:
        if text.startswith("building tree"):
            self._ticks.append(time.perf_counter())
        return len(text)

    def grow(self, lab: Lab, forest: Any, X: Any, y: Any, more: int) -> float:
        """Returns the seconds before the first new tree."""
        start, self._ticks = time.perf_counter(), []
        with redirect_stdout(self):
            lab.time(forest.set_params(n_estimators=len(self.seconds) + more), X, y)
        ticks = [*sorted(self._ticks), time.perf_counter()]
        if len(self._ticks) != more:  # the wording has changed, so share the time out evenly
            ticks = list(np.linspace(start, ticks[-1], more + 1))
        self.seconds.extend(np.diff(ticks))
        return ticks[0] - start


def _mean_tree_seconds(forest: Any, seconds: list[float]) -> float:
    """Trees differ in their work, and their times by noise too. So: the mean work at the median pace."""
    split = (each.tree_.n_node_samples[each.tree_.children_left >= 0] for each in forest.estimators_)
    work = np.array([1 + (rows * np.log2(rows)).sum() for rows in split])
    # Some of a tree's time is the same whatever its work.
    work += _FIXED_WORK * work.mean()
    paces = seconds / work
    if len(paces) > 1:
        paces[0] = min(paces[0], np.median(paces[1:]))  # the first tree also paid for fresh memory
    return float(np.median(paces) * work.mean())


def _threaded_tree_seconds(lab: Lab, X: Any, trees: int) -> float:
    """The time from one tree's start to the next. Threads queue for Python's lock, most with small trees."""
    clock, threads = _TreeClock(), workers(lab.model)
    clock.grow(lab, lab.variant(oob_score=False, verbose=2), X, lab.y, trees)
    return float(np.mean(clock.seconds[threads - 1 : -1]))


def _probe_forest(lab: Lab) -> Iterator[Finding]:
    model, count, in_turn = lab.model, lab.model.n_estimators, _in_turn(lab.model)
    single = {"n_estimators": 1, "n_jobs": 1, "oob_score": False, "verbose": 0}
    tree_cost = lab.prior / in_turn
    affordable = max(1.5 * lab.share * lab.prior, lab.floor)
    if tree_cost > min(affordable, lab.time_left() / 2) or 4 * lab.shape.stored > free_memory() / 2:
        for finding in _probe_tree(lab, in_turn, **single):
            yield structs.replace(finding.times(in_turn), kind="ladder", rounds=count, trial_scale=count)
        return
    empty = _TreeClock()
    empty.grow(lab, lab.variant(**single | {"verbose": 2}), *lab.sample(lab.warm_up(**single).rows), 2)
    start = time.perf_counter()
    X = check_array(lab.X, dtype=np.float32, accept_sparse="csc", ensure_all_finite=False)
    converting = time.perf_counter() - start
    forest, clock = lab.variant(**single | {"verbose": 2}, warm_start=True), _TreeClock()
    checks = clock.grow(lab, forest, X, lab.y, 1)
    scoring = count * _out_of_bag_seconds(forest, X) if model.oob_score else 0
    overhead, threads = converting + checks + scoring + count * _CLONE_SECONDS, workers(model)
    while True:
        built, tree = len(clock.seconds), _mean_tree_seconds(forest, clock.seconds)
        seconds = overhead + in_turn * tree
        nodes = np.mean([each.tree_.node_count for each in forest.estimators_])
        finding = Finding(
            seconds,
            "trees" if threads == 1 else "rounds",
            GROWTH,
            setup=converting + checks,
            rounds=count,
            fixed=count * (_CLONE_SECONDS + min(empty.seconds)),
            peak_bytes=_memory(model, lab.shape, nodes),
            trial_scale=count / built,
        )
        yield finding
        room = (lab.spare(seconds) - checks) / tree
        together = min(int(room), count // threads, 16) * threads
        if threads > 1 and together >= 4 * threads:
            seconds = overhead + count * _threaded_tree_seconds(lab, X, together)
            yield structs.replace(finding, seconds=seconds, trial_scale=count / together)
            return
        if (more := min(int(room + 0.5), count - built, 8 * built)) < 1:
            return
        clock.grow(lab, forest, X, lab.y, more)


TREE = Family("tree", one_tree, _memory, _probe_tree, GROWTH, share=0.08)
FOREST = Family(
    "forest",
    lambda model, shape, rates: _in_turn(model) * one_tree(model, shape, rates),
    _memory,
    _probe_forest,
    GROWTH,
    "n_estimators",
    share=0.04,
)
EXTRA_TREES = replace(FOREST, name="extra trees")  # random splits sort nothing, so their constants differ
