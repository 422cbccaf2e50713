"""What a parallel loop is going to run, told without drawing on its tasks, which may use random numbers."""

import dis
import inspect
import math
import statistics
from collections.abc import Mapping, Sized
from numbers import Real
from operator import length_hint
from types import FrameType
from typing import Any

from fptc_tui.live.steps import Expected
from fptc_tui.predict.core.branches import label_of

_MOST_TRAITS = 40
_MOST_VALUES = 8


def _length(tasks: Any) -> int | None:
    if isinstance(tasks, Sized):
        return len(tasks)
    if inspect.isgenerator(tasks) and tasks.gi_frame and tasks.__name__ == "split":
        given = tasks.gi_frame.f_locals
        if not type(given["self"]).__module__.startswith("sklearn."):  # the user's own may do anything
            return None
        return int(given["self"].get_n_splits(given["X"], given["y"], given["groups"]))
    if inspect.isgenerator(tasks):
        operations = [each.opname for each in dis.get_instructions(tasks.gi_code)]
        if (
            tasks.gi_frame
            and operations.count("FOR_ITER") == 1
            and not any("_IF_" in op for op in operations)
        ):
            return _length(tasks.gi_frame.f_locals.get(".0"))  # what a generator expression runs over
        return None
    if type(tasks) in (enumerate, zip):
        lengths = [_length(each) for each in tasks.__reduce__()[1] if not isinstance(each, int)]
        return min(filter(None, lengths), default=None)
    return (length_hint(tasks) or None) if type(tasks).__module__ == "builtins" else None


def task_count(caller: FrameType, tasks: Any) -> int | None:
    if caller.f_globals["__name__"] == "sklearn.multiclass" and not _length(tasks):
        seen = (
            caller.f_locals
        )  # one against the rest has a column for each task, and one against one has pairs
        return seen["Y"].shape[1] if "Y" in seen else math.comb(seen["n_classes"], 2)
    return _length(tasks)


def _traits(candidates: list[Mapping[str, Any]]) -> list[dict[str, float]]:
    """A number counts by its logarithm, in deviations from the candidates' mean. The rest count by value."""
    found: list[dict[str, float]] = [{} for _ in candidates]
    room = _MOST_TRAITS
    for key in sorted({key for each in candidates for key in each}):
        values = [each.get(key) for each in candidates]
        if all(isinstance(value, Real) and 0 < value < math.inf for value in values):  # type: ignore[operator]
            logarithms = [math.log(value) for value in values]  # type: ignore[arg-type]
            mean, deviation = statistics.fmean(logarithms), statistics.pstdev(logarithms)
            columns = [(key, (each - mean) / (deviation or 1)) for each in logarithms]
        else:
            plain = (
                value if isinstance(value, Real | str | tuple | None) else type(value) for value in values
            )
            columns = [(f"{key}={value!s:.60}", 1.0) for value in plain]
        width = len({name for name, _ in columns})
        if width <= min(room, _MOST_VALUES):
            room -= width
            for traits, (name, value) in zip(found, columns, strict=True):
                traits[name] = value
    return found


def _weight(candidate: Mapping[str, Any]) -> float:
    counts = (value for key, value in candidate.items() if key.endswith(("n_estimators", "iterations")))
    return float(math.prod(count for count in counts if isinstance(count, Real) and count > 0))  # type: ignore[misc,operator]


def search_parts(caller: FrameType) -> tuple[list[str], dict[str, Expected]]:
    """Each candidate's name, and all that the search will fit. Nothing, if it searches in rounds."""
    seen = caller.f_locals
    search, candidates, folds = seen["self"], seen["candidate_params"], seen["n_splits"]
    names = [label_of(each) for each in candidates]
    if not search._run_search.__qualname__.startswith(("GridSearchCV.", "RandomizedSearchCV.")):
        return names, {}
    parts: dict[str, Expected] = {}
    weights = list(map(_weight, candidates))
    for name, weight, traits in zip(names, weights, _traits(candidates), strict=True):
        parts[name] = Expected(
            folds + (parts[name].count if name in parts else 0), weight, traits, shared=True
        )
    if search.refit:
        parts["refit"] = Expected(1, statistics.fmean(weights) * folds / max(folds - 1, 1))
    return names, parts
