"""Running and recent jobs, for the command line and the app."""

import os
import time
from typing import Any

from msgspec.structs import asdict, replace

from fptc_store import Store
from fptc_store.jobs import Job
from fptc_tui.errors import InputError
from fptc_tui.report.job_logs import is_gone, log_tail
from fptc_tui.report.table import Amount, Table, columns
from fptc_tui.slurm.following import Look, cluster_jobs
from fptc_tui.study.spread import Spread
from fptc_tui.text import clock, counted, duration, moment, plain, size, time_left

NO_JOBS = "No jobs yet. Start one with `fptc-tui watch train.py`, or wrap a fit in `fptc_tui.track`."
LIVE = "queued", "running"
MOST_ENDED = 20
_INTERNAL = "subject", "cluster", "log_part", "invocation", "facts"
_SILENT_SECONDS = 30
_MARKS = {"done": "✓", "running": "▶", "waiting": "·"}
_LOST = "Its process died without a word: a signal, a lack of memory or a reboot."


def as_of(job: Job, now: float) -> Job:
    """Move a job's figures on to now."""
    # A job tells of itself only now and then, and not at all while native code holds Python's lock.
    if job.state == "lost" or job.stopped:
        return replace(job, remaining=None, low=None, high=None, overdue=False)
    if job.state != "running":
        return job
    age = max(now - job.updated, 0)
    job = replace(job, elapsed=job.elapsed + age)
    if job.remaining is None or job.low is None or job.high is None:
        return job
    if age > job.high + 2:
        return replace(job, remaining=None, low=None, high=None, overdue=True)
    return replace(
        job, remaining=max(job.remaining - age, 0), low=max(job.low - age, 0), high=max(job.high - age, 0)
    )


def _study_job(spread: Spread, look: Look) -> Job:
    told, started, entries = spread.progress(), spread.terms.started, look(spread.terms.started + 1)
    state, tasks = spread.state(entries or {}), spread.tasks_in(entries or {})
    now = time.time() if tasks else max(started, *(each.updated for each in spread.told()))
    job = Job(spread.home.name[-12:], spread.title, spread.terms.placement.partition, 0, started, now)
    job = replace(job, elapsed=now - started, current=told.summary(), slurm_id=tasks[0].id if tasks else None)
    if state == "paused":
        return replace(job, state="lost", cause="It has stopped. `fptc-tui resume` carries on with it.")
    if state == "queued":
        return replace(job, state=state, elapsed=0.0, cause=f"It waits: {tasks[0].why_it_waits()}.")
    left = told.eta_seconds if state == "running" else None
    return replace(job, state=state, remaining=left, low=left and left / 2, high=left and 2 * left)


def current_jobs(store: Store, most_ended: int = MOST_ENDED, look: Look | None = None) -> list[Job]:
    """List the jobs that run or wait, and then the latest that have ended."""
    look = look or Look()
    studies = (_study_job(spread, look) for spread in Spread.unfinished(store))
    jobs = [*store.registry.jobs(most_ended), *cluster_jobs(store, most_ended, look), *studies]
    live = sorted(
        (job for job in jobs if job.state in LIVE), key=lambda job: (job.state == "queued", -job.started)
    )
    ended = sorted((job for job in jobs if job.state not in LIVE), key=lambda job: -job.updated)
    return [as_of(job, time.time()) for job in (*live, *ended[:most_ended])]


def _finish(job: Job) -> float | None:
    if job.state != "running":
        return None if job.state in ("lost", "queued") else job.updated
    return None if job.remaining is None else time.time() + job.remaining


def _when(timestamp: float | None) -> str:
    """Write a time to the second within a day, and by its date beyond."""
    if timestamp is None:
        return ""
    today = time.localtime(timestamp)[:3] == time.localtime()[:3]
    return time.strftime("%H:%M:%S", time.localtime(timestamp)) if today else moment(timestamp)


def is_late(job: Job) -> bool:
    return job.deadline is not None and job.elapsed + (job.remaining or 0) > job.deadline


def _state(job: Job) -> str:
    return "stopped" if job.stopped else job.state


def document(job: Job) -> dict[str, Any]:
    log = job.log and job.log.decode(errors="backslashreplace")
    steps = [asdict(step) for step in job.steps]
    more = {"log": log, "log_tail": log_tail(job), "steps": steps, "finish": _finish(job)}
    told = {key: value for key, value in asdict(job).items() if key not in _INTERNAL}
    return told | more | {"allocation": job.allocation and asdict(job.allocation), "late": is_late(job)}


def matching(jobs: list[Job], text: str) -> list[Job]:
    """Keep the jobs whose id, state or name has each word of the text, in any letter case."""
    words = text.casefold().split()
    described = (
        (job, f"{job.id} {_state(job)} {'late' * is_late(job)} {job.name}".casefold()) for job in jobs
    )
    return [job for job, about in described if all(word in about for word in words)]


