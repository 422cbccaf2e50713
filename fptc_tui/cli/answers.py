"""Prints the results of `predict` and `plan`."""

from collections.abc import Sequence

from fptc_tui.cli.common import say, show, show_json
from fptc_tui.report.answers import Document, answer_lines, deadline_text, warning_lines
from fptc_tui.report.comparing import comparison_table
from fptc_tui.report.options import finding, options_table
from fptc_tui.service.results import PlanResult, PredictResult, Result

MISSED_DEADLINE = 3
_TO_THE_OPTIONS = "Add --options to compare other ways to meet the deadline, with the score of each."


def _label(result: Result, several: bool) -> str:
    return " on ".join(filter(None, [result.model, result.estimate.partition])) + ": " if several else ""


def _warn(results: Sequence[Result], several: bool) -> None:
    for result in results:
        for line in warning_lines(result.estimate, _label(result, several)):
            say(line)


def _show_documents(documents: list[Document], several: bool) -> None:
    show_json(documents[-1] | ({"answers": documents} if several else {}))


def deliver(results: list[PredictResult], as_json: bool, as_sbatch: bool, several: bool) -> int:
    """Print them, and return the exit status, which is the last one's."""
    _warn(results, several)
    *_, last = documents = [each.document() for each in results]
    if as_json:
        _show_documents(documents, several)
    elif as_sbatch:
        show(*results[-1].estimate.sbatch().splitlines())
    elif several:
        from fptc_tui.report.as_rich import print_table

        print_table(comparison_table(documents))
    else:
        show(*answer_lines(last))
    missed = bool(last["deadline_seconds"]) and not last["meets_deadline"]
    if missed and (as_json or as_sbatch):
        say(deadline_text(last))
    return MISSED_DEADLINE if missed else 0


def _show_options(plan: PlanResult, several: bool) -> None:
    from fptc_tui.report.as_rich import print_table

    assert plan.deadline
    options, notes = (plan.document()[key] for key in ("options", "notes"))
    if options:
        table = options_table(options, plan.deadline)
        table.title = _label(plan, several) + table.title
        print_table(table)
    show(*filter(None, [finding(options) if options else "", *notes]))
    for number, option in enumerate(options, 1):
        if option["code"] and option["meets_deadline"]:
            show("", f"Option {number}, in Python:", *(f"  {line}" for line in option["code"].splitlines()))


def deliver_plans(plans: list[PlanResult], as_json: bool, several: bool) -> int:
    _warn(plans, several)
    if as_json:
        _show_documents([each.document() for each in plans], several)
    for each in plans:
        if each.advice and not as_json:
            _show_options(each, several)
        elif not each.advice:
            for sentence in () if as_json and each.rows else each.sentences():
                (say if as_json else show)(_label(each, several) + sentence)
    if not as_json and not all(each.advice or each.headroom_rows for each in plans):
        say(_TO_THE_OPTIONS)
    return 0 if plans[-1].is_met else MISSED_DEADLINE
