"""The answers to requests, and their JSON."""

from dataclasses import dataclass, field, replace
from typing import Self

from msgspec import structs

from fptc_tui.predict.core.basis import Basis, Change
from fptc_tui.predict.core.estimate import Estimate
from fptc_tui.predict.core.option import Advice
from fptc_tui.predict.core.placed import Placed
from fptc_tui.predict.core.repriced_options import script_options
from fptc_tui.report.answers import INCOMPLETE, Document, interval_text
from fptc_tui.report.documents import facts_of, figures_of
from fptc_tui.text import duration


@dataclass(frozen=True, kw_only=True)
class Result:
    estimate: Estimate
    model: str  # as it was typed
    deadline: float | None

    def placed(self, where: Placed, cores: int | None) -> Self:
        """Return it as an answer about a partition."""
        return replace(self, estimate=where.applied_to(self.estimate, cores))


@dataclass(frozen=True, kw_only=True)
class PredictResult(Result):
    basis: Basis
    scaling: dict[int, Estimate]
    curve: dict[int, Estimate] = field(default_factory=dict)
    fingerprint: str  # this and the next two are as in a KeptAnswer
    subject: str | None
    settings: list[str] = field(default_factory=list)
    id: str | None = None  # once the store has kept it

    def placed(self, where: Placed, cores: int | None) -> Self:
        return replace(super().placed(where, cores), basis=structs.replace(self.basis, placed=where))

    def document(self) -> Document:
        figures = figures_of(self.estimate, self.deadline, self.curve, self.scaling)
        return {"id": self.id} | figures | facts_of(self.estimate, self.model)


@dataclass(frozen=True, kw_only=True)
class PlanResult(Result):
    """A plan's answer. When nothing fits, `rows` is 0, and `estimate` is of the least that was considered."""

    rows: int | None = None  # a script has none
    all_rows: int = 0
    headroom_rows: int | None = None
    params: dict[str, int] = field(default_factory=dict)
    vary: str = "rows"
    advice: Advice | None = None  # if the options were asked for

    @classmethod
    def of_script(cls, result: PredictResult, deadline: float) -> "PlanResult":
        advice = script_options(result.basis, Change(), deadline)
        return cls(estimate=result.estimate, model=result.model, deadline=deadline, advice=advice)

    def document(self) -> Document:
        found = self.estimate
        has_times = found.complete if self.rows is None else self.rows
        return {
            **{key: getattr(self, key) for key in ("rows", "params", "headroom_rows", "model")},
            **{key: getattr(found, key) if has_times else None for key in ("seconds", "low", "high")},
            **{key: getattr(found, key) for key in ("method", "cores", "host", "partition", "warning_codes")},
            "warnings": list(map(str, found.warnings)),
            **(self.advice or Advice()).document(),
        }

    @property
    def is_met(self) -> bool:
        return bool(self.rows or (self.advice and any(each.meets_deadline for each in self.advice.options)))

    def sentences(self) -> list[str]:
        deadline = duration(self.deadline)
        if not self.estimate.complete and not self.rows:
            return [f"No plan can be made. {INCOMPLETE}"]
        if not self.rows:
            least = f"even the fewest {self.vary} may take {duration(self.estimate.high)}"
            return [f"Nothing fits in {deadline}: {least}."]
        setting = "".join(f" with {key}={value}" for key, value in self.params.items())
        fitting = f"{self.rows:,} of {self.all_rows:,} rows{setting} fit in {deadline}"
        headroom = (
            [f"The data could grow to about {self.headroom_rows:,} rows."] if self.headroom_rows else []
        )
        return [f"{fitting}: about {interval_text(self.document())}.", *headroom]
