"""Answers a request about models, on this machine."""

import time
from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

from sklearn.model_selection import TimeSeriesSplit

from fptc_store import Store, StoreError
from fptc_tui.data.options import ReadOptions, Task, expand
from fptc_tui.data.shape import Shape
from fptc_tui.errors import InputError
from fptc_tui.log import swallowing
from fptc_tui.measure.host import other_host, this_host
from fptc_tui.predict.answering import answer
from fptc_tui.predict.core.estimate import Estimate
from fptc_tui.predict.core.estimators import task_of
from fptc_tui.predict.core.option import Advice
from fptc_tui.predict.core.spec import FitSpec, measure
from fptc_tui.predict.methods.choice import Question, most_labels
from fptc_tui.predict.methods.history import describe, job_of
from fptc_tui.predict.naming import build_models
from fptc_tui.predict.options import is_own_model, may_probe
from fptc_tui.predict.planning import make_plan, plan_with_options
from fptc_tui.predict.worker.client import preload
from fptc_tui.service.requests import Feedback, ModelRequest, PlanRequest
from fptc_tui.service.results import PlanResult, PredictResult
from fptc_tui.slurm.remote import RemoteSite
from fptc_tui.study.run_state import RunState
from fptc_tui.warning import CodedWarning

if TYPE_CHECKING:
    from fptc_tui.data.load import Loaded

_STUDY_RUNS = CodedWarning(
    "machine-busy", "A study is running on this host, and it and the probe slow each other. Pause it first."
)


def with_host_warnings(found: Estimate, store: Store) -> Estimate:
    """Add what only the store can tell of this machine's state."""
    with swallowing("looking for a running study", StoreError, OSError):
        if found.method == "probe" and store.path.is_dir() and RunState(store).is_running():
            return replace(found, warnings=[*found.warnings, _STUDY_RUNS])
    return found


class _DataReader:
    """Reads the data once for all the models that want it in the same form."""

    def __init__(self, data: str, options: ReadOptions, feedback: Feedback) -> None:
        sources = expand(data)
        if len(sources) > 1:
            raise InputError(f"{data} holds {len(sources)} files, and a prediction is about one. Name it.")
        self._source, self._options, self._feedback = sources[0], options, feedback
        self._read: dict[tuple[Task, bool], tuple[Loaded, float]] = {}

    def read(self, task: Task | None, prepare: bool) -> "tuple[Loaded, float]":
        """Return the data, and the seconds that loading it took."""
        for (known, prepared), found in self._read.items():
            if prepared == prepare and task in (None, known):
                return found
        began = time.monotonic()
        from fptc_tui.data.load import load

        with self._feedback.reading(self._source) as on_share:
            loaded = load(self._source, self._options, task, on_share, prepare)
        for note in (loaded.notes[0], *loaded.text_notes):
            self._feedback.say(note)
        self._read[loaded.task, prepare] = loaded, time.monotonic() - began - sum(loaded.vectorising.values())
        return self._read[loaded.task, prepare]


class _Asked(NamedTuple):
    model: str  # as it was typed
    settings: list[str]
    question: Question


def _questions(
    store: Store, request: ModelRequest, feedback: Feedback, site: RemoteSite | None
) -> Iterator[_Asked]:
    estimators = build_models(request.models, request.params, request.grid, request.cv, feedback.say)
    host, method = other_host(store, request.host), request.method
    budget = request.budget or (site.seconds / len(request.models) if site else None)
    reader = _DataReader(request.data, request.reading, feedback) if request.data else None
    for model, (estimator, settings) in zip(request.models, estimators, strict=True):
        task, loading, vectorising = task_of(estimator), None, {}
        if reader:
            if may_probe(method) and not host:
                preload(estimator, wait=request.budget is not None)  # so that the budget goes to trials
            loaded, loading = reader.read(task, request.prepare or not is_own_model(model))
            start = time.monotonic()
            spec = measure(estimator, loaded.X, loaded.y, most_labels=most_labels(request.budget))
            vectorising = {name: seconds / spec.shape.rows for name, seconds in loaded.vectorising.items()}
        else:
            start, classes = time.monotonic(), request.classes or 2 if task == "classification" else 0
            spec = FitSpec(estimator, Shape(request.rows or 0, request.features or 0, classes))
        free_bytes = site.node.memory_bytes if site else None
        question = Question(
            spec,
            store,
            method,
            budget,
            request.name,
            host,
            start,
            request.cores,
            free_bytes,
            vectorising,
            loading,
            request.effort,
            is_allocated=site is not None,
        )
        yield _Asked(model.strip(), settings, question)


def _predicted(request: ModelRequest, asked: _Asked) -> PredictResult:
    question, spec = asked.question, asked.question.spec
    answered = answer(question, request.rows)
    found = answered.estimate(request.rows)
    # A tracked fit is timed on the machine's own cores, and after its text was vectorised.
    is_as_tracked = not (question.cores or question.vectorising)
    return PredictResult(
        estimate=with_host_warnings(found, question.store),
        model=asked.model,
        deadline=request.deadline,
        basis=answered.basis(found.rows),
        scaling=answered.scaling(found.rows),
        curve=answered.curve(found.rows) if request.with_curve else {},
        fingerprint=(question.host or this_host()).fingerprint,
        subject=job_of(*describe(spec.model), spec.shape) if is_as_tracked else None,
        settings=[*asked.settings, f"{found.rows:,} rows"]
        if request.data and request.rows
        else asked.settings,
    )


def _planned(request: PlanRequest, asked: _Asked) -> PlanResult:
    question, cv = (
        (asked.question, request.deadline, request.vary),
        TimeSeriesSplit(3) if request.ordered else None,
    )
    chosen = plan_with_options(*question, request.scoring, cv) if request.options else make_plan(*question)
    return PlanResult(
        estimate=with_host_warnings(chosen.estimate, asked.question.store),
        model=asked.model,
        deadline=request.deadline,
        rows=chosen.rows,
        all_rows=asked.question.spec.shape.rows,
        headroom_rows=chosen.headroom_rows,
        params=chosen.params,
        vary=request.vary,
        advice=Advice(chosen.options, chosen.notes) if request.options else None,
    )


def predict(
    store: Store, request: ModelRequest, feedback: Feedback, site: RemoteSite | None
) -> list[PredictResult]:
    return [_predicted(request, asked) for asked in _questions(store, request, feedback, site)]


def plan(store: Store, request: PlanRequest, feedback: Feedback, site: RemoteSite | None) -> list[PlanResult]:
    return [_planned(request, asked) for asked in _questions(store, request, feedback, site)]
