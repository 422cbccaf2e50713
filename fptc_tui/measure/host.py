"""A host is its hardware and libraries. Its name is only a label."""

import os
import platform
import sys
import time
from functools import cache
from pathlib import Path

import psutil

from fptc_store import Host, Store, digest, folder
from fptc_tui.errors import InputError, suggest
from fptc_tui.measure.limits import allotted_cores
from fptc_tui.text import plain

_THREAD_LIMITS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "BLIS_NUM_THREADS")


def _cpu_model() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    if cpuinfo.exists():
        with cpuinfo.open() as lines:
            for line in lines:
                if line.startswith(("model name", "CPU part")):
                    return line.partition(":")[2].strip()
    return platform.machine()


def _version(module: str, distribution: str) -> str:
    if version := getattr(sys.modules.get(module), "__version__", None):
        return version
    # From the metadata, because importing scikit-learn takes seconds.
    from importlib import metadata

    return metadata.version(distribution)


def _blas() -> str:
    import numpy

    blas = numpy.show_config(mode="dicts")["Build Dependencies"]["blas"]
    return f"{blas.get('name')} {blas.get('version')}"


def speed_parts() -> dict[str, str]:
    """Return the parts of the fingerprint that can be told without importing anything."""
    limits = [f"{name}={os.environ[name]}" for name in _THREAD_LIMITS if os.environ.get(name)]
    return {"cpu": _cpu_model(), "cores": str(allotted_cores()), "thread limits": " ".join(limits) or "none"}


@cache
def _parts() -> dict[str, str]:
    speed = speed_parts()
    return {
        "cpu": speed["cpu"],
        "cores": speed["cores"],
        # Rounded, as the usable total moves a little from boot to boot.
        "memory": f"{psutil.virtual_memory().total / 2**30:.0f} GiB",
        "system": f"{platform.system()} {platform.machine()}",
        "python": platform.python_version(),
        "blas": _blas(),
        "numpy": _version("numpy", "numpy"),
        "scipy": _version("scipy", "scipy"),
        "scikit-learn": _version("sklearn", "scikit-learn"),
        "thread limits": speed["thread limits"],
    }


def this_host() -> Host:
    return Host(
        digest(_parts()),
        plain(folder.node_name()),
        _parts(),
        time.time(),
        in_cluster=bool(folder.slurm_job()),
    )


def differences(before: Host, after: Host) -> list[str]:
    return [
        f"{part}: {before.parts.get(part, 'unknown')} → {value}"
        for part, value in after.parts.items()
        if before.parts.get(part) != value
    ]


def previous_host(store: Store) -> Host | None:
    """Return the last other fingerprint that was measured here: not imported, and no cluster's node."""
    here = this_host()
    others = [
        host
        for host in store.hosts()
        if not (host.imported or host.in_cluster) and host.fingerprint != here.fingerprint
    ]
    return min(others, key=lambda host: host.label != here.label, default=None)


def change_notice(store: Store) -> str | None:
    """Say what changed, while this host has no results and an earlier fingerprint has."""
    here, before = this_host(), previous_host(store)
    if (
        before is None
        or here.in_cluster
        or any(host.fingerprint == here.fingerprint for host in store.hosts())
    ):
        return None
    return (
        f"The host fingerprint changed ({'; '.join(differences(before, here))}). "
        f"The earlier results are kept: see `fptc-tui report --host {before.fingerprint}`."
    )


def other_host(store: Store, name: str | None) -> Host | None:
    """Find a host by its name, or return None for this one."""
    found = None if name is None else find_host(store, name)
    return found if found and found.fingerprint != this_host().fingerprint else None


def find_host(store: Store, name: str | None) -> Host:
    """Find a host by label or by the start of a fingerprint. No name, or `here`, is this host."""
    here = this_host()
    if name is None or name == "here":
        return here
    seen = *store.hosts(), here
    hosts = {host.fingerprint: host for host in seen}
    labelled = {host.fingerprint for host in seen if host.label.lower() == name.lower()}
    found = [hosts[fingerprint] for fingerprint in sorted(labelled)] or [
        host for host in hosts.values() if name and host.fingerprint.startswith(name.lower())
    ]
    if not found:
        names = [*(host.label for host in hosts.values()), *hosts]
        raise InputError(f"No host is named {name!r}. {suggest(name, names)}")
    if len(found) > 1:
        choices = ", ".join(host.fingerprint for host in found)
        raise InputError(f"{name!r} names several hosts. Give one of their fingerprints: {choices}.")
    return found[0]
