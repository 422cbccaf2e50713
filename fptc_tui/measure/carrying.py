"""Tracked fits follow a machine from one fingerprint to the next."""

from dataclasses import dataclass

from fptc_store import Host, Store, TrackedFit
from fptc_tui.measure.host import differences

_SAME_MACHINE = "cpu", "system"


@dataclass(frozen=True)
class Carried:
    fit: TrackedFit
    host: Host  # as it was then

    def changes(self, host: Host, libraries: dict[str, str]) -> list[str]:
        then = self.fit.libraries
        upgrades = [
            f"{name}: {then.get(name, 'unknown')} → {version}"
            for name, version in libraries.items()
            if then.get(name) != version
        ]
        return differences(self.host, host) + upgrades


def kin_of(store: Store, host: Host) -> list[Host]:
    """List a host, and the others that have tracked fits on its processor."""
    others = [
        other
        for other in store.journal.hosts()
        if other.fingerprint != host.fingerprint
        and not (other.imported or host.imported)
        and all(other.parts.get(part) == host.parts.get(part) for part in _SAME_MACHINE)
    ]
    return [host, *others]


def carried_fits(
    store: Store, host: Host, job: str = "*", name: str | None = None, most: int | None = None
) -> list[Carried]:
    """List a job's fits on this processor, under any limits or libraries, oldest first."""
    found = [
        Carried(fit, each)
        for each in kin_of(store, host)
        for fit in store.journal.read(each.fingerprint, job, name, most)
    ]
    return sorted(found, key=lambda each: each.fit.at)
