"""A kept answer under other rows, trees, cores or another deadline."""

from dataclasses import dataclass

import msgspec
from msgspec.structs import replace

from fptc_store.answers import KeptAnswer
from fptc_tui.errors import InputError
from fptc_tui.log import swallowing
from fptc_tui.predict.core.basis import Basis, Change
from fptc_tui.predict.core.option import Advice
from fptc_tui.predict.core.placed import Placed
from fptc_tui.predict.core.repriced_options import script_options
from fptc_tui.report.answers import INCOMPLETE, Document, interval_text
from fptc_tui.report.commands import command_of, plan_words
from fptc_tui.report.documents import figures_of
from fptc_tui.text import duration

_NO_BASIS = "This answer cannot be priced again. Ask the question anew."


def basis_of(answer: KeptAnswer) -> Basis | None:
    with swallowing("reading what an answer was priced from", msgspec.DecodeError):
        basis, partition = msgspec.json.decode(answer.basis, type=Basis), answer.document["partition"]
        # An earlier release kept the partition only in the JSON.
        return replace(basis, placed=Placed(partition)) if partition and not basis.placed else basis
    return None


@dataclass(frozen=True)
class WhatIf:
    answer: KeptAnswer
    change: Change
    other_deadline: float | None = None

    @property
    def _basis(self) -> Basis:
        if not (basis := basis_of(self.answer)):
            raise InputError(_NO_BASIS)
        return basis

    @property
    def deadline(self) -> float | None:
        return self.other_deadline or self.answer.document["deadline_seconds"]

    def document(self) -> Document:
        told, change, deadline = self.answer.document, self.change, self.deadline
        if change == Change():
            meets = deadline and told["complete"] and told["high"] <= deadline
            curve = told["curve"]
            if not curve and told["rows"] and (basis := basis_of(self.answer)):  # only JSON asks for one
                curve = figures_of(basis.estimate(change), None, basis.curve(change), basis.scaling(change))[
                    "curve"
                ]
            return told | {"deadline_seconds": deadline, "meets_deadline": meets, "curve": curve}
        basis = self._basis
        return told | figures_of(basis.estimate(change), deadline, basis.curve(change), basis.scaling(change))

    def command(self) -> str:
        """Write the command that asks this question afresh."""
        change, deadline = self.change, self.other_deadline
        changes = {
            "--rows": change.rows,
            "--scale": change.scale and f"{change.scale:g}",
            "--cores": change.cores,
        }
        if change.rounds:
            changes[f"--param {self._basis.rounds_parameter or 'n_estimators'}"] = change.rounds
        changes["--deadline"] = deadline and f"{deadline:.10g}s"
        return command_of(self.answer, {option: str(value) for option, value in changes.items() if value})

    def plan_deadline(self) -> float:
        if not self.deadline:
            raise InputError("A plan needs a deadline. Press i, and give one.")
        return self.deadline

    def script_advice(self) -> Advice:
        return script_options(self._basis, self.change, self.plan_deadline())

    def plan_words(self) -> list[str] | None:
        """Give the arguments of `plan --options`, unless the data or the model is not at hand."""
        if self.change.rows or self.change.rounds or not self.answer.document["complete"]:
            return None
        return plan_words(self.answer, self.plan_deadline(), self.change.cores)

    def sbatch_lines(self) -> list[str]:
        return self._basis.estimate(self.change).sbatch().splitlines()

    def plan_lines(self) -> list[str]:
        basis, change, deadline = self._basis, self.change, self.plan_deadline()
        if not self.answer.document["complete"]:
            return [f"No plan can be made. {INCOMPLETE}"]

        def line(count: int, what: str, changed: Change) -> str:
            if not count:
                return f"No number of {what} is few enough."
            return f"Up to {count:,} {what}: about {interval_text(vars(basis.estimate(changed)))}."

        rows = basis.most_rows(change, deadline)
        lines = [f"To end within {duration(deadline)}:", "", line(rows, "rows", replace(change, rows=rows))]
        if basis.rounds:
            rounds = basis.most_rounds(change, deadline)
            lines.append(line(rounds, basis.rounds_noun, replace(change, rounds=rounds)))
        closer = (
            "This is from the one probe. `fptc-tui plan` probes again near the answer, and so may allow more."
        )
        return [*lines, "", closer]
