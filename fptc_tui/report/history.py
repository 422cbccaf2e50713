"""Tracked fits against their predictions."""

from dataclasses import dataclass
from typing import Any

from msgspec.structs import replace

from fptc_store import Host, Store, TrackedFit
from fptc_tui.analysis.trend import accepted, drift, drift_warning, prediction
from fptc_tui.masking import mask_params
from fptc_tui.measure.carrying import Carried, carried_fits, kin_of
from fptc_tui.report.figure import Figure, Series
from fptc_tui.report.table import Table, columns
from fptc_tui.text import counted, moment, plain

NO_HISTORY = (
    "No fits are tracked yet. Run a script with `fptc-tui watch`, "
    "or wrap a fit in `with fptc_tui.track(model, X, y, name=...)`."
)
_PLOTTED = 100
_READ_FOR_DRIFT = 1000  # of each file, in which several names may have fits


def masked_fit(fit: TrackedFit) -> TrackedFit:
    """Mask its secrets, which earlier releases stored as they were."""
    return replace(fit, params=mask_params(fit.params))


@dataclass(frozen=True)
class History:
    host: Host
    fits: list[tuple[Carried, float | None]]  # the latest, oldest first, each with its prediction
    total: int
    drifted: list[list[Carried]]  # all the fits of each job that has

    def warnings(self) -> list[str]:
        return [drift_warning([each.fit for each in job]) or "" for job in self.drifted]

    def _notes(self) -> list[str]:
        changes = dict.fromkeys(change for each, _ in self.fits for change in each.changes(self.host, {}))
        carried = f"Some of these fits were made under other conditions ({'; '.join(changes)})."
        cut = (
            f"These are the latest {len(self.fits):,} of {counted(self.total, 'fit')}. "
            "`fptc-tui history --limit N` shows more, and `--all` shows every one."
        )
        return [
            *self.warnings(),
            *([carried] if changes else []),
            *([cut] if len(self.fits) < self.total else []),
        ]

    def table(self) -> Table:
        names = "when", "name", "rows:,d", "predicted s:.3g", "actual s:.3g", "ratio:.2f", "model"
        table = Table("Tracked fits", columns(*names), plain(" ".join(self._notes())))
        for each, predicted in reversed(self.fits):
            fit = each.fit
            figures = fit.rows, predicted, fit.seconds, predicted and fit.seconds / predicted
            table.add(
                moment(fit.at),
                fit.name,
                *figures,
                fit.model + (", several" if fit.several else ""),
                source=fit,
            )
        return table

    def figure(self, name: str) -> Figure:
        named = ((each.fit, predicted) for each, predicted in self.fits if each.fit.name == name)
        own = list(enumerate(named, 1))[-_PLOTTED:]
        series = [
            Series("predicted", "line", [(i, predicted) for i, (_, predicted) in own if predicted]),
            Series("actual", "points", [(i, fit.seconds) for i, (fit, _) in own]),
        ]
        span = f"fits from {moment(own[0][1][0].at)} to {moment(own[-1][1][0].at)}"
        return Figure(
            plain(name), span, "seconds", [s for s in series if s.points], x_ticks=[i for i, _ in own]
        )

    def document(self) -> dict[str, Any]:
        kept = "name", "model", "rows", "features", "seconds", "iterations", "at", "several"
        fits = [
            {key: getattr(each.fit, key) for key in kept}
            | {"params": mask_params(each.fit.params)}
            | {"predicted": predicted, "changed": each.changes(self.host, {})}
            for each, predicted in self.fits
        ]
        return {"fits": fits, "total": self.total, "drift": bool(self.drifted), "warnings": self.warnings()}

    def accept(self, store: Store) -> None:
        """Start each drifted job again from the fits that drifted."""
        for job in self.drifted:
            hosts = {each.fit.id: each.host for each in job}
            for fit in accepted([each.fit for each in job]):
                store.journal.append(hosts[fit.id], [fit])


def history_of(store: Store, host: Host, name: str | None = None, most: int | None = None) -> History:
    read = most and most + _READ_FOR_DRIFT
    every = carried_fits(store, host, name=name, most=read)
    is_cut = read and len(every) >= read - _PLOTTED  # an accepted fit has two lines
    kin = kin_of(store, host) if is_cut else []
    unread = sum(store.journal.count_before(each.fingerprint, name, read or 0) for each in kin)
    jobs: dict[object, list[Carried]] = {}
    latest, pairs = {}, []
    for place, each in enumerate(every):
        fit = each.fit
        # Without a name, only the columns tell one job from another.
        subject = (
            fit.name,
            fit.job,
            fit.several,
            (fit.features, fit.classes) if fit.name == fit.model else None,
        )
        job = latest[subject] = jobs.setdefault((subject, each.host.fingerprint, *fit.libraries.items()), [])
        if most is None or place >= len(every) - most:
            pairs.append((each, prediction(fit, [earlier.fit for earlier in job[-10:]])))
        job.append(each)
    drifted, held_against = [], dict[str, float]()
    for job in latest.values():
        if found := drift([each.fit for each in job]):
            drifted.append(job)
            # So that the table shows the ratios that the warning speaks of.
            held_against |= dict(zip((each.fit.id for each in job[::-1]), found.expected[::-1], strict=False))
    pairs = [(each, held_against.get(each.fit.id, predicted)) for each, predicted in pairs]
    return History(host, pairs, len(every) + unread, drifted)
