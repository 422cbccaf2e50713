"""One answer in full, for a reader who has seen nothing else."""

import os
from dataclasses import dataclass, replace

from fptc_store import Store
from fptc_store.answers import KeptAnswer
from fptc_tui.errors import InputError
from fptc_tui.measure.host import this_host
from fptc_tui.predict.outcomes import real_seconds
from fptc_tui.report.answers import Document, effect_lines, summary_lines, tree_heading
from fptc_tui.report.commands import command_of
from fptc_tui.report.predictions import kept_answers, title_of
from fptc_tui.report.table import Table, columns
from fptc_tui.report.time_tree import time_tree
from fptc_tui.text import duration, moment


def find_answer(store: Store, wanted: str) -> KeptAnswer:
    """Find an answer by the start of its id, or the latest by `last`."""
    answers, wanted = kept_answers(store), wanted.strip().lower()
    found = answers[:1] if wanted == "last" else [each for each in answers if each.id.startswith(wanted)]
    if len(found) != 1 or not wanted:
        cause = "Several kept answers have" if found else "No kept answer has"
        raise InputError(f"{cause} the id {wanted!r}. `fptc-tui report --about predictions` lists them.")
    return found[0]


def _host_text(store: Store, answer: KeptAnswer) -> str:
    told, hosts = answer.document, (this_host(), *store.hosts())
    host = next((each for each in hosts if each.fingerprint == answer.fingerprint), None)
    name = told["host"] or (host.label if host else f"the host with the fingerprint {answer.fingerprint}")
    name += f", in the partition {told['partition']}" if told["partition"] else ""
    if not host:
        return name
    cpu, cores, memory = (host.parts.get(part, "unknown") for part in ("cpu", "cores", "memory"))
    return f"{name} ({cpu}, {cores} cores, {memory})"


@dataclass(frozen=True)
class Ticket:
    answer: KeptAnswer
    told: Document  # its figures, perhaps under other conditions
    command: str
    real: float | None
    host: str = ""

    @classmethod
    def of(cls, store: Store, answer: KeptAnswer) -> "Ticket":
        real = real_seconds(store, [answer]).get(answer.id)
        return cls(answer, answer.document, command_of(answer), real).with_host(store)

    def with_host(self, store: Store) -> "Ticket":
        return replace(self, host=_host_text(store, self.answer))

    def facts(self) -> list[tuple[str, str]]:
        answer = self.answer
        return [
            ("question", f"How long will {title_of(answer)} take?"),
            ("answer", " ".join(summary_lines(self.told))),
            *([("real run", duration(self.real))] if self.real else []),
            ("command", self.command),
            *([("folder", os.fsdecode(answer.folder))] if answer.folder else []),
            ("host", self.host),
            ("asked", f"{moment(answer.at)} (id {answer.id})"),
        ]

    def tables(self) -> list[Table]:
        parts = Table(tree_heading(self.told), columns("time:s", "share:.0%", "part", "line", "source"))
        for top in time_tree(self.told, self.answer.sources):
            for depth, each in top.flattened():
                parts.add(
                    duration(each.seconds), each.share, "· " * depth + each.name, each.place, each.source
                )
        notes = Table("Warnings and side effects", columns("note"))
        for line in (*self.told["warnings"], *effect_lines(self.told)):
            notes.add(line.strip())
        return [table for table in (parts, notes) if table.rows]

    def document(self) -> Document:
        about = {"id": self.answer.id, "at": self.answer.at, "data": self.answer.data, "actual": self.real}
        return {"answers": [self.told | about | {"command": self.command}], "fits": []}
