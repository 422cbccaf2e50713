"""A tuning study as a step, with a part for each trial."""

import os
from itertools import count
from typing import Any

from fptc_tui.instrument.counting import Count
from fptc_tui.instrument.events import StudyCall
from fptc_tui.instrument.hiding import UNSEEN, hidden
from fptc_tui.live.following.fits import Following, caption_of, parent_here
from fptc_tui.live.following.loops import FollowedTask, TaskLabel
from fptc_tui.live.steps import Expected, Step


class _FollowedStudy(Following):
    def __init__(self, call: StudyCall) -> None:
        self._call = call

    def make(self) -> Step | None:
        (parent, place), call = parent_here(), self._call
        if not parent:
            return None
        step = Step(call.name, "study", place=place, caption=caption_of(call.name, parent, place))
        step.workers, step.time_limit = call.workers or os.cpu_count() or 1, call.time_limit
        if call.trials:
            adaptive = call.sampling == "adaptive"
            step.expected = {
                "trial": Expected(call.trials, 1.0, shared=True, kind="trial", adaptive=adaptive)
            }
        return parent.begin(step)


@hidden
def follow(call: StudyCall) -> None:
    numbers = count()
    with _FollowedStudy(call) as study:

        @hidden
        def one_trial(trial: Any) -> Any:
            assert study
            caption = str(Count("trial", next(numbers), call.trials))
            with UNSEEN, FollowedTask(study, TaskLabel("trial", caption, users=True, kind="trial")):
                return call.objective(trial)

        call.run_objective(one_trial if study else call.objective)
