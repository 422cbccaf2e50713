"""Records by host fingerprint. docs/store.md lists the keys."""

import os
from typing import TypeVar

import msgspec

from fptc_store import folder
from fptc_store.answers import Answers
from fptc_store.errors import explained
from fptc_store.jobs import JobRegistry
from fptc_store.journal import Journal
from fptc_store.key_values import KeyValueStore, Write
from fptc_store.outlines import Outlines
from fptc_store.records import Calibration, Evaluation, Host, HostResults, Timing
from fptc_store.submissions import Submissions
from fptc_store.trends import Trends

Record = TypeVar("Record")
Run = Calibration | Evaluation


def _text(record: object) -> str:
    return msgspec.json.encode(record).decode()


def _run_key(fingerprint: str, run: Run) -> str:
    return f"{fingerprint}/{'calibration' if isinstance(run, Calibration) else 'evaluation'}/{run.id}"


def _host_change(host: Host) -> Write:
    return Write(f"host/{host.fingerprint}", _text(host))


def _timing_key(fingerprint: str, run_id: str, timing: Timing) -> str:
    return f"{fingerprint}/timing/{run_id}/{timing.round}/{timing.features}/{timing.rows}"


class Store:
    """All that is kept in one folder. Reading never creates or changes anything."""

    def __init__(self, path: str | os.PathLike[str] | None = None) -> None:
        self.path = folder.locate(path)
        self.database = KeyValueStore(self.path)
        self.journal = Journal(self.path)
        self.registry = JobRegistry(self.path)
        self.slurm_registry = JobRegistry(self.path, of_slurm=True)
        self.trends = Trends(self.path)
        self.answers = Answers(self.path)
        self.submissions = Submissions(self.path)

    def outlines(self, subject: str) -> Outlines:
        return Outlines(self.path, subject)

    def _read(self, prefix: str, kind: type[Record]) -> dict[str, Record]:
        decoder = msgspec.json.Decoder(kind)
        with explained(self.path):
            return {key: decoder.decode(text) for key, text in self.database.read(prefix).items()}

    def hosts(self) -> list[Host]:
        """List the hosts, the most recently seen first."""
        hosts = [*self.journal.hosts(), *self._read("host/", Host).values()]
        return sorted({host.fingerprint: host for host in hosts}.values(), key=lambda host: -host.seen)

    def calibrations(self, fingerprint: str) -> list[Calibration]:
        """List them, the most recently asked for first."""
        runs = self._read(f"{fingerprint}/calibration/", Calibration).values()
        return sorted(runs, key=lambda run: -run.updated)

    def evaluations(self, fingerprint: str) -> list[Evaluation]:
        """List them, the most recently asked for first."""
        runs = self._read(f"{fingerprint}/evaluation/", Evaluation).values()
        return sorted(runs, key=lambda run: -run.updated)

    def timings(self, fingerprint: str, run_id: str) -> list[Timing]:
        return list(self._read(f"{fingerprint}/timing/{run_id}/", Timing).values())

    def count_timings(self, fingerprint: str, run_id: str) -> int:
        return self.database.count(f"{fingerprint}/timing/{run_id}/")

    def slopes(self, fingerprint: str, run_id: str) -> dict[int, list[float]]:
        found = self._read(f"{fingerprint}/slopes/{run_id}", dict[int, list[float]])
        return next(iter(found.values()), {})

    def results(self, host: Host) -> HostResults:
        fingerprint = host.fingerprint
        results = HostResults(host, self.calibrations(fingerprint), self.evaluations(fingerprint))
        runs: list[Run] = [*results.calibrations, *results.evaluations]
        results.timings = {run.id: [] for run in runs}
        for key, timing in self._read(f"{fingerprint}/timing/", Timing).items():
            results.timings.get(key.split("/")[2], []).append(timing)
        results.fits = self.journal.read(fingerprint)
        return results

    def save_host(self, host: Host) -> None:
        self.database.write(_host_change(host))

    def save_run(self, host: Host, run: Run) -> None:
        self.database.write(_host_change(host), Write(_run_key(host.fingerprint, run), _text(run)))

    def add_timing(self, fingerprint: str, run_id: str, timing: Timing, again: bool = False) -> None:
        """Store a timing."""
        # A timing that is already stored stays as it is, unless its fit was tried `again`.
        self.database.write(Write(_timing_key(fingerprint, run_id, timing), _text(timing), if_new=not again))

    def save_slopes(self, fingerprint: str, run_id: str, slopes: dict[int, list[float]]) -> None:
        self.database.write(Write(f"{fingerprint}/slopes/{run_id}", _text(slopes)))

    def delete_run(self, fingerprint: str, run: Run) -> None:
        keys = [*self.database.read(f"{fingerprint}/timing/{run.id}/"), f"{fingerprint}/slopes/{run.id}"]
        self.database.write(*(Write(key, None) for key in (*keys, _run_key(fingerprint, run))))

    def merge(self, results: HostResults) -> int:
        """Add what is new, keep what is here, and return the number of records changed."""
        fingerprint = results.host.fingerprint
        stored = self.results(results.host)
        changes = {}
        if all(host.fingerprint != fingerprint for host in self.hosts()):
            changes[f"host/{fingerprint}"] = _text(results.host)
        ours: list[Run] = [*stored.calibrations, *stored.evaluations]
        theirs: list[Run] = [*results.calibrations, *results.evaluations]
        totals = {run.id: run.total for run in ours}
        for run in theirs:
            if run.total > totals.get(run.id, 0):
                changes[_run_key(fingerprint, run)] = _text(run)
            held = {timing.key for timing in stored.timings.get(run.id, []) if timing.seconds}
            failed = {timing.key for timing in stored.timings.get(run.id, [])} - held
            for timing in results.timings.get(run.id, []):
                if timing.key not in held and (timing.seconds or timing.key not in failed):
                    changes[_timing_key(fingerprint, run.id, timing)] = _text(timing)
        known = {fit.id for fit in stored.fits}
        fits = [fit for fit in results.fits if fit.id not in known]
        if changes:
            self.database.write(*(Write(key, text) for key, text in changes.items()))
        if fits:
            self.journal.append(results.host, fits)
        return len(changes) + len(fits)
