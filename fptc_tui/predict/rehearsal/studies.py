"""An Optuna study: its first trials run, and the rest are counted."""

import inspect
import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from fptc_tui.predict.rehearsal.bill import Block, Trials, Workers
from fptc_tui.predict.rehearsal.samplers import BLIND, EXHAUSTIVE, RANDOM_TRIALS
from fptc_tui.predict.rehearsal.stage import Stage

_FEWEST_RUN = 4
_MOST_RUN = 25
_OWN_RULE_SPREAD = 0.8
_DEAR_SECONDS = 0.3  # of rehearsing one trial
_BY_OWN_RULE = "The study's own code may end it or its trials by their scores, so the interval is wide."


def never_pruning(original: Callable[[Any], bool]) -> Callable[[Any], bool]:
    """A stand-in's score says nothing, so each trial runs whole, and the interval covers the pruning."""

    def should_prune(trial: Any) -> bool:
        if not Stage.running:  # not `here`, since a booster's callback asks from inside its stand-in
            return original(trial)
        for scope in Stage.running.scopes:
            if scope.block.trials and type(trial.study.pruner).__name__ != "NopPruner":
                scope.block.trials = replace(scope.block.trials, pruned=True)
        return False

    return should_prune


def optimize(stage: Stage, original: Callable[..., None], *arguments: Any, **keywords: Any) -> None:
    from optuna import TrialPruned
    from optuna.samplers import RandomSampler

    given = inspect.signature(original).bind(*arguments, **keywords).arguments
    study, objective, sampler = given.pop("self"), given.pop("func"), arguments[0].sampler
    count, seconds = (math.inf if given.get(key) is None else given[key] for key in ("n_trials", "timeout"))
    jobs, kind = given.get("n_jobs", 1), type(sampler).__name__
    # Such a study ends when it has tried everything, or when its own code stops it.
    open_ended = kind in EXHAUSTIVE or count == seconds == math.inf
    block = Block("optimize", stage.place(), workers=Workers(None if jobs < 0 else jobs, False, True))
    block.trials = Trials(count, seconds, adaptive=kind not in BLIND, pruned=False)
    if given.get("callbacks"):
        block.spread, block.warnings = _OWN_RULE_SPREAD, (_BY_OWN_RULE,)
    start = stage.spent()

    def one_trial(trial: Any) -> Any:
        with stage.inside(Block("trial", block.place), rival=True):
            try:
                return objective(trial)
            except TrialPruned:
                block.spread, block.warnings = _OWN_RULE_SPREAD, (_BY_OWN_RULE,)
                raise

    def after_trial(*_: Any) -> None:
        run = block.items.total()
        fewest = _FEWEST_RUN if stage.spent() - start > _DEAR_SECONDS * run else RANDOM_TRIALS
        if not open_ended and (run >= _MOST_RUN or (run >= fewest and not stage.can_afford_more())):
            study.stop()
        # Stand-ins' scores would lead it into one corner of the space.
        elif run >= RANDOM_TRIALS and kind not in BLIND:
            study.sampler = RandomSampler(seed=run)

    changes = {"n_jobs": 1, "timeout": None, "callbacks": [*(given.get("callbacks") or ()), after_trial]}
    threads = max(stage.scope.threads // (stage.machine.cores if jobs < 0 else jobs), 1)
    try:
        with stage.inside(block, site="study", threads=threads):
            original(study, one_trial, **given | changes)
    except BaseException:
        open_ended = True  # what has run is all that is known
        raise
    finally:
        study.sampler = sampler
        if open_ended:
            block.trials = replace(block.trials, count=block.items.total())
