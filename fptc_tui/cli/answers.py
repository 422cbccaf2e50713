"""An answer of `predict` or `plan`, as its JSON and on standard output."""

from dataclasses import asdict, dataclass, field

from fptc_tui.cli.common import say, show, show_json
from fptc_tui.predict.core.estimate import Branch, Estimate
from fptc_tui.report.answers import Document, answer_lines, deadline_text
from fptc_tui.report.comparing import comparison_table

MISSED_DEADLINE = 3
_KEYS = (
    "seconds",
    "low",
    "high",
    "method",
    "cost_seconds",
    "peak_bytes",
    "complete",
    "cores",
    "writes",
    "host",
)


@dataclass(frozen=True)
class Told:
    document: Document
    sbatch: list[str] = field(default_factory=list)
    sentences: list[str] = field(default_factory=list)  # of a plan

    @property
    def is_prediction(self) -> bool:
        return not self.sentences


def _branch(branch: Branch) -> Document:
    told = {key: getattr(branch, key) for key in ("name", "seconds", "count", "file", "line")}
    return told | {"parts": list(map(_branch, branch.parts))}


def _along(key: str, points: dict[int, Estimate]) -> list[Document]:
    return [{key: n, "seconds": at.seconds, "low": at.low, "high": at.high} for n, at in points.items()]


def document_of(
    found: Estimate,
    model: str,
    warnings: list[str],
    deadline: float | None,
    curve: dict[int, Estimate],
    scaling: dict[int, Estimate],
) -> Document:
    from fptc_tui.predict.core.scaling import enough_cores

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
        "curve": _along("rows", curve),
        "scaling": _along("cores", scaling),
        "enough_cores": enough_cores(scaling),
        "core_hours": found.cores * found.seconds / 3600,
        "partition": None,
    }


def _show_documents(answers: list[Told], several: bool) -> None:
    show_json(answers[-1].document | ({"answers": [each.document for each in answers]} if several else {}))


def deliver(answers: list[Told], as_json: bool, as_sbatch: bool, several: bool = False) -> int:
    """Returns the exit status, which is the last answer's."""
    last = answers[-1].document
    if as_json:
        _show_documents(answers, several)
    elif as_sbatch:
        show(*answers[-1].sbatch)
    elif several:
        from fptc_tui.report.as_rich import print_table

        print_table(comparison_table([each.document for each in answers]))
    else:
        show(*answer_lines(last))
    missed = bool(last["deadline_seconds"]) and not last["meets_deadline"]
    if missed and (as_json or as_sbatch):
        say(deadline_text(last))
    return MISSED_DEADLINE if missed else 0


def deliver_plans(plans: list[Told], as_json: bool, several: bool) -> int:
    if as_json:
        _show_documents(plans, several)
    for each in plans:
        if not (as_json and each.document["rows"]):
            for sentence in each.sentences:
                (say if as_json else show)(f"{each.document['partition']}: " * several + sentence)
    return 0 if plans[-1].document["rows"] else MISSED_DEADLINE
