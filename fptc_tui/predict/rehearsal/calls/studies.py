"""A tuning study: its first trials run, and the rest are counted."""

import math
import time
from dataclasses import replace
from typing import Any

from fptc_tui.analysis import priors
from fptc_tui.instrument.events import PruningQuery, StudyCall
from fptc_tui.instrument.hiding import hidden
from fptc_tui.predict.rehearsal.context import TraceContext
from fptc_tui.predict.rehearsal.trace import Block, StudyTrials, Workers
from fptc_tui.warning import CodedWarning

_FEWEST_RUN = 4
_MOST_RUN = 25
_DEAR_SECONDS = 0.3  # of rehearsing one trial
_BY_OWN_RULE = CodedWarning(
    "chosen-by-score",
    "The study's own code may end it or its trials by their scores, so the interval is wide.",
)


def never_prune(call: PruningQuery) -> bool:
    """Have each trial run whole where its score is not the real one. The interval covers the pruning."""
    # Not `here`, since a booster's callback asks from inside its fit.
    if not (context := TraceContext.running):
        return call.run()
    for block in (scope.block for scope in context.scopes if call.has_pruner):
        if block.trials:
            block.trials = replace(block.trials, pruned=True)
    return context.is_simply_run and call.run()


def run(context: TraceContext, call: StudyCall) -> None:
    count, seconds = (math.inf if limit is None else limit for limit in (call.trials, call.time_limit))
    # Such a study ends when it has tried everything, or when its own code stops it.
    open_ended = call.sampling == "exhaustive" or count == seconds == math.inf
    block = Block(call.name, context.place(), "study", workers=Workers(call.workers, False, True))
    block.trials = StudyTrials(count, seconds, adaptive=call.sampling == "adaptive", pruned=False)
    context.ran_in_turn |= call.workers != 1
    start, clock = time.monotonic(), context.traced_seconds

    @hidden
    def one_trial(trial: Any) -> Any:
        with context.inside(Block("trial", block.place, "trial"), rival=True):
            try:
                return call.objective(trial)
            except Exception as error:
                if call.is_pruning(error) and not context.is_whole:
                    block.spread, block.warnings = priors.OWN_RULE_SPREAD, (_BY_OWN_RULE,)
                raise

    def after_trial() -> None:
        done = block.runs
        spent, traced = time.monotonic() - start, context.traced_seconds - clock
        if traced >= seconds * (call.workers or context.machine.cores) and context.is_whole:
            call.stop()
            return
        # Early trials say little of later ones, so a study that may be short gets half of the allowance.
        ahead = min(traced / done * (count - done), seconds - traced)
        if done >= count or context.may_run(min(ahead, context.whole_seconds / 2)):
            return
        fewest = _FEWEST_RUN if spent > _DEAR_SECONDS * done else priors.RANDOM_TRIALS
        if not open_ended and (done >= _MOST_RUN or (done >= fewest and not context.can_afford_more())):
            assert block.trials
            block.trials = replace(block.trials, has_real_scores=context.is_simply_run)
            context.abridge()
            call.stop()
        # Stand-ins' scores would lead it into one corner of the space.
        elif done >= priors.RANDOM_TRIALS and call.sampling == "adaptive" and not context.is_whole:
            call.sample_randomly(seed=done)

    threads = max(context.scope.threads // (call.workers or context.machine.cores), 1)
    try:
        with context.inside(block, site="study", threads=threads):
            call.run_serially(one_trial, after_trial)
    except BaseException:
        open_ended = True  # what has run is all that is known
        raise
    finally:
        if context.is_simply_run:
            block.trials = StudyTrials(block.runs, math.inf, adaptive=False, pruned=False)
        elif open_ended:
            block.trials = replace(block.trials, count=block.runs)
        if call.has_callbacks and not context.is_simply_run:
            block.spread, block.warnings = priors.OWN_RULE_SPREAD, (_BY_OWN_RULE,)
