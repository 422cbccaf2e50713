"""The whole runs of named jobs, against their usual time and their deadlines."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from msgspec.structs import replace

from fptc_store import Host, Store
from fptc_store.outlines import Outline
from fptc_store.trends import JobRun
from fptc_tui.analysis.outgrowing import outlook_text
from fptc_tui.analysis.run_drift import RUNS_HEEDED, RunVerdict, comparable, verdict_text, verdicts
from fptc_tui.report.figure import Figure, Series
from fptc_tui.report.table import Amount, Table, columns
from fptc_tui.slurm.following import Look, cluster_jobs
from fptc_tui.text import duration, moment, plain, size
from fptc_tui.tree import Node, line_name

_PLOTTED = 100
_RECENT_RUNS = 7  # of each job, among which failures are named


def _state(run: JobRun) -> str:
    return ("stopped" if run.stopped else run.state) + (", late" if run.late else "")


def _timed(seconds: float | None) -> Amount:
    return Amount(duration(seconds) if seconds else "", seconds or 0)


def _tree_lines(tree: Outline, depth: int = 0) -> Iterator[str]:
    for part in tree.parts.values():
        where = f"{line_name(part.place)} " if part.place else ""
        yield f"{duration(part.seconds):>9}  {'  ' * depth}{where}{part.name}"
        yield from _tree_lines(part, depth + 1)


def run_lines(run: JobRun) -> list[str]:
    """Describe one run, with where its time went."""
    head = f"Started {moment(run.started)}: {_state(run)} after {duration(run.seconds)}."
    memory = f" Peak memory {size(run.peak_bytes)}." if run.peak_bytes else ""
    return [head + memory, *filter(None, [run.cause]), "", *_tree_lines(run.tree or Outline(""))]


@dataclass(frozen=True)
class RunHistory:
    shown: list[RunVerdict]  # oldest first
    jobs: list[list[RunVerdict]]  # the last runs of each, however they ended
    is_cut: bool

    def of(self, name: str) -> "RunHistory":
        shown = [each for each in self.shown if each.run.name == name]
        return RunHistory(shown, [job for job in self.jobs if job[-1].run.name == name], self.is_cut)

    def _last_finished(self) -> list[RunVerdict]:
        finished = ([each for each in job if each.run.state == "done"] for job in self.jobs)
        return [job[-1] for job in finished if job]

    @property
    def drifted(self) -> list[RunVerdict]:
        return [each for each in self._last_finished() if each.has_drifted]

    @property
    def late(self) -> list[JobRun]:
        return [job[-1].run for job in self.jobs if job[-1].run.late]

    def _failures(self) -> Iterator[str]:
        for run in (each.run for job in self.jobs for each in job[-_RECENT_RUNS:]):
            if run.state != "done" and not run.stopped:
                how = "failed" if run.state == "failed" else "was lost"
                yield f"The run of {run.name!r} at {moment(run.started)} {how}. {run.cause or ''}".rstrip()

    def _outlooks(self) -> Iterator[str]:
        for job in self.jobs:
            alike = max(comparable(each.run for each in job), key=lambda runs: runs[-1].started, default=None)
            yield from filter(None, [alike and outlook_text(alike)])

    def warnings(self) -> list[str]:
        late = (
            f"The latest run of {run.name!r} was late: it took {duration(run.seconds)}, "
            f"and its deadline was {duration(run.deadline)}."
            for run in self.late
        )
        unusual = (verdict_text(each) for each in self._last_finished() if each.in_a_row)
        return [*unusual, *late, *self._failures(), *self._outlooks()]

    def table(self) -> Table:
        table = Table("Runs", columns("when", "name", "state", "took:s", "usual:s", "ratio:.2f", "memory:s"))
        table.note = f"These are the latest {len(self.shown):,} runs." if self.is_cut else ""
        for each in reversed(self.shown):
            run, usual = each.run, each.usual
            figures = _timed(run.seconds), _timed(usual), usual and run.seconds / usual
            memory = Amount(size(run.peak_bytes) if run.peak_bytes else "", run.peak_bytes)
            table.add(moment(run.started), run.name, _state(run), *figures, memory, source=run)
        return table

    def figure(self, name: str) -> Figure:
        own = list(enumerate((each for each in self.shown if each.run.name == name), 1))[-_PLOTTED:]
        deadline, longest = own[-1][1].run.deadline, max(each.run.seconds for _, each in own)
        is_near = deadline and deadline < 3 * longest  # or it would flatten the rest
        series = [
            Series("usual", "line", [(i, each.usual) for i, each in own if each.usual]),
            Series("took", "points", [(i, each.run.seconds) for i, each in own if each.run.state == "done"]),
            Series("deadline", "guide", [(i, deadline) for i, _ in own if deadline and is_near]),
            Series("failed", "points", [(i, e.run.seconds) for i, e in own if e.run.state != "done"]),
        ]
        span = f"runs from {moment(own[0][1].run.started)} to {moment(own[-1][1].run.started)}"
        ticks = [i for i, _ in own]
        return Figure(plain(name), span, "seconds", [each for each in series if each.points], x_ticks=ticks)

    def document(self) -> list[dict[str, Any]]:
        kept = "id", "name", "started", "seconds", "state", "late", "stopped", "peak_bytes"
        return [
            {key: getattr(each.run, key) for key in kept}
            | {"predicted": each.run.facts.predicted or each.usual, "usual": each.usual}
            | {"tree": Node.from_stored(each.run.tree or Outline("")).document()["parts"]}
            for each in self.shown
        ]

    def accept(self, store: Store) -> None:
        for each in self.drifted:
            store.trends.append(replace(each.run, accepted=True))


def _unrecorded(store: Store, look: Look) -> list[JobRun]:
    """List the runs that have died, and whose ends nobody has recorded yet."""
    jobs = *store.registry.unended(), *cluster_jobs(store, 0, look)
    return [job.as_run() for job in jobs if job.facts and job.state in ("lost", "failed")]


def run_history(
    store: Store,
    name: str | None = None,
    most: int | None = None,
    host: Host | None = None,
    look: Look | None = None,
) -> RunHistory:
    """Gather the runs on every machine that shares the store, or on those like `host`."""
    dead, name = _unrecorded(store, look or Look()), name and plain(name)
    kept = store.trends.read(name, most and most + RUNS_HEEDED)
    runs = sorted({run.id: run for run in (*dead, *kept)}.values(), key=lambda run: run.started)
    hardware = host and (host.parts.get("cpu"), host.parts.get("cores"))
    runs = [run for run in runs if name in (None, run.name) and hardware in (None, run.facts.hardware)]
    judged = {each.run.id: each for alike in comparable(runs) for each in verdicts(alike)}
    every, jobs = [judged.get(run.id) or RunVerdict(run) for run in runs], dict[object, list[RunVerdict]]()
    for each in every:
        jobs.setdefault((each.run.name, each.run.facts.source), []).append(each)
    shown = every[-most:] if most else every
    return RunHistory(shown, list(jobs.values()), len(shown) < len(every))
