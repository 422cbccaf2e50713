"""The JSON of `predict` and `inspect`, in words, for the command line and the app alike."""

from collections.abc import Iterator
from pathlib import Path, PurePath
from typing import Any

from fptc_tui.predict.core.estimate import Estimate
from fptc_tui.report.figure import Figure, Series
from fptc_tui.text import counted, duration, memory_text, plain, size
from fptc_tui.tree import line_name

Document = dict[str, Any]
_Row = tuple[float, str, str]  # seconds, a place and a name
_PARTS_SHOWN = 8
_NESTED_SHOWN = 3
_DEEPEST = 3
_MOST_CORES_SHOWN = 7  # which fit in 80 columns
LEAST_SHOWN = 0.005  # of the whole
_LEAST_BOUND_SECONDS = 0.1  # a smaller lower bound says nothing
INCOMPLETE = "The answer is incomplete: part of the work could not be priced, and it may take far longer."


def interval_text(answer: Document) -> str:
    seconds, low, high = (duration(answer[key]) for key in ("seconds", "low", "high"))
    return f"{seconds} (90% interval {low} to {high})"


def scale_text(answer: Document) -> str:
    scale = answer.get("scale") or 1  # older answers have none
    return f" on {scale:g} times its data" if scale != 1 else ""


def deadline_text(answer: Document) -> str:
    if not answer["complete"]:
        return f"An incomplete answer cannot promise the deadline of {duration(answer['deadline_seconds'])}."
    verdict = "meets" if answer["meets_deadline"] else "misses"
    return f"The upper bound {verdict} the deadline of {duration(answer['deadline_seconds'])}."


def time_text(answer: Document) -> str:
    """Write its time in a table. An incomplete answer has a lower bound, or nothing."""
    if answer["complete"]:
        return duration(answer["seconds"])
    return f"over {duration(answer['low'])}" if answer["low"] >= _LEAST_BOUND_SECONDS else "unknown"


def peak_text(answer: Document) -> str:
    return memory_text(answer["peak_bytes"]) if answer["complete"] else "unknown"


def _memory_range(answer: Document) -> str:
    peak = peak_text(answer)
    if "peak_high_bytes" not in answer or not answer["complete"]:  # older answers have none
        return peak
    if answer["peak_high_bytes"] is None:
        return f"not known, perhaps {peak}"
    return (
        peak if answer["peak_high_bytes"] < 1e6 else f"{peak}, and at most {size(answer['peak_high_bytes'])}"
    )


def _breakdown_lines(parts: list[Document]) -> list[str]:
    lines = [f"The dearest part is {part['name']}:" for part in parts[:1]]
    lines += [f"  {duration(part['seconds']):>9}  {part['name']}" for part in parts[:_PARTS_SHOWN]]
    return lines + ([f"  and {len(parts) - _PARTS_SHOWN:,} more"] if len(parts) > _PARTS_SHOWN else [])


def place_text(branch: Document) -> str:
    return line_name((branch["file"], branch["line"])) if branch["file"] else ""


def counted_name(branch: Document, turns: float) -> str:
    """Name a branch with its count. Inside a loop, that is its count in one of the `turns`."""
    count = branch["count"] / turns
    if turns > 1 and count < 0.95:
        return f"{branch['name']} ({counted(round(branch['count']), 'time')} in all)"
    return (f"{round(count):,} × " if count >= 1.5 else "") + branch["name"]


def turns_inside(branch: Document, turns: float) -> float:
    return branch["count"] if branch.get("loop") or turns > 1 else 1  # older answers have no loops


def tree_heading(answer: Document) -> str:
    return "Where the time goes" + ("" if answer["complete"] else ", in the part that was priced")


def _tree_rows(
    branches: list[Document], least: float, depth: int = 0, above: str = "", turns: float = 1
) -> Iterator[_Row]:
    """Give a tree's lines. A place is left out where it is that of the line above."""
    most = _PARTS_SHOWN if depth == 0 else _NESTED_SHOWN
    shown = [each for each in branches[: most + (len(branches) == most + 1)] if each["seconds"] >= least]
    for branch in shown:
        place = place_text(branch)
        yield branch["seconds"], (place if place != above else ""), "  " * depth + counted_name(branch, turns)
        if depth < _DEEPEST + (turns > 1):
            yield from _tree_rows(branch["parts"], least, depth + 1, place, turns_inside(branch, turns))
    rest = sum(each["seconds"] for each in branches[len(shown) :])
    if shown and rest >= least:
        yield rest, "", "  " * depth + f"{len(branches) - len(shown):,} more"


