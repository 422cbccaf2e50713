"""An Optuna study as a step, with a part for each trial."""

import inspect
import os
from collections.abc import Callable
from itertools import count
from typing import Any

from fptc_tui.live.fits import Following, caption_of, parent_here
from fptc_tui.live.hiding import UNSEEN, hidden
from fptc_tui.live.loops import About, Running
from fptc_tui.live.rounds import Count
from fptc_tui.live.steps import Expected, Step
from fptc_tui.predict.rehearsal.samplers import BLIND, RANDOM_TRIALS


class _Study(Following):
    def __init__(self, given: dict[str, Any]) -> None:
        self._given = given

    def make(self) -> Step | None:
        parent, place = parent_here()
        if not parent:
            return None
        trials, jobs, limit = (self._given.get(key) for key in ("n_trials", "n_jobs", "timeout"))
        step = Step("optimize", "loop", place=place, caption=caption_of("optimize", parent, place))
        step.lanes, step.time_limit = (os.cpu_count() if jobs == -1 else jobs) or 1, limit
        blind = None if type(self._given["self"].sampler).__name__ in BLIND else RANDOM_TRIALS
        step.expected = {"trial": Expected(trials, 1.0, shared=True, blind_runs=blind)} if trials else {}
        return parent.begin(step)


def _bound(original: Callable[..., None], arguments: Any, keywords: Any) -> dict[str, Any] | None:
    try:
        return inspect.signature(original).bind(*arguments, **keywords).arguments
    except TypeError:
        return None


@hidden
def optimize(original: Callable[..., None], /, *arguments: Any, **keywords: Any) -> None:
    with UNSEEN:
        if not (given := _bound(original, arguments, keywords)):
            return original(*arguments, **keywords)  # which says what is wrong in its own words
        objective, numbers = given["func"], count()
        with _Study(given) as study:

            @hidden
            def followed(trial: Any) -> Any:
                assert study
                caption = str(Count("trial", next(numbers), given.get("n_trials")))
                with UNSEEN, Running(study, About("trial", caption, "", users=True)):
                    return objective(trial)

            return original(**given | {"func": followed if study else objective})
