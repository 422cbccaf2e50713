"""From the words of `predict` and `plan` to their answers, on this machine."""

import time
from dataclasses import replace
from typing import Any

from fptc_store import Store
from fptc_tui.cli.answers import Told, document_of
from fptc_tui.cli.common import say
from fptc_tui.cli.data import read_with_progress
from fptc_tui.data.options import ReadOptions, expand
from fptc_tui.data.shape import Shape
from fptc_tui.errors import InputError
from fptc_tui.measure.host import other_host
from fptc_tui.predict.answering import answer
from fptc_tui.predict.core.estimate import Estimate
from fptc_tui.predict.core.estimators import task_of
from fptc_tui.predict.core.spec import FitSpec, measure
from fptc_tui.predict.helper.conversation import preload
from fptc_tui.predict.methods.choice import Question, most_labels
from fptc_tui.predict.naming import build_model
from fptc_tui.predict.options import is_own_model, may_probe
from fptc_tui.predict.planning import make_plan
from fptc_tui.report.answers import INCOMPLETE, interval_text
from fptc_tui.slurm.errands import Site
from fptc_tui.study.desk import Desk
from fptc_tui.text import duration


def _question(
    store: Store,
    data: str | None,
    shape: Shape | None,
    *,
    model: str,
    params: tuple[str, ...],
    grid: tuple[str, ...],
    cv: int | None,
    prepare: bool,
    method: str,
    budget: float | None,
    name: str | None,
    host: str | None,
    cores: int | None,
    site: Site | None = None,
    **reading: Any,
) -> tuple[Question, float | None]:
    """The question, and the seconds that loading its data took."""
    estimator, other = build_model(model, params, grid, cv), other_host(store, host)
    task, limit = task_of(estimator), budget or (site.seconds if site else None)

    def about(spec: FitSpec, start: float) -> Question:
        free_bytes = site.node.memory_bytes if site else None
        return Question(spec, store, method, limit, name, other, start, cores, free_bytes)

    if shape:
        spec = FitSpec(estimator, shape if task == "classification" else replace(shape, classes=0))
        return about(spec, time.monotonic()), None
    sources = expand(data or "")
    if len(sources) > 1:
        raise InputError(f"{data} holds {len(sources)} files, and a prediction is about one. Name it.")
    if may_probe(method) and not other:
        preload(estimator, wait=budget is not None)  # so that the budget goes to trials
    began = time.monotonic()
    loaded = read_with_progress(sources[0], ReadOptions(**reading), task, prepare or not is_own_model(model))
    say(loaded.notes[0])
    start = time.monotonic()
    spec = measure(estimator, loaded.X, loaded.y, most_labels=most_labels(budget))
    return about(spec, start), start - began


def _warn(question: Question, found: Estimate) -> list[str]:
    warnings = list(found.warnings)
    if found.method == "probe" and question.store.path.is_dir() and Desk(question.store).is_running():
        warnings.append(
            "A study is running on this host, and it and the probe slow each other. Pause it first."
        )
    for warning in warnings:
        say(f"Warning: {warning}")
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
) -> list[Told]:
    shape = None if data else Shape(rows or 0, features or 0, classes or 2)
    question, loading = _question(store, data, shape, **asked)
    answered = answer(question, rows)
    found = answered.estimate(rows)
    curve, scaling = answered.curve(found.rows) if with_curve else {}, answered.scaling(found.rows)
    document = document_of(found, asked["model"].strip(), _warn(question, found), deadline, curve, scaling)
    sbatch = found.sbatch(loading and loading * found.rows / question.spec.shape.rows)
    return [Told(document, sbatch.splitlines())]


def plan(store: Store, data: str, deadline: float, vary: str, **asked: Any) -> list[Told]:
    question, _ = _question(store, data, None, **asked)
    chosen = make_plan(question, deadline, vary)
    keys = "rows", "params", "seconds", "low", "high", "headroom_rows", "method"
    document = {key: getattr(chosen, key) for key in keys} | {"warnings": _warn(question, chosen.estimate)}
    document |= {"cores": chosen.estimate.cores, "host": chosen.estimate.host, "partition": None}
    if not chosen.rows:
        fewest = f"even the fewest {vary} may take {duration(chosen.estimate.high)}"
        least = f"Nothing fits in {duration(deadline)}: {fewest}."
        return [
            Told(
                document,
                sentences=[least if chosen.estimate.complete else f"No plan can be made. {INCOMPLETE}"],
            )
        ]
    setting = "".join(f" with {key}={value}" for key, value in chosen.params.items())
    sentences = [
        f"{chosen.rows:,} of {question.spec.shape.rows:,} rows{setting} fit in {duration(deadline)}: "
        f"about {interval_text(document)}."
    ]
    if chosen.headroom_rows:
        sentences.append(f"The data could grow to about {chosen.headroom_rows:,} rows.")
    return [Told(document, sentences=sentences)]
