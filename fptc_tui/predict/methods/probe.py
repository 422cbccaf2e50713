"""The `probe` method: trial fits, and what to answer when they fall short."""

import time

from msgspec.structs import replace

from fptc_store import Store, StoreError, note_pace
from fptc_tui.analysis import priors
from fptc_tui.log import swallowing
from fptc_tui.measure.host import this_host
from fptc_tui.predict.composites.outline import outline
from fptc_tui.predict.composites.structure import estimators_in, innermost, is_search
from fptc_tui.predict.core.machine import Machine
from fptc_tui.predict.core.pricing import price, seconds_of
from fptc_tui.predict.core.spec import FitSpec
from fptc_tui.predict.core.work import Tree, Work
from fptc_tui.predict.families.registry import has_formula
from fptc_tui.predict.methods import in_process
from fptc_tui.predict.probing.pacing import unbounded_warning
from fptc_tui.predict.probing.reference import towards_usual
from fptc_tui.predict.probing.sampler import Sampler
from fptc_tui.predict.worker.client import ProbeOutcome, probe_in_worker
from fptc_tui.predict.worker.process import WORKER
from fptc_tui.warning import CodedWarning

_WORTH_A_WORKER_SECONDS = 5  # of budget, for one that has yet to start
_OUTLINE_SECONDS = 0.004
_SIMPLY_RUN = CodedWarning(
    "measured", "A fit on the rows at hand is too short to predict cheaply, so it was simply run and timed."
)
_CUT_SHORT = CodedWarning(
    "cut-short", "The probe ran out of time, so this answer is rough. Allow a larger budget."
)
_NOT_BEGUN = CodedWarning(
    "cut-short",
    "The probe ran out of time before its process was ready, so this answer is from the shape alone. "
    "Ask again, or allow a larger budget.",
)


def _judged(outcome: ProbeOutcome, prior: Tree, spec: FitSpec, machine: Machine) -> Tree:
    if outcome.work and not (outcome.failure or outcome.cut_short):
        return outcome.work.warned(_SIMPLY_RUN) if outcome.work.evidence == "measured" else outcome.work
    work = (
        outcome.work.widened(priors.CUT_SHORT_SPREAD)
        if outcome.work
        else prior.widened(priors.UNPROBED_SPREAD)
    )
    guess = price(work, machine)
    # No trial is longer than the fit, so one that has not ended puts a floor under it, and no ceiling.
    outlasted = outcome.cut_short and outcome.silence > (guess.high if outcome.work else guess.seconds)
    outlasted |= outcome.unending
    if outcome.cut_short and outcome.silence > guess.seconds:
        work = work.times(outcome.silence / guess.seconds)
    if outcome.failure:
        warning = CodedWarning(
            "fit-failed", f"A trial fit failed ({outcome.failure}), and the real one may too."
        )
    else:
        warning = _CUT_SHORT if outcome.began else _NOT_BEGUN
    if outlasted and outcome.began:
        work = work.warned(unbounded_warning(innermost(spec.model), outcome.silence))
    founded = bool(outcome.work) or all(
        is_search(each) or has_formula(each) for each in estimators_in(spec.model)
    )
    complete = work.complete and founded and not (outcome.failure or outlasted)
    return replace(work, complete=complete).warned(warning)


def _at_usual_speed(work: Tree, store: Store) -> Tree:
    if not (isinstance(work, Work) and work.reference) or work.evidence == "measured" or work.load > 1:
        return work
    with swallowing("noting this machine's pace", StoreError):
        return work.times(towards_usual(work.reference, note_pace(store.path, this_host(), work.reference)))
    return work


def by_probe(
    spec: FitSpec,
    machine: Machine,
    store: Store,
    deadline: float,
    most_labels: int | None,
    effort: float | None,
) -> Tree:
    """Find Work by trial fits. `deadline` is on `time.monotonic`."""
    prior, sampler = outline(spec, machine, time.monotonic() + _OUTLINE_SECONDS), Sampler(spec, most_labels)
    hurried = deadline - time.monotonic() < _WORTH_A_WORKER_SECONDS
    if hurried and not WORKER.is_warm() and in_process.suits(spec):
        outcome = in_process.probe_in_process(sampler, machine, deadline, effort)
        WORKER.start()  # only now, as its imports would have slowed the trials
    else:
        outcome = probe_in_worker(sampler, machine, deadline, seconds_of(prior, machine), effort)
    return _at_usual_speed(_judged(outcome, prior, spec, machine), store)
