"""A tuning study: its first trials run, and the rest are counted."""

import math
import time
from dataclasses import replace
from typing import Any

from fptc_tui.analysis import priors
from fptc_tui.analysis.tuning import Verdicts, growing_total
from fptc_tui.instrument.events import PruningQuery, StudyCall
from fptc_tui.instrument.hiding import hidden
from fptc_tui.log import swallowing
from fptc_tui.predict.core.work import Work
from fptc_tui.predict.rehearsal.context import TraceContext
from fptc_tui.predict.rehearsal.trace import Block, StudyTrials, Timed, Workers
from fptc_tui.warning import CodedWarning

_FEWEST_RUN = 4
_MOST_RUN = 25
_SUGGESTING_SECONDS = 0.5  # for timing the sampler on larger studies
_DEAR_SECONDS = 0.3  # of rehearsing one trial
_BY_OWN_RULE = CodedWarning(
    "chosen-by-score",
    "The study's own code may end it or its trials by their scores, so the interval is wide.",
)


def never_prune(call: PruningQuery) -> bool:
    """Note the pruner's verdict, but have the trial run whole where its score is not the real one."""
    # Not `here`, since a booster's callback asks from inside its fit.
    if not (context := TraceContext.running):
        return call.run()
    is_ended = call.run()
    if call.has_pruner and (trial := next(filter(None, (s.verdicts for s in context.scopes[::-1])), None)):
        trial.asked += 1
        trial.first = trial.first or (trial.asked if is_ended else None)
        trial.was_ended = is_ended and context.is_simply_run
    return context.is_simply_run and is_ended


def _later_suggestions(context: TraceContext, call: StudyCall, left: float, is_counted: bool) -> float:
    """Price a sampler's work on the trials to come, which grows with those that it has seen.

    `is_counted` says that the trials which ran already hold its cost of today.
    """
    allowed, start = _SUGGESTING_SECONDS * max(context.effort_factor, 1), time.monotonic()
    points = [(0, call.suggestion_seconds(0))] if is_counted else []
    more = min(4 * priors.RANDOM_TRIALS, math.ceil(left))
    while True:
        points.append((more, call.suggestion_seconds(more)))
        if more >= left or (len(points) > 1 and time.monotonic() - start > allowed / 4):
            break
        more = min(4 * more, math.ceil(left))
    total = growing_total(points, left)
    return max(total - left * points[0][1] * is_counted, 0)


def run(context: TraceContext, call: StudyCall) -> None:
    count, seconds = (math.inf if limit is None else limit for limit in (call.trials, call.time_limit))
    finished = math.inf if call.counts_pruned else call.most_trials or math.inf
    asked, count = count, min(count, call.most_trials or math.inf)
    # Such a study ends when it has tried everything, or when its own code stops it.
    open_ended = call.sampling == "exhaustive" or count == seconds == math.inf
    block = Block(call.name, context.place(), "study", workers=Workers(call.workers, False, True))
    block.trials = StudyTrials(count, seconds, adaptive=call.sampling == "adaptive")
    verdicts, is_steered = list[Verdicts](), True
    context.ran_in_turn |= call.workers != 1
    start, clock = time.monotonic(), context.traced_seconds

    @hidden
    def one_trial(trial: Any) -> Any:
        verdicts.append(Verdicts())
        with context.inside(Block("trial", block.place, "trial"), rival=True, verdicts=verdicts[-1]):
            try:
                return call.objective(trial)
            except Exception as error:
                if call.is_pruning(error) and not (context.is_whole or verdicts[-1].was_ended):
                    block.spread, block.warnings = priors.OWN_RULE_SPREAD, (_BY_OWN_RULE,)
                raise

    def after_trial() -> None:
        nonlocal is_steered
        done = block.runs
        spent, traced = time.monotonic() - start, context.traced_seconds - clock
        if traced >= seconds * (call.workers or context.machine.cores) and context.is_whole:
            call.stop()
            return
        # Early trials say little of later ones, so a study that may be short gets half of the allowance.
        ahead = min(traced / done * (count - done), seconds - traced)
        if (done >= count and finished == math.inf) or context.may_run(min(ahead, context.whole_seconds / 2)):
            return
        fewest = _FEWEST_RUN if spent > _DEAR_SECONDS * done else priors.RANDOM_TRIALS
        if not open_ended and (
            done >= _MOST_RUN * max(context.effort_factor, 1)
            or (done >= fewest and not context.can_afford_more())
        ):
            assert block.trials
            block.trials = replace(block.trials, has_real_scores=context.is_simply_run)
            context.abridge()
            call.stop()
        # Stand-ins' scores would lead it into one corner of the space.
        elif done >= priors.RANDOM_TRIALS and call.sampling == "adaptive" and not context.is_whole:
            call.sample_randomly(seed=done)
            is_steered = False

    threads = max(context.scope.threads // (call.workers or context.machine.cores), 1)
    try:
        with context.inside(block, site="study", threads=threads):
            call.run_serially(one_trial, after_trial)
    except BaseException:
        open_ended = True  # what has run is all that is known
        raise
    finally:
        if context.is_simply_run:
            block.trials = StudyTrials(block.runs, math.inf, adaptive=False)
        elif open_ended:
            block.trials = replace(block.trials, count=block.runs)
        if any(each.asked for each in verdicts) and not context.is_simply_run:
            judged = {"verdicts": tuple(verdicts), "unpruned": call.unpruned_trials, "finished": finished}
            block.trials = replace(block.trials, **judged)  # type: ignore[arg-type]
            block.trials = replace(block.trials, count=asked) if finished < math.inf else block.trials
        if call.has_callbacks and not context.is_simply_run:
            block.spread, block.warnings = priors.OWN_RULE_SPREAD, (_BY_OWN_RULE,)
    if call.sampling == "adaptive" and priors.RANDOM_TRIALS < (left := count - block.runs) < math.inf:
        with context.untimed(), swallowing("timing a study's sampler"):
            is_counted = is_steered and block.runs > 2 * priors.RANDOM_TRIALS
            if not context.is_whole and (later := _later_suggestions(context, call, left, is_counted)):
                work = Work(later / count, 0, evidence="ladder")
                for trial in (each for each in block.items if isinstance(each, Block)):
                    trial.items[Timed("the sampler's suggestions", block.place, work, "code")] = 1
