"""What scikit-learn's parallel loops will run, found without drawing on tasks that may use random numbers."""

import dis
import inspect
import math
from collections.abc import Mapping, Sized
from operator import length_hint
from types import FrameType
from typing import Any

from fptc_tui.instrument.events import LoopPlan, SearchPlan, Task
from fptc_tui.instrument.names import Names

_SEARCH = "sklearn.model_selection._search"
READ = (
    Names(_SEARCH, "BaseSearchCV.fit", "evaluate_candidates candidate_params n_splits"),
    Names(_SEARCH, "BaseSearchCV", "_run_search parameters candidate_progress split_progress"),
    Names("sklearn.multiclass", "OneVsRestClassifier.fit", "Y"),
    Names("sklearn.multiclass", "OneVsOneClassifier.fit", "n_classes"),
)
_TRAINING = "sklearn.model_selection.", "sklearn.inspection."
_ALIKE_TASKS = "OneVs", "OutputCode", "MultiOutput", "Bagging", "CalibratedClassifierCV"
_NAMED_TASKS = "Voting", "FeatureUnion", "ColumnTransformer"


def trains(caller: FrameType) -> bool:
    return caller.f_globals.get("__name__", "").startswith(_TRAINING)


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


def _task_count(caller: FrameType, tasks: Any) -> int | None:
    if (count := _length(tasks)) or caller.f_globals["__name__"] != "sklearn.multiclass":
        return count
    # One against the rest has a column for each task, and one against one has pairs.
    seen = caller.f_locals
    return seen["Y"].shape[1] if "Y" in seen else math.comb(seen["n_classes"], 2)


def _search_plan(seen: Mapping[str, Any]) -> SearchPlan:
    search = seen["self"]
    in_one_round = search._run_search.__qualname__.startswith(("GridSearchCV.", "RandomizedSearchCV."))
    return SearchPlan(seen["candidate_params"], seen["n_splits"], in_one_round, bool(search.refit))


def plan_of(caller: FrameType, tasks: Any, model: Any) -> LoopPlan:
    if caller.f_code.co_name == "evaluate_candidates":
        return LoopPlan(search=_search_plan(caller.f_locals))
    count = _task_count(caller, tasks)
    unit = "fold" if caller.f_code.co_name.startswith("cross_val") else "task"
    for base in type(model).__mro__:
        if base.__name__.startswith(_ALIKE_TASKS + _NAMED_TASKS):
            return LoopPlan(count, unit, "alike" if base.__name__.startswith(_ALIKE_TASKS) else "members")
    return LoopPlan(count, unit)


def candidate_of(task: Task) -> tuple[Mapping[str, Any], int, int] | None:
    keywords = task[2]
    if not isinstance(params := keywords.get("parameters"), dict):
        return None
    number, fold = ((keywords.get(key) or [0])[0] for key in ("candidate_progress", "split_progress"))
    return params, number, fold
