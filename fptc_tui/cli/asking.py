"""From the words of `predict` and `plan` to a question, and from its answer to output."""

import math
import time
from dataclasses import asdict, replace
from typing import Any

from fptc_tui.cli.common import open_store, say, show, show_json
from fptc_tui.cli.data import read_with_progress
from fptc_tui.data.options import ReadOptions, expand
from fptc_tui.data.shape import Shape
from fptc_tui.errors import InputError
from fptc_tui.measure import limits
from fptc_tui.measure.host import find_host, this_host
from fptc_tui.predict import plan as planning
from fptc_tui.predict.api import Estimate, conclude
from fptc_tui.predict.estimators import measure_shape, task_of
from fptc_tui.predict.forecast import Forecast, Question, at_rows, forecast
from fptc_tui.predict.sbatch import sbatch_lines
from fptc_tui.predict.spec import build_model
from fptc_tui.report.answers import answer_lines, deadline_text, interval_text
from fptc_tui.study.desk import Desk
from fptc_tui.text import duration

MISSED_DEADLINE = 3
_CSV_BYTES_PER_SECOND = 20e6  # of the matrix, for a shape whose file we have not read


def _question(
    data: str | None,
    shape: Shape | None,
    *,
    model: str,
    params: tuple[str, ...],
    grid: tuple[str, ...],
    cv: int | None,
    method: str,
    budget: float | None,
    name: str | None,
    host: str | None,
    **reading: Any,
) -> tuple[Question, float]:
    """The question, and the seconds that loading its data takes."""
    store, estimator = open_store(), build_model(model, params, grid, cv)
    found = find_host(store, host)
    other = None if found.fingerprint == this_host().fingerprint else found
    task, X, y = task_of(estimator), None, None
    if shape:
        shape = shape if task == "classification" else replace(shape, classes=0)
        loading = shape.bytes / _CSV_BYTES_PER_SECOND
    else:
        sources, start = expand(data or ""), time.perf_counter()
        if len(sources) > 1:
            raise InputError(f"{data} holds {len(sources)} files, and a prediction is about one. Name it.")
        loaded = read_with_progress(sources[0], ReadOptions(**reading), task)
        say(loaded.notes[0])
        X, y, loading = loaded.X, loaded.y, time.perf_counter() - start
        shape = measure_shape(estimator, X, y)
    return Question(estimator, shape, store, X, y, method, budget, name, other), loading


def _conclude(question: Question, found: Forecast, start: float, rows: int) -> Estimate:
    if found.method == "probe" and question.store.path.is_dir() and Desk(question.store).is_running():
        found = found.warned(
            "A study is running on this host, and it and the probe slow each other. Pause it first."
        )
    unloaded = replace(question.shape, rows=rows).bytes - (0 if question.X is None else question.shape.bytes)
    if question.host:
        gibibytes = question.host.parts.get("memory", "").partition(" ")[0]
        free = int(gibibytes) * 2**30 if gibibytes.isdecimal() else math.inf
    else:
        free = limits.free_memory()
    answer = conclude(found, start, free - max(unloaded, 0))
    for warning in answer.warnings:
        say(f"Warning: {warning}")
    return answer


def _curve(found: Forecast, rows: int, asked: int) -> list[dict[str, float]]:
    least, most = max(min(rows, asked) / 4, 2), max(8 * rows, 2 * asked)
    points = []
    for size in sorted({round(least * (most / least) ** (step / 15)) for step in range(16)} | {rows}):
        finding = found.finding.grown(size / rows)
        low, high = finding.interval()
        points.append({"rows": size, "seconds": finding.seconds, "low": low, "high": high})
    return points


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
    if as_json and format_ == "sbatch":
        raise InputError("--json and --format sbatch both want standard output. Choose one.")
    question, loading = _question(
        data, None if data else Shape(rows or 0, features or 0, classes or 2), **asked
    )
    start, known = time.perf_counter(), question.shape.rows
    rows = rows or known
    if question.method in ("model", "fptc") or question.host:
        question = replace(question, shape=replace(question.shape, rows=rows), X=None, y=None)
    found = forecast(question, start)
    answer = _conclude(question, at_rows(question, found, rows), start, rows)
    document = {
        **asdict(answer),
        "rows": rows,
        "features": question.shape.features,
        "breakdown": [{"name": name, "seconds": seconds} for name, seconds in answer.breakdown],
        "deadline_seconds": deadline,
        "meets_deadline": deadline and answer.high <= deadline,
        "curve": _curve(found, question.shape.rows, rows),
    }
    if as_json:
        show_json(document)
    elif format_ == "sbatch":
        data_bytes = replace(question.shape, rows=rows).bytes
        show(
            *sbatch_lines(
                answer, question.model, question.host or this_host(), data_bytes, loading * rows / known
            )
        )
    else:
        show(*answer_lines(document))
    missed = bool(deadline) and not document["meets_deadline"]
    if missed and (as_json or format_ == "sbatch"):
        say(deadline_text(document))
    return MISSED_DEADLINE if missed else 0


def plan(data: str, deadline: float, vary: str, as_json: bool, **asked: Any) -> int:
    question, _ = _question(data, None, **asked)
    start = time.perf_counter()
    chosen = planning.plan(question, deadline, vary)
    answer = _conclude(question, chosen.found, start, question.shape.rows)
    times = {key: getattr(answer, key) if chosen.rows else None for key in ("seconds", "low", "high")}
    if as_json:
        about = {"headroom_rows": chosen.headroom_rows, "method": answer.method, "warnings": answer.warnings}
        show_json({"rows": chosen.rows, "params": chosen.params, **times, **about})
    if not chosen.rows:
        least = f"even the fewest {vary} may take {duration(answer.high)}"
        (say if as_json else show)(f"Nothing fits in {duration(deadline)}: {least}.")
        return MISSED_DEADLINE
    if not as_json:
        setting = "".join(f" with {key}={value}" for key, value in chosen.params.items())
        show(
            f"{chosen.rows:,} of {question.shape.rows:,} rows{setting} fit in {duration(deadline)}: "
            f"about {interval_text(times)}."
        )
        if chosen.headroom_rows:
            show(f"The data could grow to about {chosen.headroom_rows:,} rows.")
    return 0
