"""What a user wants to know first: what runs, what is late or has gone wrong, and the latest answers."""

from dataclasses import dataclass

from fptc_store import Store
from fptc_store.answers import KeptAnswer
from fptc_store.jobs import Job
from fptc_tui.predict.outcomes import real_seconds
from fptc_tui.report.job_runs import run_history
from fptc_tui.report.jobs import LIVE, current_jobs, is_late
from fptc_tui.report.predictions import kept_answers
from fptc_tui.slurm.following import Look
from fptc_tui.text import duration

_MOST_ANSWERS = 12
_ENDED_SHOWN = 3
_RUNS_READ = 7


def _lateness(job: Job) -> str:
    assert job.deadline
    verb = "has missed" if job.elapsed > job.deadline else "is likely to miss"
    return f"{job.name!r} is running, and {verb} its deadline of {duration(job.deadline)}."


@dataclass(frozen=True)
class Records:
    """The latest answers with their real times, and the warnings about past runs."""

    version: object
    answers: list[KeptAnswer]
    real: dict[str, float]
    warnings: list[str]

    @classmethod
    def of(cls, store: Store, look: Look, version: object) -> "Records":
        answers, runs = kept_answers(store, _MOST_ANSWERS), run_history(store, most=_RUNS_READ, look=look)
        return cls(version, answers, real_seconds(store, answers), runs.warnings())


@dataclass(frozen=True)
class Overview:
    jobs: list[Job]  # those that run or wait, and the last few that have ended
    records: Records

    @classmethod
    def of(cls, store: Store, look: Look, earlier: "Overview | None" = None) -> "Overview":
        """Read the jobs. The records, which may be thousands of files, are read only if they have changed."""
        jobs = current_jobs(store, _ENDED_SHOWN, look)
        kept = store.answers.revision(), store.trends.revision(), store.journal.revision()
        version = kept, [(job.id, job.state) for job in jobs]
        if earlier and earlier.records.version == version:
            return cls(jobs, earlier.records)
        return cls(jobs, Records.of(store, look, version))

    @property
    def alerts(self) -> list[str]:
        late = [_lateness(job) for job in self.jobs if job.state == "running" and is_late(job)]
        return late + self.records.warnings

    @property
    def live(self) -> list[Job]:
        return [job for job in self.jobs if job.state in LIVE]

    @property
    def has_news(self) -> bool:
        return bool(self.jobs or self.alerts or self.records.answers)
