"""A job's tree of steps, as the few lines that others are shown."""

from collections.abc import Iterator

from fptc_store.jobs import StepLine
from fptc_tui.live.forecast.parts import parts_of
from fptc_tui.live.forecast.prior_estimate import PriorEstimate
from fptc_tui.live.steps import Step
from fptc_tui.text import plain
from fptc_tui.tree import Node, line_name

_MOST_EACH = 8  # of a step's ended, running or waiting parts
_LONGEST_NAME = 200


def _line(depth: int, state: str, name: str, seconds: float) -> StepLine:
    return StepLine(depth, state, plain(name[:_LONGEST_NAME]), round(seconds, 3))  # type: ignore[arg-type]


def _name(name: str, count: float, outline: Node | None, step: Step) -> str:
    place = outline.place if outline and step.kind == "script" else None
    where = f"{line_name(place)} " if place else ""
    return f"{where}{count:,.0f} × {name}" if count > 1 else where + name


def step_lines(step: Step, expected: PriorEstimate | None, now: float, depth: int = 0) -> Iterator[StepLine]:
    ended = step.ended.parts
    if earlier := ended[:-_MOST_EACH]:
        yield _line(depth, "done", f"{len(earlier):,} earlier steps", sum(each.seconds for each in earlier))
    for each in ended[-_MOST_EACH:]:
        yield _line(depth, "done", _name(each.name, each.count, each, step), each.seconds)
    for inner in step.open[:_MOST_EACH]:
        detail = inner.status.current if inner.status else str(inner.rounds.count or "")
        # A fit's caption has its name, and a task's has its number. Only a candidate needs both.
        name = inner.name if inner.is_candidate or not inner.caption else ""
        words = filter(None, (inner.caption, name, detail))
        yield _line(depth, "running", ", ".join(words) or inner.name, now - inner.began)
        yield from step_lines(inner, None, now, depth + 1)
    parts = parts_of(step, expected.outline, expected.prior) if expected else []
    waiting = [
        (part, part.predicted(part.count - part.waiting, part.waiting)) for part in parts if part.waiting
    ]
    dearest = sorted(waiting, key=lambda pair: -pair[1])[:_MOST_EACH]
    for part, seconds in sorted(
        dearest, key=lambda pair: (pair[0].outline and pair[0].outline.place) or ("", 0)
    ):
        yield _line(depth, "waiting", _name(part.name, part.waiting, part.outline, step), seconds)
