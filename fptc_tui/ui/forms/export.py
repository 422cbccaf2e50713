"""Write the report or a host's results to a file, and read another host's."""

import asyncio
import os
from dataclasses import dataclass
from pathlib import Path

from fptc_tui.errors import InputError
from fptc_tui.measure.host import this_host
from fptc_tui.report import exchange, export
from fptc_tui.report.predictions import Predictions
from fptc_tui.report.ticket import Ticket
from fptc_tui.ui.forms.base import Field, Form
from fptc_tui.ui.shell import Shell
from fptc_tui.ui.widgets.dialogs import Ask

REPORT, ANSWERS = "fptc-report.md", "fptc-predictions.md"


@dataclass(frozen=True)
class Destination:
    path: Path
    figures: str | None = None


def typed_path(text: str) -> Path:
    if not text:
        raise InputError("Name a file.")
    return Path(os.path.expanduser(text)).absolute()  # noqa: PTH111 (Path's own fails on an unknown user)


def _writable(text: str) -> Path:
    path = typed_path(text)
    if os.path.isdir(path) or not os.path.isdir(path.parent):  # noqa: PTH112 (Path's own may raise)
        raise InputError(f"Name a file in a folder that exists, not {path}.")
    return path


class ReportForm(Form[Destination]):
    HEADING = "Export the report"
    FIELDS = (
        Field("path", "File", "ending in .md, .csv, .tex or .json", REPORT, browse=True),
        Field("figures", "Figures", choices=("none", "svg", "png")),
    )

    def check(self) -> str:
        path = _writable(self.text("path"))
        if self.text("figures") != "none" and export.format_of(path) != "markdown":
            raise InputError("Figures go with a Markdown file. End its name in .md.")
        return f"Writes {export.format_of(path)}, by the name's ending: .md, .csv, .tex or .json."

    async def submit(self) -> Destination:
        return Destination(typed_path(self.text("path")), self.text("figures").replace("none", "") or None)


class AnswersForm(Form[Destination]):
    HEADING = "Export the answers"
    FIELDS = (Field("path", "File", "ending in .md, .csv, .tex or .json", ANSWERS, browse=True),)

    def check(self) -> str:
        return f"Writes {export.format_of(_writable(self.text('path')))}, by the name's ending."

    async def submit(self) -> Destination:
        return Destination(typed_path(self.text("path")))


class HostFileForm(Form[Path]):
    HEADING = "Save a host's results"
    FIELDS = (Field("path", "File", default="fptc-host.json", browse=True),)

    def check(self) -> str:
        return f"Writes {_writable(self.text('path'))}, which another machine can import."

    async def submit(self) -> Path:
        return typed_path(self.text("path"))


class ImportForm(Form[str]):
    HEADING = "Import a host's results"
    FIELDS = (Field("path", "File", "from `fptc-tui export` on that host", browse=True),)

    def check(self) -> str:
        if not os.path.isfile(path := typed_path(self.text("path"))):  # noqa: PTH113 (Path's own may raise)
            raise InputError(f"{path} is no file.")
        return "Adds what is new, and changes nothing that is here."

    async def submit(self) -> str:
        return await asyncio.to_thread(exchange.import_host, self.core.store, typed_path(self.text("path")))


async def may_write(app: Shell, path: Path) -> bool | None:
    """Ask whether a file may be replaced. False asks for another name, and None for nothing."""
    if not os.path.lexists(path):
        return True
    question = Ask("Overwrite?", f"{path} exists.", {"n": "Another name", "o": "Overwrite"})
    answer = await app.push_screen_wait(question)
    return None if answer is None else answer == "o"


async def export_report(app: Shell, choose: bool, of_answers: bool, ticket: Ticket | None) -> None:
    """Export the study or the answers. With a `ticket`, first ask whether only that answer is wanted."""
    core, texts = app.core, []
    form, usual = (AnswersForm, ANSWERS) if of_answers else (ReportForm, REPORT)
    if ticket:
        text = "One answer comes with its command, its host and where its time goes, as for a ticket."
        which = await app.push_screen_wait(Ask("Export", text, {"t": "This answer", "a": "All answers"}))
        if which is None:
            return
        ticket, usual = (ticket, f"fptc-answer-{ticket.answer.id[:6]}.md") if which == "t" else (None, usual)

    def write(to: Destination) -> None:
        format_ = export.format_of(to.path)
        if of_answers:
            found = ticket.with_host(core.store) if ticket else Predictions.of(core.store, this_host(), True)
            texts.append(export.render_predictions(found, format_))
        else:
            texts.append(export.render(core.study(core.opened), format_, to.path, to.figures))
        export.write_file(to.path, texts[-1])

    while to := await app.push_screen_wait(form(core)) if choose else Destination(typed_path(usual)):
        choose, allowed = True, await may_write(app, to.path)
        if allowed is None:
            return
        if allowed and await app.attempt(write, to):
            choices = {"d": "Done", "c": "Copy too", "a": "Another format"}
            answer = await app.push_screen_wait(Ask("Exported", f"Wrote {to.path}", choices))
            if answer == "c":
                app.copy_to_clipboard(texts[-1])
                app.tell("Sent to the clipboard. If your terminal does not allow that, use the file.")
            if answer != "a":
                return
