"""What really came of this host's answers, and the correction that follows from that."""

from collections import Counter
from dataclasses import dataclass

from fptc_store import Store, StoreError
from fptc_store.answers import KeptAnswer
from fptc_tui.analysis.correction import Correction, Interval, learned
from fptc_tui.log import swallowing
from fptc_tui.measure.host import this_host

_MOST_OUTCOMES = 100
_MOST_JOBS = 1000
_OF_ONE_SUBJECT = 3  # or one nightly script's own bias would pass for the host's
_SHORTEST_SECONDS = 1.0
_WORTH_READING_SECONDS = 2  # of budget
_BY_TRIALS = "probe", "rehearsal"
_latest: dict[object, Correction | None] = {}  # by store, for a question that has no time to read it


@dataclass(frozen=True)
class Outcome:
    at: float
    subject: str
    said: Interval
    uncorrected: Interval
    real: float

    @property
    def held(self) -> bool:
        return self.said.low <= self.real <= self.said.high


def _first_runs(store: Store, answers: list[KeptAnswer]) -> dict[str, tuple[float, float]]:
    """Find for each answer the moment and the seconds of the first later fit or script that it was about."""
    has_scripts, found = any(answer.script for answer in answers), {}
    jobs = [*store.registry.jobs(_MOST_JOBS), *store.slurm_registry.jobs(_MOST_JOBS)] if has_scripts else []
    for answer in answers:
        told = answer.document
        if answer.script:
            on_a_node = bool(told["partition"])
            runs = [
                (job.started, job.elapsed)
                for job in jobs
                if (job.subject, job.state, bool(job.slurm_id)) == (answer.subject, "done", on_a_node)
                and (not job.allocation or job.allocation.partition == told["partition"])
            ]
        else:
            fits = store.journal.read(answer.fingerprint, answer.subject) if answer.subject else []
            alike = (fit for fit in fits if (fit.rows, fit.features) == (told["rows"], told["features"]))
            runs = [(fit.at, fit.seconds) for fit in alike if not fit.several]
        if answer.subject and (later := [run for run in runs if run[0] >= answer.at]):
            found[answer.id] = min(later)
    return found


def real_seconds(store: Store, answers: list[KeptAnswer]) -> dict[str, float]:
    """Return the seconds of the real run, by the id of each answer that has had one."""
    return {answer: seconds for answer, (_, seconds) in _first_runs(store, answers).items()}


def outcomes(store: Store, fingerprint: str) -> list[Outcome]:
    """List a host's latest probes and rehearsals that were then run, newest first. A run counts once."""
    found: dict[tuple[str, float], Outcome] = {}
    answers = store.answers.of_host(fingerprint)
    runs = _first_runs(store, answers)
    for answer in reversed(answers):  # so that a run keeps the last answer before it
        told = answer.document
        if answer.subject and answer.id in runs and told["complete"] and told["method"] in _BY_TRIALS:
            (at, real), said = runs[answer.id], Interval(told["low"], told["seconds"], told["high"])
            before = Interval(*answer.uncorrected or said)
            found[answer.subject, at] = Outcome(at, answer.subject, said, before, real)
    for fit in store.journal.latest(fingerprint, _MOST_OUTCOMES):
        if (guess := fit.guess) and guess.method in _BY_TRIALS:
            said = Interval(guess.low, guess.seconds, guess.high)
            before = Interval(*guess.uncorrected or said)
            found[fit.job, fit.at] = Outcome(fit.at, fit.job, said, before, fit.seconds)
    latest = sorted(
        (each for each in found.values() if each.real >= _SHORTEST_SECONDS), key=lambda each: -each.at
    )
    return latest[:_MOST_OUTCOMES]


def correction_from(found: list[Outcome]) -> Correction | None:
    seen: Counter[str] = Counter()
    pairs = []
    for each in found:
        seen[each.subject] += 1
        pairs += [(each.uncorrected, each.real)] if seen[each.subject] <= _OF_ONE_SUBJECT else []
    return learned(pairs)


def host_correction(store: Store, budget: float | None = None) -> Correction | None:
    """Return this host's correction. With a small budget, that is the one that this process last read."""
    if budget is None or budget >= _WORTH_READING_SECONDS:
        with swallowing("learning from this host's outcomes", StoreError, OSError, LookupError, ValueError):
            is_there = store.path.is_dir()
            _latest[store.path] = (
                correction_from(outcomes(store, this_host().fingerprint)) if is_there else None
            )
    return _latest.get(store.path)
