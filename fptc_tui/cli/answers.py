"""An answer of `predict`, as its JSON and on standard output."""

from dataclasses import asdict

from fptc_tui.cli.common import say, show, show_json
from fptc_tui.predict.core.estimate import Branch, Estimate
from fptc_tui.report.answers import Document, answer_lines, deadline_text

MISSED_DEADLINE = 3
_KEYS = "seconds", "low", "high", "method", "cost_seconds", "peak_bytes", "complete", "cores", "writes"


def _branch(branch: Branch) -> Document:
    told = {key: getattr(branch, key) for key in ("name", "seconds", "count", "file", "line")}
    return told | {"parts": list(map(_branch, branch.parts))}


def document_of(
    found: Estimate, model: str, warnings: list[str], deadline: float | None, curve: dict[int, Estimate]
) -> Document:
    return {
        **{key: getattr(found, key) for key in _KEYS},
        "rows": found.rows or None,
        "features": found.features or None,
        "model": model,
        "warnings": warnings,
        "breakdown": [{"name": name, "seconds": seconds} for name, seconds in found.breakdown],
        "tree": list(map(_branch, found.tree)),
        "stopped": found.stopped and asdict(found.stopped),
        "deadline_seconds": deadline,
        "meets_deadline": deadline and found.meets(deadline),
        "curve": [
            {"rows": n, "seconds": at.seconds, "low": at.low, "high": at.high} for n, at in curve.items()
        ],
    }


def deliver(document: Document, as_json: bool, sbatch: str | None) -> int:
    """Returns the exit status."""
    if as_json:
        show_json(document)
    else:
        show(*sbatch.splitlines() if sbatch else answer_lines(document))
    missed = bool(document["deadline_seconds"]) and not document["meets_deadline"]
    if missed and (as_json or sbatch):
        say(deadline_text(document))
    return MISSED_DEADLINE if missed else 0
