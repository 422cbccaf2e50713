"""An answer of `predict` or `plan`, as its JSON and on standard output."""

from dataclasses import dataclass, field

from fptc_tui.cli.common import say, show, show_json
from fptc_tui.report.answers import Document, answer_lines, deadline_text
from fptc_tui.report.comparing import comparison_table

MISSED_DEADLINE = 3


@dataclass(frozen=True)
class Result:
    document: Document
    sbatch: list[str] = field(default_factory=list)
    sentences: list[str] = field(default_factory=list)  # of a plan
    fingerprint: str = ""  # this and the rest are as in a KeptAnswer
    subject: str | None = None
    basis: bytes = b"null"
    settings: list[str] = field(default_factory=list)


def _show_documents(answers: list[Result], several: bool) -> None:
    show_json(answers[-1].document | ({"answers": [each.document for each in answers]} if several else {}))


def deliver(answers: list[Result], as_json: bool, as_sbatch: bool, several: bool = False) -> int:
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


def deliver_plans(plans: list[Result], as_json: bool, several: bool) -> int:
    if as_json:
        _show_documents(plans, several)
    for each in plans:
        label = " on ".join(filter(None, [each.document["model"], each.document["partition"]]))
        if not (as_json and each.document["rows"]):
            for sentence in each.sentences:
                (say if as_json else show)(f"{label}: " * several + sentence)
    return 0 if plans[-1].document["rows"] else MISSED_DEADLINE
