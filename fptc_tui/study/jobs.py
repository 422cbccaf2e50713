"""A request as stored runs and their seeded, ordered jobs."""

import random
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeVar

from msgspec.structs import replace

from fptc_store import Calibration, Dataset, Evaluation, Host, Store, digest
from fptc_tui.analysis.rough_cost import rough_seconds
from fptc_tui.analysis.slopes import slope_groups
from fptc_tui.study.messages import FitDataset, FitSynthetic
from fptc_tui.study.requests import Calibrate, Evaluate

Run = TypeVar("Run", Calibration, Evaluation)


@dataclass(frozen=True)
class FitJob:
    run_id: str
    round: int
    features: int
    rows: int
    label: str
    weight: float
    order: FitSynthetic | FitDataset

    @property
    def key(self) -> tuple[int, int, int]:
        return self.round, self.features, self.rows


def _continued(new: Run, alike: Sequence[Run], fresh: str) -> Run:
    """Return the stored run that a request carries on with, or else the new one."""
    candidates = [run for run in alike if run.id == new.id or not fresh]
    return max(candidates, key=lambda run: run.created, default=new)


def _rounds_begun(store: Store, host: Host, run_id: str) -> int:
    return max((timing.round + 1 for timing in store.timings(host.fingerprint, run_id)), default=0)


def open_calibrations(store: Store, host: Host, request: Calibrate) -> list[Calibration]:
    stored, now, runs = store.calibrations(host.fingerprint), time.time(), []
    for model in request.models:
        run_id = digest("calibration", model, request.protocol, request.fresh)
        new = Calibration(run_id, model, request.preset, request.protocol, request.rounds, now, now)
        alike = [run for run in stored if (run.model, run.protocol) == (model, request.protocol)]
        run = _continued(new, alike, request.fresh)
        runs.append(replace(run, rounds=max(request.rounds, _rounds_begun(store, host, run.id)), updated=now))
        store.save_run(host, runs[-1])
    return runs


def open_evaluations(store: Store, host: Host, request: Evaluate, dataset: Dataset) -> list[Evaluation]:
    stored, now, runs = store.evaluations(host.fingerprint), time.time(), []
    for model in request.models:
        run_id = digest("evaluation", model, dataset.digest, request.fresh)
        new = Evaluation(run_id, model, dataset, request.runs, now, now)
        alike = [run for run in stored if (run.model, run.dataset.digest) == (model, dataset.digest)]
        run = _continued(new, alike, request.fresh)
        count = max(request.runs, _rounds_begun(store, host, run.id))
        runs.append(replace(run, dataset=dataset, runs=count, updated=now))
        store.save_run(host, runs[-1])
    return runs


def save_slopes(store: Store, fingerprint: str, runs: Sequence[Calibration]) -> None:
    for run in runs:
        groups = slope_groups(run, store.timings(fingerprint, run.id))
        store.save_slopes(fingerprint, run.id, {group.features: group.slopes for group in groups})


def calibration_jobs(runs: Sequence[Calibration]) -> list[FitJob]:
    """List the fits round by round, each shuffled, so that drift cannot pass for an effect of the width."""
    jobs = []
    for round_ in range(max(run.rounds for run in runs)):
        batch = [
            FitJob(
                run.id,
                round_,
                features,
                rows,
                f"{run.model}, round {round_ + 1}, {rows:,} × {features:,}",
                rough_seconds(run.model, rows, features, trees=run.protocol.trees),
                FitSynthetic(run.model, run.protocol, round_, features, rows),
            )
            for run in runs
            if round_ < run.rounds
            for features in run.protocol.features
            for rows in run.protocol.rows
        ]
        random.Random(f"{runs[0].protocol.seed}/{round_}").shuffle(batch)
        jobs += batch
    return jobs


def evaluation_jobs(run: Evaluation, request: Evaluate) -> list[FitJob]:
    data = run.dataset
    weight = (
        run.probe.seconds if run.probe else rough_seconds(run.model, data.rows, data.features, data.classes)
    )
    return [
        FitJob(
            run.id,
            round_,
            data.features,
            data.rows,
            f"{run.model} on {data.name}, run {round_ + 1}",
            weight,
            FitDataset(run.model, data, request.options, round_),
        )
        for round_ in range(run.runs)
    ]
