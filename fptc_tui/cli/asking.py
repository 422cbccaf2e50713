"""From the words of `predict` and `plan` to a question, and from its answer to output."""

import time
from dataclasses import replace
from typing import Any

from fptc_tui.cli.answers import MISSED_DEADLINE, deliver, document_of
from fptc_tui.cli.common import open_store, say, show, show_json
from fptc_tui.cli.data import read_with_progress
from fptc_tui.data.options import ReadOptions, expand
from fptc_tui.data.shape import Shape
from fptc_tui.errors import InputError
from fptc_tui.measure.host import find_host, this_host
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
from fptc_tui.study.desk import Desk
from fptc_tui.text import duration


def _question(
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
    **reading: Any,
) -> tuple[Question, float | None]:
    """The question, and the seconds that loading its data took."""
    store, estimator = open_store(), build_model(model, params, grid, cv)
    found = find_host(store, host)
    other = None if found.fingerprint == this_host().fingerprint else found
    task = task_of(estimator)
    if shape:
        spec = FitSpec(estimator, shape if task == "classification" else replace(shape, classes=0))
        return Question(spec, store, method, budget, name, other), None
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
    return Question(spec, store, method, budget, name, other, start), start - began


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
    data: str | None,
    rows: int | None,
    features: int | None,
    classes: int | None,
    deadline: float | None,
    format_: str,
    as_json: bool,
    **asked: Any,
) -> int:
    if data and (features or classes):
        raise InputError(
            "--features and --classes describe a shape, and DATA has its own. Give one or the other."
        )
    if not data and not (rows and features):
        raise InputError("Give DATA, or a shape with --rows N and --features V.")
    question, loading = _question(
        data, None if data else Shape(rows or 0, features or 0, classes or 2), **asked
    )
    answered = answer(question, rows)
    found = answered.estimate(rows)
    curve = answered.curve(found.rows) if as_json else {}
    document = document_of(found, asked["model"].strip(), _warn(question, found), deadline, curve)
    sbatch = found.sbatch(loading and loading * found.rows / question.spec.shape.rows)
    return deliver(document, as_json, sbatch if format_ == "sbatch" else None)


def plan(data: str, deadline: float, vary: str, as_json: bool, **asked: Any) -> int:
    question, _ = _question(data, None, **asked)
    chosen = make_plan(question, deadline, vary)
    keys = "rows", "params", "seconds", "low", "high", "headroom_rows", "method"
    document = {key: getattr(chosen, key) for key in keys} | {"warnings": _warn(question, chosen.estimate)}
    if as_json:
        show_json(document)
    if not chosen.rows:
        fewest = f"even the fewest {vary} may take {duration(chosen.estimate.high)}"
        least = f"Nothing fits in {duration(deadline)}: {fewest}."
        (say if as_json else show)(
            least if chosen.estimate.complete else f"No plan can be made. {INCOMPLETE}"
        )
        return MISSED_DEADLINE
    if not as_json:
        setting = "".join(f" with {key}={value}" for key, value in chosen.params.items())
        show(
            f"{chosen.rows:,} of {question.spec.shape.rows:,} rows{setting} fit in {duration(deadline)}: "
            f"about {interval_text(document)}."
        )
        if chosen.headroom_rows:
            show(f"The data could grow to about {chosen.headroom_rows:,} rows.")
    return 0
