"""Puts a loop that has ended on the trace, and says what its sample leaves in doubt."""

import math
from dataclasses import replace
from types import FrameType

from fptc_tui.analysis import priors
from fptc_tui.instrument.variables import variables_of
from fptc_tui.log import swallowing
from fptc_tui.predict.rehearsal.sampling.allowance import SHORTEST_SAMPLED
from fptc_tui.predict.rehearsal.sampling.loop_run import LoopRun
from fptc_tui.predict.rehearsal.sampling.sources import SHORT_LIST
from fptc_tui.predict.rehearsal.sampling.tally import Tally, summed
from fptc_tui.predict.rehearsal.trace import Block, timed_seconds
from fptc_tui.tree import line_name
from fptc_tui.warning import CodedWarning

_SHOWN_SECONDS = 0.05  # of a loop of training steps that ran whole
_SHOWN_BRANCH_SHARE = 0.002
_REPEATED = CodedWarning(
    "sampled-results",
    "The loop at {} ran a sample of its turns, so later code was handed some results repeated or left out.",
)
_PICKED = CodedWarning(
    "chosen-by-score",
    "Later training may be picked by the scores of the loop at {}, which sampled training cannot give.",
)
_UNTIMED = CodedWarning(
    "cut-short", "The branch at {} could not be run apart from its turns, so its time is missing."
)
_UNBOUNDED = CodedWarning(
    "unbounded", "The loop at {} has no limit, and ends by results that sampled training cannot give."
)


def _patience(run: LoopRun, frame: FrameType) -> float:
    with swallowing("reading a loop's patience"):
        return float(eval(run.facts.patience or "0", frame.f_globals, dict(variables_of(frame))))
    return 0


def _whole(run: LoopRun, tally: Tally, is_shown: bool) -> Block:
    """Add up all its turns."""
    context, turns = run.context, run.ran + run.skipped
    fetches = max(turns - 1, 0) / (run.fetched - 1) if run.fetched > 1 and run.skipped else 1
    fetching = summed([(run.fetching, max(fetches, 1))])
    if is_shown:
        fetching.own, fetching.waiting = 0.0, fetching.own + fetching.waiting
    whole = summed([*run.timer.sample.weights(), (run.once, 1), (fetching, 1)])
    for branch in filter(lambda each: each.hits, run.branches.values()):
        block = summed(branch.weights())
        if not branch.runs:
            context.complete = False
            context.warn(_UNTIMED.format(line_name(branch.facts.place)))
        elif is_shown and (block.items or block.own > _SHOWN_BRANCH_SHARE * timed_seconds(whole)):
            one = replace(tally, place=branch.facts.place, workers=None).each(
                block, branch.hits, branch.facts.name
            )
            whole.items[replace(one, kind="code")] += branch.hits
        else:
            summed([(block, 1)], whole)
    return whole


def _note_results(run: LoopRun, outer: LoopRun | None, is_alike: bool) -> None:
    """Tell of results that later code gets, unless they only go to the loop around this one."""
    results, context = run.results, run.context
    has_data = run.has_data_inside or bool(run.skipped and results.has_data)
    if outer:
        outer.has_data_inside |= has_data and not (run.trains or outer.trains)
        return
    warning = _REPEATED.format(line_name(run.facts.place))
    if has_data or (run.skipped and run.facts.writes_files and not is_alike):
        context.warn(warning)
    # Scores of models that have hardly trained may pick what is trained next.
    picks = run.is_rough and run.trains and results.has_figures and not is_alike and run.facts.name != "fold"
    if has_data or picks or (run.skipped and not (run.trains or run.infers)):
        paces = [each.pace for each in run.timer.sample.spells if each.turns]
        spread = math.log(max(paces) / min(paces)) / 2 if picks else 0
        context.doubt_if_training_follows = (
            _PICKED.format(line_name(run.facts.place)) if picks else warning,
            max(spread, priors.SAMPLED_RESULTS_SPREAD),
        )


def close(run: LoopRun, outer: LoopRun | None, frame: FrameType) -> None:
    context, facts, source = run.context, run.facts, run.source
    run.count_turn()
    run.timer.end()
    context.redirect(None)
    is_alike = source is not None and source.has_alike_turns(facts.name)
    run.timer.sample.close(is_alike)
    turns, elapsed = run.ran + run.skipped, context.traced_seconds - run.clock_at_start
    has_steps = run.takes_steps and (elapsed > _SHOWN_SECONDS or (outer is not None and turns > SHORT_LIST))
    # One that ran whole because the code is short still has its place in the tree, which `watch` goes by.
    works = run.trains or run.infers or facts.updates_state
    is_long = run.holds_a_long_loop or (works and turns > SHORT_LIST and elapsed > SHORTEST_SAMPLED)
    if outer:
        outer.holds_a_long_loop |= is_long
    is_validation = run.infers and not run.trains and facts.name == "batch"
    is_shown = (
        bool(turns)
        and not run.is_handed_over
        and (
            run.is_rough
            or has_steps
            or is_long
            or (is_validation and outer is not None)
            or (run.ended_by_time and run.trains)
        )
    )
    batches = source.batches if source else None
    tally = Tally(context, facts.place, run.timer.meter.threads, batches.workers if batches else None)
    whole = _whole(run, tally, is_shown)
    if run.skipped:
        run.results.pad(run.ran, run.skipped)
        context.sampled_loops.append(facts.place)
    if batches and batches.workers:
        context.children.look()  # before a loader's workers end
    if source:
        source.release()
    _note_results(run, outer, is_alike)
    if is_shown:
        block = replace(tally.each(whole, turns, facts.name), spread=run.timer.sample.spread())
        if run.may_end_early and run.is_rough and run.has_limit:
            block = tally.ending_early(block, (_patience(run, frame) + 1) / turns)
        elif facts.waits_for_a_score and run.is_rough:
            context.complete = False
            context.warn(_UNBOUNDED.format(line_name(facts.place)))
        block.is_fixed = run.takes_set_steps
        block.set_seconds = elapsed / turns if run.ended_by_time else None
        whole = Block()
        whole.items[block] = turns
        if is_validation:
            validation = replace(whole, name="validation" if outer else "prediction", place=facts.place)
            whole = Block()
            whole.items[validation] = 1
    if run.outer_target is not None:
        summed([(whole, 1)], run.outer_target)
    context.redirect(run.outer_target)