def named(jobs: list[Job], which: str) -> list[Job]:
    """Find the jobs with this name, this number of Slurm's, or this start of an id."""
    found = [job for job in jobs if plain(which) in (job.name, job.slurm_id)]
    if not (found := found or [job for job in jobs if which and job.id.startswith(which)]):
        raise InputError(f"No recent job has the id or the name {which!r}. `fptc-tui jobs` lists them.")
    return found


def ending_text(job: Job) -> str:
    return " ".join([*standing(job), *filter(None, [job.cause])])


def jobs_table(jobs: list[Job]) -> Table:
    table = Table("Jobs", columns("id", "state", "gone:s", "left:s", "finish", "memory:s", "name"))
    for job in jobs:
        running = job.state == "running"
        left = "overdue" if job.overdue else "unknown" if job.remaining is None else clock(job.remaining)
        held = job.memory_bytes if running else job.peak_bytes
        state = _state(job) + (", late" if is_late(job) else "")
        figures = (
            Amount(clock(job.elapsed), job.elapsed),
            Amount(left if job.state in LIVE else "", job.remaining or 0),
            Amount(_when(_finish(job)), _finish(job) or 0),
            Amount(size(held) if job.pid and held else "", held),
        )
        table.add(job.id[:6], state, *figures, job.name, source=job)
    return table


def standing(job: Job) -> list[str]:
    if job.state == "queued":
        return [
            f"{job.name}: queued" + (f", to take about {clock(job.remaining)}." if job.remaining else ".")
        ]
    if job.state != "running":
        status = f", with exit status {job.exit_status}" if job.exit_status else ""
        lost = (
            [f"{_LOST} It was last seen at {_when(job.updated)}."]
            if job.state == "lost" and not job.cause
            else []
        )
        return [f"{job.name}: {_state(job)} after {duration(job.elapsed)}{status}.", *lost]
    finish = f", to finish at {_when(_finish(job))}" if job.remaining is not None else ""
    silence = time.time() - job.updated if job.current != "rehearsing" else 0
    return [
        f"{job.name}: {time_left(job.remaining, job.low, job.high, job.overdue)}{finish}.",
        *([f"Now: {job.current}"] if job.current else []),
        *(
            [f"It has said nothing for {clock(silence)}, and may be suspended."]
            if silence > _SILENT_SECONDS
            else []
        ),
    ]


def memory_limit_text(memory_bytes: int) -> str:
    return size(memory_bytes) if memory_bytes else "a node's memory"


def _slurm_lines(job: Job) -> list[str]:
    lines = [job.cause] if job.cause else []
    if not (asked := job.allocation):
        return lines + ([f"Slurm's job {job.slurm_id}, on {job.host}."] if job.slurm_id else [])
    node = f" ({job.host})" if job.host != asked.partition else ""
    lines.append(
        f"Slurm's job {job.slurm_id} on {asked.partition}{node} asked for {duration(asked.seconds)}, "
        f"{memory_limit_text(asked.memory_bytes)} and {counted(asked.cores, 'core')}."
    )
    if job.pid and job.state not in LIVE:
        memory = f", {job.peak_bytes / asked.memory_bytes:.0%} of the memory" if asked.memory_bytes else ""
        lines.append(
            f"It used {job.elapsed / asked.seconds:.0%} of the time{memory} and "
            f"{min(job.cpu_seconds / max(job.elapsed, 1) / asked.cores, 1):.0%} of the cores."
        )
    return lines


def detail_lines(job: Job, log_lines: int | None = None) -> list[str]:
    now = f"{size(job.memory_bytes)}, " if job.state == "running" and job.memory_bytes else ""
    memory = f" Memory {now}at most {size(job.peak_bytes)}." if job.peak_bytes else ""
    deadline = f" Deadline {duration(job.deadline)}." if job.deadline else ""
    steps = [
        f"{('~' if step.state == 'waiting' else '') + duration(step.seconds):>9} {'  ' * step.depth}"
        f"{_MARKS[step.state]} {step.name}"
        for step in job.steps
    ]
    log = []
    if job.log and job.state != "queued":
        gone = ", which has since been removed or written anew" if job.pid and is_gone(job) else ""
        tail = log_tail(job)[-log_lines:] if log_lines else log_tail(job)
        log = [f"Log: {os.fsdecode(job.log)}{gone}", *(f"  {line}" for line in tail)]
    facts = f"Started {_when(job.started)}, pid {job.pid}.{memory}{deadline}"
    return [*standing(job), *_slurm_lines(job), *([facts] if job.pid else []), *steps, *log]
