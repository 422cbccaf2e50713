"""The hosts and runs in a store, and two hosts side by side."""

from fptc_store import Calibration, Evaluation, Host, Store
from fptc_tui.analysis.slopes import slope_groups
from fptc_tui.errors import InputError
from fptc_tui.measure.host import differences, this_host
from fptc_tui.report.table import Amount, Table, columns
from fptc_tui.text import moment


def known_hosts(store: Store) -> list[Host]:
    """List the hosts, this one first."""
    here = this_host()
    return [here, *(host for host in store.hosts() if host.fingerprint != here.fingerprint)]


def origin(host: Host) -> str:
    if host.fingerprint == this_host().fingerprint:
        return "here"
    return "imported" if host.imported else "cluster" if host.in_cluster else "earlier"


def hosts_table(store: Store) -> Table:
    table = Table("Hosts", columns("label", "fingerprint", "origin", "cores", "calibrated", "cpu"))
    for host in known_hosts(store):
        models = ", ".join(sorted({run.model for run in store.calibrations(host.fingerprint)})) or "no"
        cores, cpu = host.parts.get("cores"), host.parts.get("cpu")
        table.add(host.label, host.fingerprint, origin(host), cores, models, cpu, source=host)
    return table


def runs_table(store: Store) -> Table:
    table = Table("Runs", columns("run", "started", "model", "on", "done", "host"))
    for host in known_hosts(store):
        results = store.results(host)
        runs: list[Calibration | Evaluation] = [*results.calibrations, *results.evaluations]
        for run in runs:
            subject = f"{run.preset} preset" if isinstance(run, Calibration) else run.dataset.name
            where = "here" if origin(host) == "here" else f"{host.label} ({origin(host)})"
            done = Amount(f"{len(results.timings[run.id])}/{run.total}", len(results.timings[run.id]))
            table.add(run.id, moment(run.created), run.model, subject, done, where, source=(host, run))
    return table


def _medians(store: Store, host: Host) -> dict[tuple[str, int], float]:
    """Return the median slope for each model and width, from the latest calibration that has it."""
    found: dict[tuple[str, int], float] = {
        (run.model, group.features): group.median
        for run in reversed(store.calibrations(host.fingerprint))
        for group in slope_groups(run, store.timings(host.fingerprint, run.id))
    }
    if not found:
        raise InputError(
            f"Host {host.label!r} ({host.fingerprint}) has no slopes to compare. Calibrate it first."
        )
    return found


def comparison(store: Store, first: Host, second: Host) -> Table:
    a, b = _medians(store, first), _medians(store, second)
    note = "B/A above 1 means that B is slower. "
    if not a.keys() & b.keys():
        note += "These hosts share no feature count; calibrate both with the same preset. "
    note += f"From A to B: {'; '.join(differences(first, second)) or 'no difference'}."
    table = Table(
        f"Slopes of A, {first.label} ({first.fingerprint}), and B, {second.label} ({second.fingerprint})",
        columns("model", "features:d", "A:.3e", "B:.3e", "B/A:.2f"),
        note,
    )
    for key in sorted(a.keys() | b.keys()):
        table.add(*key, a.get(key), b.get(key), b[key] / a[key] if key in b and a.get(key) else None)
    return table
