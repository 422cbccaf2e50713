"""The kept answers, and what the real runs then took."""

import math
import os
from dataclasses import dataclass
from pathlib import PurePath

from msgspec.structs import replace

from fptc_store import Host, Store
from fptc_store.answers import KeptAnswer
from fptc_tui.masking import mask_words, masked, secrets_in
from fptc_tui.predict.outcomes import correction_from, outcomes, real_seconds
from fptc_tui.report.answers import Document, peak_text, scale_text, time_text
from fptc_tui.report.history import History, history_of
from fptc_tui.report.table import Amount, Table, columns
from fptc_tui.text import counted, duration, moment

MOST_ANSWERS = 200
_MOST_FITS = 200


def without_secrets(answer: KeptAnswer) -> KeptAnswer:
    words, script = ([os.fsdecode(word) for word in each] for each in (answer.words, answer.script))
    known = secrets_in([*words, "", *script])
    return replace(
        answer,
        document=masked(answer.document, known),
        words=list(map(os.fsencode, mask_words(words))),
        script=list(map(os.fsencode, mask_words(script))),
        settings=mask_words(answer.settings),
        sources=masked(answer.sources, known),
    )


def kept_answers(store: Store, most: int = MOST_ANSWERS) -> list[KeptAnswer]:
    """Return the latest, newest first. Those from before secrets were masked have no `blocked`."""
    found = store.answers.latest(most)
    return [each if "blocked" in each.document else without_secrets(each) for each in found]


def title_of(answer: KeptAnswer) -> str:
    told = answer.document
    where = f" at {told['partition'] or told['host']}" if told["partition"] or told["host"] else ""
    if told["method"] == "rehearsal":
        first, *rest = map(os.fsdecode, answer.script or [told["model"]])
        return " ".join([PurePath(first).name, *rest]) + scale_text(told) + where
    shape = f"{told['rows']:,} × {told['features']:,}"
    settings = f" ({', '.join(answer.settings)})" if answer.settings else ""
    return f"{told['model']}{settings} on {answer.data or shape}{where}"


def record_line(store: Store, host: Host) -> str:
    """Say how often a host's intervals have held, and what its answers have learned from that."""
    if not (found := outcomes(store, host.fingerprint)):
        return ""
    held, correction = sum(each.held for each in found), correction_from(found)
    line = f"On this host the interval held for {held} of {counted(len(found), 'answer')} that then ran."
    if not correction:
        return line
    return (
        f"{line} From those, new answers are moved by {correction.bias - 1:+.0%}, "
        f"and their margin for this host's pace is {correction.scale:.1f} times the usual."
    )


def interval_bar(answer: Document, least: float, most: float, width: int) -> str:
    """Draw an interval on a logarithmic axis."""

    def place(seconds: float) -> int:
        return round((width - 1) * math.log(seconds / least) / max(math.log(most / least), 1e-9))

    low, middle, high = (place(answer[key]) for key in ("low", "seconds", "high"))
    return ("·" * low + "━" * (middle - low) + "●" + "━" * (high - middle)).ljust(width, "·")


def _verdict(answer: Document) -> str:
    if not (answer["deadline_seconds"] and answer["complete"]):
        return ""
    return f"{'meets' if answer['meets_deadline'] else 'misses'} {duration(answer['deadline_seconds'])}"


def bars_table(rows: list[tuple[KeptAnswer, Document]], real: dict[str, float], width: int) -> Table:
    """List the answers with their bars. Each answer comes with the figures to show for it."""
    known = [told for _, told in rows if told["complete"]]
    least, most = (
        min((told["low"] for told in known), default=1),
        max((told["high"] for told in known), default=1),
    )
    axis = duration(least) + duration(most).rjust(width - len(duration(least))) if known else ""
    table = Table(
        "Answers", columns("answer", "time:s", f"{axis}:s", "deadline", *(["real:s"] if real else []))
    )
    for answer, told in rows:
        seconds = Amount(time_text(told), told["seconds"] if told["complete"] else math.inf)
        drawn = interval_bar(told, least, most, width) if told["complete"] else "incomplete".center(width)
        bar = Amount(drawn, seconds.value)
        took = Amount(duration(real[answer.id]) if answer.id in real else "", real.get(answer.id, 0))
        table.add(title_of(answer), seconds, bar, _verdict(told), *([took] if real else []), source=answer)
    return table


@dataclass(frozen=True)
class Predictions:
    host: Host
    answers: list[KeptAnswer]  # newest first
    real: dict[str, float]
    history: History
    record: str

    @classmethod
    def of(cls, store: Store, host: Host, every_host: bool) -> "Predictions":
        answers = [a for a in kept_answers(store) if every_host or a.fingerprint == host.fingerprint]
        history = history_of(store, host, most=_MOST_FITS)
        return cls(host, answers, real_seconds(store, answers), history, record_line(store, host))

    def facts(self) -> list[tuple[str, str]]:
        parts = ((name, self.host.parts.get(name, "unknown")) for name in ("cpu", "cores", "memory"))
        record = [("record", self.record)] if self.record else []
        return [("host", f"{self.host.label} (fingerprint {self.host.fingerprint})"), *parts, *record]

    def _answers_table(self) -> Table:
        names = "asked", "answer", "cores:d", "predicted s:.3g", "low s:.3g", "high s:.3g", "actual s:.3g"
        table = Table("Answers", columns(*names, "memory:s", "deadline", "method", "id"))
        table.note = (
            "Low to high is a 90% interval, and an incomplete answer has only its lower bound. "
            "The actual time is that of the next tracked fit or watched run."
        )
        held = []
        for answer in self.answers:
            told, real = answer.document, self.real.get(answer.id)
            likely, high = (told[key] if told["complete"] else None for key in ("seconds", "high"))
            times = likely, told["low"], high, real
            method = told["method"] + ("" if told["complete"] else ", incomplete")
            cells = told["cores"], *times, peak_text(told), _verdict(told), method
            table.add(moment(answer.at), title_of(answer), *cells, answer.id)
            held += [told["low"] <= real <= told["high"]] if real and told["complete"] else []
        table.lead = (
            f"The interval held for {sum(held)} of the {len(held)} that were then run." if held else ""
        )
        return table

    def tables(self) -> list[Table]:
        """List the tables that have rows."""
        warnings = Table("Warnings", columns("asked", "answer", "warning"))
        for answer in self.answers:
            for warning in answer.document["warnings"]:
                warnings.add(moment(answer.at), title_of(answer), warning)
        return [table for table in (self._answers_table(), warnings, self.history.table()) if table.rows]

    def document(self) -> Document:
        answers = [
            each.document
            | {"id": each.id, "at": each.at, "data": each.data, "actual": self.real.get(each.id)}
            for each in self.answers
        ]
        return {"answers": answers, "fits": self.history.document()["fits"]}
