"""From the words of `predict` and `plan` to their answers, on this machine."""

import time
from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from fptc_store import Store
from fptc_tui.cli.answers import Result
from fptc_tui.cli.common import say
from fptc_tui.cli.data import read_with_progress
from fptc_tui.data.options import ReadOptions, Task, expand
from fptc_tui.data.shape import Shape
from fptc_tui.errors import InputError
from fptc_tui.measure.host import other_host, this_host
from fptc_tui.predict.answering import answer
from fptc_tui.predict.core.estimate import Estimate
from fptc_tui.predict.core.estimators import task_of
from fptc_tui.predict.core.spec import FitSpec, measure
from fptc_tui.predict.methods.choice import Question, most_labels
from fptc_tui.predict.methods.history import describe, job_of
from fptc_tui.predict.naming import build_models
from fptc_tui.predict.options import is_own_model, may_probe
from fptc_tui.predict.planning import make_plan
from fptc_tui.predict.worker.client import preload
from fptc_tui.report.answers import INCOMPLETE, interval_text
from fptc_tui.report.documents import facts_of, figures_of
from fptc_tui.slurm.remote import RemoteSite
from fptc_tui.study.run_state import RunState
from fptc_tui.text import duration

if TYPE_CHECKING:
    from fptc_tui.data.load import Loaded


class _Reader:
    """Reads the data once for all the models that want it in the same form."""

    def __init__(self, data: str, options: ReadOptions) -> None:
        sources = expand(data)
        if len(sources) > 1:
            raise InputError(f"{data} holds {len(sources)} files, and a prediction is about one. Name it.")
        self._source, self._options = sources[0], options
        self._read: dict[tuple[Task, bool], tuple[Loaded, float]] = {}

    def read(self, task: Task | None, prepare: bool) -> "tuple[Loaded, float]":
        """With the seconds that it took."""
        for (known, prepared), found in self._read.items():
            if prepared == prepare and task in (None, known):
                return found
        began, loaded = time.monotonic(), read_with_progress(self._source, self._options, task, prepare)
        for note in (loaded.notes[0], *(note for note in loaded.notes if note.startswith("Vectorised"))):
            say(note)
        self._read[loaded.task, prepare] = loaded, time.monotonic() - began - sum(loaded.vectorising.values())
        return self._read[loaded.task, prepare]


def _questions(
    store: Store,
    data: str | None,
    shape: Shape | None,
    *,
    models: tuple[str, ...],
    params: tuple[str, ...],
    grid: tuple[str, ...],
    cv: int | None,
    prepare: bool,
    method: str,
    budget: float | None,
    name: str | None,
    host: str | None,
    cores: int | None,
    site: RemoteSite | None = None,
    **reading: Any,
) -> Iterator[tuple[str, list[str], Question, float | None]]:
    """For each model its name, its settings, its question, and the seconds that loading its data took."""
    estimators, other = build_models(models, params, grid, cv, say), other_host(store, host)
    limit = budget or (site.seconds / len(models) if site else None)
    reader, free_bytes = (
        _Reader(data, ReadOptions(**reading)) if data else None,
        site and site.node.memory_bytes,
    )
    for model, (estimator, settings) in zip(models, estimators, strict=True):
        task, loading, vectorising = task_of(estimator), None, {}
        if reader:
            if may_probe(method) and not other:
                preload(estimator, wait=budget is not None)  # so that the budget goes to trials
            loaded, loading = reader.read(task, prepare or not is_own_model(model))
            start, spec = (
                time.monotonic(),
                measure(estimator, loaded.X, loaded.y, most_labels=most_labels(budget)),
            )
            vectorising = {
                column: seconds / spec.shape.rows for column, seconds in loaded.vectorising.items()
            }
        else:
            assert shape
            start = time.monotonic()
            spec = FitSpec(estimator, shape if task == "classification" else replace(shape, classes=0))
        question = Question(
            spec, store, method, limit, name, other, start, cores, free_bytes or None, vectorising
        )
        yield model.strip(), settings, question, loading


def _warn(question: Question, found: Estimate, label: str) -> list[str]:
    warnings = list(found.warnings)
    if found.method == "probe" and question.store.path.is_dir() and RunState(question.store).is_running():
        warnings.append(
            "A study is running on this host, and it and the probe slow each other. Pause it first."
        )
    for warning in warnings:
        say(f"Warning: {label}{warning}")
    return warnings


def predict(
    store: Store,
    data: str | None,
    rows: int | None,
    features: int | None,
    classes: int | None,
    deadline: float | None,
    with_curve: bool,
    **asked: Any,
) -> list[Result]:
    shape = None if data else Shape(rows or 0, features or 0, classes or 2)
    answers = []
    for model, settings, question, loading in _questions(store, data, shape, **asked):
        answered, spec = answer(question, rows), question.spec
        found = answered.estimate(rows)
        curve, scaling = answered.curve(found.rows) if with_curve else {}, answered.scaling(found.rows)
        document = figures_of(found, deadline, curve, scaling) | facts_of(found, model)
        document["warnings"] = _warn(question, found, f"{model}: " * (len(asked["models"]) > 1))
        sbatch = found.sbatch(loading and loading * found.rows / spec.shape.rows).splitlines()
        # A tracked fit is timed on the machine's own cores, and after its text was vectorised.
        subject = (
            None if question.cores or question.vectorising else job_of(*describe(spec.model), spec.shape)
        )
        kept = (
            (question.host or this_host()).fingerprint,
            subject,
            answered.basis(found.rows, loading).encoded(),
            [*settings, *[f"{found.rows:,} rows"] * bool(data and rows)],
        )
        answers.append(Result(document, sbatch, [], *kept))
    return answers


def plan(store: Store, data: str, deadline: float, vary: str, **asked: Any) -> list[Result]:
    questions = _questions(store, data, None, **asked)
    return [_plan(model, question, deadline, vary) for model, _, question, _ in questions]


def _plan(model: str, question: Question, deadline: float, vary: str) -> Result:
    chosen = make_plan(question, deadline, vary)
    keys = "rows", "params", "seconds", "low", "high", "headroom_rows", "method"
    document = {key: getattr(chosen, key) for key in keys} | {
        "warnings": _warn(question, chosen.estimate, "")
    }
    document |= {
        "model": model,
        "cores": chosen.estimate.cores,
        "host": chosen.estimate.host,
        "partition": None,
    }
    if not chosen.rows:
        fewest = f"even the fewest {vary} may take {duration(chosen.estimate.high)}"
        least = f"Nothing fits in {duration(deadline)}: {fewest}."
        return Result(
            document,
            sentences=[least if chosen.estimate.complete else f"No plan can be made. {INCOMPLETE}"],
        )
    setting = "".join(f" with {key}={value}" for key, value in chosen.params.items())
    sentences = [
        f"{chosen.rows:,} of {question.spec.shape.rows:,} rows{setting} fit in {duration(deadline)}: "
        f"about {interval_text(document)}."
    ]
    if chosen.headroom_rows:
        sentences.append(f"The data could grow to about {chosen.headroom_rows:,} rows.")
    return Result(document, sentences=sentences)
