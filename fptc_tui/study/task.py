"""One request, worked through: skip the jobs that are stored, and commit each timing as it ends."""

import os
import time
from collections.abc import Callable

from msgspec.structs import replace

from fptc_store import Evaluation, Timing
from fptc_tui.measure.host import change_notice, this_host
from fptc_tui.measure.limits import busy_warning
from fptc_tui.study.control import opening_progress
from fptc_tui.study.eta import RunEta
from fptc_tui.study.jobs import (
    FitJob,
    calibration_jobs,
    evaluation_jobs,
    open_calibrations,
    open_evaluations,
    save_slopes,
)
from fptc_tui.study.messages import Describe, ProbeDataset
from fptc_tui.study.requests import Calibrate, Evaluate, Request
from fptc_tui.study.run_state import RunProgress, RunState
from fptc_tui.study.worker_link import WorkerLink
from fptc_tui.text import counted, duration, plain

# Told of each change of progress, with the new log line if there is one.
Listener = Callable[[RunProgress, str | None], None]
ALL = slice(None)
_LOG_LINES = 100


class Task:
    def __init__(
        self, run_state: RunState, request: Request, worker: WorkerLink, listener: Listener, share: slice
    ) -> None:
        """`share` picks this task's fits, where several nodes work on one request."""
        self._share = share
        self._retried: set[tuple[str, tuple[int, int, int]]] = set()
        self._run_state, self._store, self._request = run_state, run_state.store, request
        self._worker, self._listener = worker, listener
        self._host = this_host()
        self.progress = opening_progress(request, os.getpid())
        self.progress.fingerprint = self._host.fingerprint

    def run(self) -> None:
        for notice in (change_notice(self._store), busy_warning()):
            if notice:
                self.say(notice)
        if isinstance(self._request, Calibrate):
            self._calibrate(self._request)
        else:
            self._evaluate(self._request)
        self.progress.eta_seconds, self.progress.current, self.progress.finished = 0.0, "", True
        self.say(f"Finished: {self.progress.done:,} of {counted(self.progress.total, 'fit')} stored.")

    def say(self, line: str) -> None:
        line = plain(line)
        self.progress.log = [*self.progress.log[1 - _LOG_LINES :], f"{time.strftime('%H:%M')} {line}"]
        self._listener(self.progress, line)
        self._run_state.publish(self.progress)

    def _show(self, current: str) -> None:
        self.progress.current = plain(current)
        self._run_state.publish(self.progress)
        self._listener(self.progress, None)

    def _calibrate(self, request: Calibrate) -> None:
        runs = open_calibrations(self._store, self._host, request)

        def end_of_round(job: FitJob) -> None:
            save_slopes(self._store, self._host.fingerprint, runs)
            self.say(f"Round {job.round + 1} of {max(run.rounds for run in runs)} is done.")

        self._work(calibration_jobs(runs)[self._share], lambda job: job.round, end_of_round)
        save_slopes(self._store, self._host.fingerprint, runs)

    def _evaluate(self, request: Evaluate) -> None:
        runs: dict[str, Evaluation] = {}
        for source in request.sources:
            self._show(f"reading {source.rpartition('/')[2]}")
            reply = self._worker.ask(Describe(source, request.options))
            if reply.dataset is None:
                self._refuse(source, reply.refusal or f"{source}: reading it failed: {reply.failure}")
                continue
            for note in reply.notes:
                self.say(f"{reply.dataset.name}: {note}")
            for run in open_evaluations(self._store, self._host, request, reply.dataset):
                runs[run.id] = run if run.probe else self._probed(run, request)

        def end_of_run(job: FitJob) -> None:
            self.say(f"{runs[job.run_id].model} on {runs[job.run_id].dataset.name} is done.")

        jobs = [job for run in runs.values() for job in evaluation_jobs(run, request)]
        self._work(jobs, lambda job: job.run_id, end_of_run)

    def _probed(self, run: Evaluation, request: Evaluate) -> Evaluation:
        self._show(f"predicting {run.model} on {run.dataset.name}")
        run = replace(
            run, probe=self._worker.ask(ProbeDataset(run.model, run.dataset, request.options)).guess
        )
        self._store.save_run(self._host, run)
        return run

    def _refuse(self, source: str, reason: str) -> None:
        self.progress.refused.append(source)
        self.say(f"Skipped {reason}")

    def _work(
        self, jobs: list[FitJob], stage: Callable[[FitJob], object], end_of_stage: Callable[[FitJob], None]
    ) -> None:
        progress, eta, waiting = self.progress, RunEta(jobs), []
        progress.run_ids = list(dict.fromkeys(job.run_id for job in jobs))
        stored = {
            (run_id, timing.key): timing
            for run_id in progress.run_ids
            for timing in self._store.timings(self._host.fingerprint, run_id)
        }
        self._retried = {key for key, timing in stored.items() if timing.process_died}
        for job in jobs:
            if (timing := stored.get((job.run_id, job.key))) and not timing.process_died:
                eta.finish(job, timing.seconds)
            else:
                waiting.append(job)
        progress.done, progress.total = len(jobs) - len(waiting), len(jobs)
        if waiting:
            self.say(
                f"{counted(len(waiting), 'fit')} to go, {progress.done:,} already stored, "
                f"about {duration(eta.seconds())}."
            )
        unusable = set()
        for job, following in zip(waiting, [*waiting[1:], None], strict=False):
            if job.run_id in unusable:
                eta.finish(job, None)
                continue
            progress.eta_seconds = eta.seconds()
            self._show(job.label)
            timing = self._measure(job)
            eta.finish(job, timing.seconds if timing else None)
            if timing is None:
                unusable.add(job.run_id)
            elif following is None or stage(following) != stage(job):
                end_of_stage(job)

    def _measure(self, job: FitJob) -> Timing | None:
        reply = self._worker.ask(job.order)
        if reply.refusal:
            self._refuse(job.label, reply.refusal)
            return None
        timing = reply.timing or Timing(job.round, job.features, job.rows, time.time(), failure=reply.failure)
        self._store.add_timing(
            self._host.fingerprint, job.run_id, timing, (job.run_id, job.key) in self._retried
        )
        self.progress.done += 1
        if timing.failure:
            self.say(f"{job.label} failed: {timing.failure}")
        elif timing.hit_max_iter:
            self.say(f"{job.label} stopped at max_iter without converging.")
        return timing
