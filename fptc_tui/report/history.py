"""Tracked fits against their predictions."""

from dataclasses import dataclass
from typing import Any

from fptc_store import TrackedFit
from fptc_tui.analysis.trend import by_job, drift_warning, predictions
from fptc_tui.report.figure import Figure, Series
from fptc_tui.report.table import Table, columns
from fptc_tui.text import moment, plain

NO_HISTORY = "No fits are tracked yet. Wrap your own in `with fptc_tui.track(model, X, y, name=...)`."
_PLOTTED = 100


@dataclass(frozen=True)
class History:
    fits: list[tuple[TrackedFit, float | None]]  # oldest first, each with its prediction
    drift: list[str]

    def table(self) -> Table:
        names = "when", "name", "rows:,d", "predicted s:.3g", "actual s:.3g", "ratio:.2f", "model"
        table = Table("Tracked fits", columns(*names), " ".join(self.drift))
        for fit, predicted in reversed(self.fits):
            figures = fit.rows, predicted, fit.seconds, predicted and fit.seconds / predicted
            table.add(moment(fit.at), fit.name, *figures, fit.model, source=fit)
        return table

    def figure(self, name: str) -> Figure:
        own = list(enumerate((pair for pair in self.fits if pair[0].name == name), 1))[-_PLOTTED:]
        series = [
            Series("predicted", "line", [(i, predicted) for i, (_, predicted) in own if predicted]),
            Series("actual", "points", [(i, fit.seconds) for i, (fit, _) in own]),
        ]
        span = f"fits from {moment(own[0][1][0].at)} to {moment(own[-1][1][0].at)}"
        return Figure(
            plain(name), span, "seconds", [s for s in series if s.points], x_ticks=[i for i, _ in own]
        )

    def document(self) -> dict[str, Any]:
        kept = "name", "model", "rows", "features", "seconds", "iterations", "params", "at"
        fits = [
            {**{key: getattr(fit, key) for key in kept}, "predicted": predicted}
            for fit, predicted in self.fits
        ]
        return {"fits": fits, "drift": bool(self.drift), "warnings": self.drift}


def history_of(fits: list[TrackedFit]) -> History:
    jobs = by_job(fits)
    pairs = [pair for job in jobs for pair in zip(job, predictions(job), strict=True)]
    return History(sorted(pairs, key=lambda pair: pair[0].at), list(filter(None, map(drift_warning, jobs))))
