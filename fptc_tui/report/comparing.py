"""Several answers, side by side."""

from fptc_tui.report.answers import Document, peak_text, time_text
from fptc_tui.report.table import Table, columns
from fptc_tui.text import duration


def _verdict(answer: Document) -> str:
    if not answer["complete"]:
        return "unknown"
    return "meets it" if answer["meets_deadline"] else "misses it"


def comparison_table(answers: list[Document]) -> Table:
    """Set answers side by side. A column stands only where it tells the answers apart."""
    apart = [key for key in ("model", "partition") if len({each[key] for each in answers}) > 1] or ["model"]
    apart += ["host"] * any(each["partition"] for each in answers)
    deadline = answers[-1]["deadline_seconds"]
    figures = "cores:d", "time:s", "90% interval:s", "memory:s", "core-hours:.3g"
    title = "Predictions" + (f", against a deadline of {duration(deadline)}" if deadline else "")
    table = Table(title, columns(*apart, *figures, *(["deadline"] if deadline else [])))
    for each in answers:
        complete = each["complete"]
        table.add(
            *(each[key] for key in apart),
            each["cores"],
            time_text(each),
            f"{duration(each['low'])} to {duration(each['high'])}" if complete else "incomplete",
            peak_text(each),
            each["core_hours"] if complete else None,
            *([_verdict(each)] if deadline else []),
            source=each,
        )
    if deadline:
        met = [
            " on ".join(each[key] for key in apart if key != "host")
            for each in answers
            if each["meets_deadline"]
        ]
        table.note = f"Within the deadline: {', '.join(met) or 'none'}."
    return table
