"""The parameters that set a model's threads and rounds."""

from dataclasses import dataclass
from numbers import Integral
from typing import Any

from fptc_tui.predict.composites.structure import innermost, is_search, path_to_innermost
from fptc_tui.predict.core.estimators import scikit_learn_class, workers
from fptc_tui.predict.families.boosters.settings import BoosterSettings, library_of
from fptc_tui.predict.families.registry import rounds_parameter

_THREADS = "n_jobs", "nthread", "num_threads", "thread_count"


def searched_names(model: Any) -> set[str]:
    """List the parameters that a search sets, as its own `set_params` names them."""
    space = getattr(model, "param_grid", None) or getattr(model, "param_distributions", None) or []
    grids = [space] if isinstance(space, dict) else space
    return {f"estimator__{name}" for grid in grids for name in grid} if is_search(model) else set()


def is_searched(model: Any, name: str) -> bool:
    """Say whether a search sets this parameter, or replaces the step that has it."""
    return any(f"{name}__".startswith(f"{each}__") for each in searched_names(model))


def thread_counts(model: Any) -> dict[str, int]:
    """List the counts of threads or workers that are set in it, at any depth."""
    given = model.get_params(deep=True).items()
    return {
        key: int(n) for key, n in given if key.rpartition("__")[2] in _THREADS and isinstance(n, Integral)
    }


def fewer_threads(model: Any, cores: int) -> dict[str, int]:
    """Find the settings that ask for more threads than there are cores, with better values."""
    counts = thread_counts(model)
    if is_search(model) and workers(model) != 1:  # its workers fill the cores already
        inner = {key: 1 for key, count in counts.items() if "__" in key and count != 1}
        return inner | ({"n_jobs": cores} if counts.get("n_jobs", 0) > cores else {})
    return {key: cores for key, count in counts.items() if count > cores}


def all_threads(model: Any) -> dict[str, int]:
    """Find the outermost setting that would have it use every core."""
    part, path = (model, "") if is_search(model) else (innermost(model), path_to_innermost(model))
    if library_of(part):
        return {path + BoosterSettings.of(part).name("threads"): -1}
    params = part.get_params(deep=False)
    return {f"{path}n_jobs": -1} if params.get("n_jobs", -1) != -1 else {}


@dataclass(frozen=True)
class RoundSettings:
    """A model's limit of trees or iterations, and a booster's learning rate."""

    name: str
    count: int
    rate_name: str | None
    rate: float

    def cut_to(self, count: int, highest_rate: float = 0) -> dict[str, Any]:
        """Return settings for fewer rounds. The rate rises to make up for them, as far as `highest_rate`."""
        rate = float(f"{min(self.rate * self.count / count, highest_rate):.2g}")
        return {self.name: count} | ({self.rate_name: rate} if self.rate_name and rate > self.rate else {})


def round_settings(model: Any) -> RoundSettings | None:
    """Find them, unless the model has none or a search chooses them."""
    part, path = innermost(model), path_to_innermost(model)
    if not (name := rounds_parameter(part)) or is_searched(model, path + name):
        return None
    count, rate_name, rate = getattr(part, name, None), None, 0.0
    if library_of(part):
        given = BoosterSettings.of(part)
        count, rate_name, rate = given.rounds, path + given.name("rate"), given.rate
    elif "Boost" in scikit_learn_class(part):
        rate_name, rate = f"{path}learning_rate", float(part.learning_rate)
    if not isinstance(count, Integral) or int(count) < 2:
        return None
    is_free = rate_name and not is_searched(model, rate_name)
    return RoundSettings(path + name, int(count), rate_name if is_free else None, rate)