def _tree_lines(answer: Document) -> list[str]:
    rows = list(_tree_rows(answer["tree"], LEAST_SHOWN * answer["seconds"]))
    width = max((len(place) for _, place, _ in rows), default=0)
    lines = [f"{tree_heading(answer)}:"] if rows else []
    return lines + [f"  {duration(seconds):>7}  {place:<{width}}  {name}" for seconds, place, name in rows]


def _write_lines(answer: Document) -> list[str]:
    writes = answer["writes"]
    lines = ["It would write or remove these, which were left as they are:"] if writes else []
    lines += [f"  {path.removeprefix(f'{Path.cwd()}/')}" for path in writes[:_PARTS_SHOWN]]
    return lines + ([f"  and {len(writes) - _PARTS_SHOWN:,} more"] if len(writes) > _PARTS_SHOWN else [])


def _blocked_lines(answer: Document) -> list[str]:
    blocked = sorted(answer.get("blocked", ()), key=lambda each: each["harmless"])  # older answers have none
    lines = ["The rehearsal blocked these:"] if blocked else []
    for each in blocked[:_PARTS_SHOWN]:
        lines.append(
            f"  {place_text(each) or 'somewhere'}  {each['what']}{' (harmless)' if each['harmless'] else ''}"
        )
    return lines + ([f"  and {len(blocked) - _PARTS_SHOWN:,} more"] if len(blocked) > _PARTS_SHOWN else [])


def _where(answer: Document) -> str:
    place = (answer["partition"] and f"{answer['partition']} ({answer['host']})") or answer["host"]
    cores = counted(answer["cores"], "core")
    return f", on {cores} of {place}" if place else (f", on {cores}" if answer["cores"] > 1 else "")


def scaling_lines(answer: Document) -> list[str]:
    scaling, enough = answer["scaling"], answer["enough_cores"]
    if len(scaling) < 2 or not answer["complete"]:
        return []
    shown = [each for each in scaling if each["cores"] <= max(4 * enough, answer["cores"])][
        -_MOST_CORES_SHOWN:
    ]
    return [
        "  cores" + "".join(f"{each['cores']:>9,}" for each in shown),
        "  time " + "".join(f"{duration(each['seconds']):>9}" for each in shown),
        f"Past {counted(enough, 'core')}, more buy little.",
    ]


def summary_lines(answer: Document) -> list[str]:
    """Give the time first, and then the method, the memory and the deadline."""
    rehearsed = answer["method"] == "rehearsal"
    subject = (
        PurePath(answer["model"]).name + scale_text(answer)
        if rehearsed
        else f"{answer['rows']:,} × {answer['features']:,}"
    )
    bound = f", but at least {duration(answer['low'])}" if answer["low"] >= _LEAST_BOUND_SECONDS else ""
    unknown = [f"Unknown for {subject}{bound}.", INCOMPLETE]
    lines = [
        *(
            [f"About {interval_text(answer)} for {subject}{_where(answer)}."]
            if answer["complete"]
            else unknown
        ),
        f"Method: {answer['method']}, at a cost of {duration(answer['cost_seconds'])}. "
        f"Peak memory{'' if rehearsed else ' beyond the data'}: {_memory_range(answer)}.",
    ]
    if answer.get("device"):
        lines.append(
            f"It ran on {answer['device']}, with a peak of {memory_text(answer['device_peak_bytes'])} there."
        )
    if answer["deadline_seconds"]:
        lines.append(deadline_text(answer))
    return list(map(plain, lines))


def effect_lines(answer: Document) -> list[str]:
    """List what rehearsed code would have written, and what it was kept from doing."""
    return list(map(plain, _write_lines(answer) + _blocked_lines(answer)))


def answer_lines(answer: Document) -> list[str]:
    is_tree = answer["method"] == "rehearsal" or not answer["complete"]
    parts = _tree_lines(answer) if is_tree else _breakdown_lines(answer["breakdown"])
    return [*summary_lines(answer), *scaling_lines(answer), *map(plain, parts), *effect_lines(answer)]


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


def warning_lines(found: Estimate, label: str = "") -> list[str]:
    """List an answer's warnings, and the end of the standard error of code that stopped."""
    lines = [f"Warning: {label}{warning}" for warning in found.warnings]
    if found.stopped and found.stopped.stderr:
        lines += ["Its standard error ends:", *(f"  {line}" for line in found.stopped.stderr)]
    return lines
