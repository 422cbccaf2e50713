"""From the trials of a study that ran to all of them, under its sampler, its pruner and its time limit."""

import math
import statistics

from msgspec.structs import replace

from fptc_tui.analysis import priors
from fptc_tui.analysis.tuning import chosen_share, later_weights, pruned, trial_weights
from fptc_tui.predict.core.machine import Machine
from fptc_tui.predict.core.pricing import price, seconds_of
from fptc_tui.predict.core.sharing import claimed
from fptc_tui.predict.core.work import Part, Steps, Tasks, Tree, Work
from fptc_tui.predict.rehearsal.trace import StudyTrials
from fptc_tui.warning import DOUBTS, CodedWarning, code_of

_CHOSEN = CodedWarning(
    "chosen-by-score",
    "The code picks by scores, which stand-ins cannot give, so the interval covers its other picks.",
)


def _repeated(run: Tasks, each: list[float], trials: StudyTrials, workers: int) -> Tasks:
    """Repeat the trials that ran to stand for them all."""
    mean, planned = statistics.fmean(each), trials.planned
    count = planned if planned < math.inf else max(workers * (trials.seconds / mean + 0.5), 1)
    # Trials that real scores have steered and pruned are already like the later ones.
    is_settled = len(each) > 2 * priors.RANDOM_TRIALS and trials.has_real_scores
    left, least, pruning = 1.0, 1.0, 0.0
    if len(trials.verdicts) == len(each):
        found = pruned(each, trials.verdicts, trials.unpruned, count)
        if trials.finished < math.inf:  # it goes on until enough trials have survived
            count = min(trials.count, count + max(count - trials.unpruned, 0) * (1 / found.surviving - 1))
            found = pruned(each, trials.verdicts, trials.unpruned, count)
        if not is_settled:
            left, least = found.likely / mean, found.least / found.likely
        pruning = min(priors.PRUNING_SPREAD, abs(math.log(found.whole / found.likely))) / (1 + is_settled)
    # Where some were really pruned, the dear trials are the whole ones, and not those of larger models.
    by_size = trials.adaptive and not any(verdict.was_ended for verdict in trials.verdicts)
    chosen = chosen_share(count) if by_size and not is_settled else 0
    shares = later_weights(len(each), count) if is_settled else trial_weights(each, chosen)
    drawn = priors.Z90 * statistics.pstdev(each) / mean * math.sqrt(max(1 / len(each) - 1 / count, 0))
    spread = math.hypot(drawn, chosen * math.log(max(each) / mean), pruning)
    parts = tuple(
        replace(part, work=part.work.times(left), repeats=count * share)
        for part, share in zip(run.parts, shares, strict=True)
    )
    tasks = replace(run, parts=parts, spread=spread, least=min(least * math.exp(pruning), 1))
    return tasks.warned(_CHOSEN) if spread and (trials.adaptive or pruning) else tasks


def _in_time(tasks: Tasks, trials: StudyTrials, machine: Machine, workers: int) -> Tree:
    """Cut a study off at its time limit. The interval still reaches down to where its trials may end."""
    uncut, has_count = price(tasks, machine), trials.planned < math.inf
    each = [price(part.work, machine) for part in tasks.parts]
    most = trials.seconds + max(trial.high for trial in each)  # the last trial runs to its end
    if uncut.seconds < trials.seconds and has_count:
        if uncut.high < most:
            return tasks
        return Steps(
            (Part("", replace(tasks, least=1.0)),), least=uncut.low / uncut.seconds, most_seconds=most
        )
    mean, peak = statistics.fmean(trial.seconds for trial in each), max(uncut.peak_bytes / workers, 1)
    part = replace(
        tasks.parts[0],
        work=Work(mean, growth=0, peak_bytes=peak, evidence="measured"),
        repeats=workers * (trials.seconds / mean + 0.5),
    )
    cut = replace(tasks, parts=(part,), spread=0.0, least=1.0, held_bytes=0.0)
    least = min(uncut.low / seconds_of(cut, machine), 1) if has_count else 1
    # Only the limit is sure, so why it may end sooner is still said.
    doubts = tuple(each for each in uncut.warnings if least < 1 and code_of(each) in DOUBTS)
    return Steps((Part("", replace(cut, warnings=doubts)),), least=least)


def whole_study(run: Tasks, trials: StudyTrials, machine: Machine, is_whole: bool) -> Tree:
    """Price a study from the trials that ran. `is_whole` says that nothing in them was stood in for."""
    each, workers = (
        [seconds_of(part.work, machine) for part in run.parts],
        claimed(run.workers, machine.cores),
    )
    tasks = run if is_whole and trials.count == len(each) else _repeated(run, each, trials, workers)
    return _in_time(tasks, trials, machine, workers) if trials.seconds < math.inf else tasks
