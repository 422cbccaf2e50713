"""The JSON of `predict` and `inspect`, in words, for the command line and the app alike."""

from typing import Any

from fptc_tui.report.figure import Figure, Series
from fptc_tui.text import counted, duration, plain, size

Document = dict[str, Any]
_PARTS_SHOWN = 8
INCOMPLETE = "The answer is incomplete: part of the work could not be priced, and it may take far longer."


def interval_text(answer: Document) -> str:
    seconds, low, high = (duration(answer[key]) for key in ("seconds", "low", "high"))
    return f"{seconds} (90% interval {low} to {high})"


def deadline_text(answer: Document) -> str:
    if not answer["complete"]:
        return f"An incomplete answer cannot promise the deadline of {duration(answer['deadline_seconds'])}."
    verdict = "meets" if answer["meets_deadline"] else "misses"
    return f"The upper bound {verdict} the deadline of {duration(answer['deadline_seconds'])}."


def answer_lines(answer: Document) -> list[str]:
    sizes = f"{answer['rows']:,} × {answer['features']:,}"
    unknown = [f"Unknown for {sizes}; what could be priced takes {duration(answer['seconds'])}.", INCOMPLETE]
    lines = [
        *([f"About {interval_text(answer)} for {sizes}."] if answer["complete"] else unknown),
        f"Method: {answer['method']}, at a cost of {duration(answer['cost_seconds'])}. "
        f"Peak memory beyond the data: {size(answer['peak_bytes'])}.",
    ]
    if answer["deadline_seconds"]:
        lines.append(deadline_text(answer))
    if parts := answer["breakdown"]:
        lines.append(f"The dearest part is {parts[0]['name']}:")
        lines += [f"  {duration(part['seconds']):>9}  {part['name']}" for part in parts[:_PARTS_SHOWN]]
        lines += [f"  and {len(parts) - _PARTS_SHOWN:,} more"] * (len(parts) > _PARTS_SHOWN)
    return list(map(plain, lines))


def growth_figure(answer: Document) -> Figure:
    curve, deadline = answer["curve"], answer["deadline_seconds"]

    def along(key: str) -> list[tuple[float, float]]:
        return [(point["rows"], point[key]) for point in curve]

    series = [
        Series("expected", "line", along("seconds")),
        Series("90% interval", "guide", along("high")),
        Series("", "guide", along("low")),
        Series("this fit", "points", [(answer["rows"], answer["seconds"])]),
    ]
    if deadline:
        series.append(
            Series("deadline", "line", [(curve[0]["rows"], deadline), (curve[-1]["rows"], deadline)])
        )
    return Figure("As the data grows", "rows", "seconds", series, logarithmic=True)


def dataset_line(about: Document) -> str:
    task = counted(about["classes"], "class") if about["classes"] else "regression"
    return plain(
        f"{about['dataset']}: {counted(about['rows'], 'row')}, {counted(about['columns'], 'column')}, "
        f"{counted(about['features'], 'feature')}{' (sparse)' * about['sparse']}; "
        f"label {about['target']!r}, {task}"
    )


def dataset_lines(about: Document) -> list[str]:
    return [dataset_line(about), *(f"  {plain(note)}" for note in about["notes"])]
