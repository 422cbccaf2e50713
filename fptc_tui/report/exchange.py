"""One host's results as a versioned JSON file."""

from pathlib import Path
from typing import Literal

import msgspec
from msgspec.structs import replace

from fptc_store import FORMAT, Host, HostResults, Store, digest
from fptc_store.folder import Versioned
from fptc_tui.errors import InputError
from fptc_tui.measure.host import this_host
from fptc_tui.report.export import write_file
from fptc_tui.report.history import masked_fit
from fptc_tui.text import counted, plain, size

MAX_BYTES = 200_000_000


class Export(Versioned):
    kind: Literal["fptc-tui export"]
    results: HostResults


def _summary(results: HostResults) -> str:
    timings = sum(map(len, results.timings.values()))
    return f"{counted(timings, 'timing')} and {counted(len(results.fits), 'tracked fit')}"


def export_host(store: Store, host: Host, path: Path) -> str:
    results = store.results(host)
    results.fits = list(map(masked_fit, results.fits))
    write_file(path, msgspec.json.encode(Export(FORMAT, "fptc-tui export", results)).decode() + "\n")
    return f"Wrote {_summary(results)} of {host.label} to {path}"


def _read(path: Path) -> HostResults:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path} is over {size(MAX_BYTES)}, the limit for an export.")
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(MAX_BYTES)
        if (found := msgspec.json.decode(text, type=Versioned).format) > FORMAT:
            raise InputError(
                f"{path} has format {found}, newer than this release's {FORMAT}. Upgrade fptc-tui."
            )
        results = msgspec.json.decode(text, type=Export).results
        if results.host.fingerprint != digest(results.host.parts):
            raise msgspec.ValidationError("its fingerprint is not that of its host")
        if set(results.timings) != {run.id for run in results.calibrations} | {
            run.id for run in results.evaluations
        }:
            raise msgspec.ValidationError("its timings are not those of its runs")
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise InputError(
            f"{path} is not a whole file from `fptc-tui export` ({error}). Nothing changed."
        ) from error
    return results


def import_host(store: Store, path: Path) -> str:
    results = _read(path)
    host, results.fits = results.host, list(map(masked_fit, results.fits))
    results.host = replace(
        host, label=plain(host.label), imported=host.fingerprint != this_host().fingerprint
    )
    if not store.merge(results):
        return f"Nothing changed: the results of {results.host.label} ({host.fingerprint}) are already here."
    return f"Imported {_summary(results)} of {results.host.label} ({host.fingerprint})."
