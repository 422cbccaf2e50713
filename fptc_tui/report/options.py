"""The ways to meet a deadline, side by side, from the JSON of `plan`."""

import math

from fptc_tui.report.answers import Document, interval_text
from fptc_tui.report.table import Amount, Table, columns
from fptc_tui.text import duration


def _score_texts(option: Document) -> list[str]:
    """Write its score and the ends of its interval, with the digits that the interval earns."""
    width = max(option["score_high"] - option["score_low"], 1e-4)
    digits = max(1 - math.floor(math.log10(width)), 0)
    digits = max(digits, 3) if abs(option["score"]) <= 1 else digits
    return [f"{option[key]:,.{min(digits, 4)}f}" for key in ("score", "score_low", "score_high")]


def _verdict(option: Document) -> str:
    if not option["meets_deadline"]:
        return "late"
    return "elsewhere" if option["needs_other_machine"] else "met"


def options_table(options: list[Document], deadline: float) -> Table:
    metric = next((each["metric"] for each in options if each["score"] is not None), None)
    scores = ["score:s", "90% interval:s"] if metric else []
    table = Table(
        f"Ways to end within {duration(deadline)}",
        columns("#:d", "change", "time:s", "at most:s", *scores, "deadline"),
    )
    for number, option in enumerate(options, 1):
        cells: list[str] = [Amount(duration(option[key]), option[key]) for key in ("seconds", "high")]
        if option["score"] is not None:
            score, low, high = _score_texts(option)
            cells += Amount(score, option["score"]), Amount(f"{low} to {high}", option["score_low"])
        elif metric:
            cells += [Amount("", -math.inf)] * 2
        table.add(number, option["change"], *cells, _verdict(option), source=option)
    return table


def finding(options: list[Document]) -> str:
    """Say what the first option is worth, and which of the others cannot be told from it."""
    first = options[0]
    if not first["meets_deadline"]:
        return "None of these is sure to meet the deadline."
    if first["kind"] == "unchanged":
        return "It meets the deadline as it is."
    said = "Option 1 leaves the model as it is." if first["same_model"] else ""
    if first["score"] is not None and not said:
        said = f"Of those that are in time here, option 1 has the highest lower bound on {first['metric']}."
    close = [
        str(number)
        for number, each in enumerate(options, 1)
        if each["close_to_first"]
        and each["meets_deadline"]
        and not (each["same_model"] and first["same_model"])
    ]
    if close:
        others = (
            f"options {', '.join(close[:-1])} and {close[-1]}" if len(close) > 1 else f"option {close[0]}"
        )
        said += f" Its score cannot be told apart from that of {others}."
    if any(each["needs_other_machine"] for each in options):
        said += ' "Elsewhere" needs a machine with more cores.'
    return said.strip()


def option_lines(option: Document) -> list[str]:
    """Describe one option in Python's comments, above its code, so that all of it can be pasted."""
    lines = [f"# {option['change']}", f"# It takes about {interval_text(option)}."]
    if option["score"] is not None:
        lines.append(
            "# Its {} should be {} (90% interval {} to {}).".format(option["metric"], *_score_texts(option))
        )
    return [*lines, *option["code"].splitlines()]
