"""Commands for the results of several hosts."""

from pathlib import Path

import click

from fptc_tui.cli.common import (
    confirm_overwrite,
    host_option,
    json_option,
    open_store,
    options,
    show,
    show_json,
    store_option,
)
from fptc_tui.measure.host import find_host
from fptc_tui.report import exchange
from fptc_tui.report.hosts import comparison, hosts_table, known_hosts, origin


@click.command()
@options(json_option, store_option)
def hosts(as_json: bool) -> None:
    """List this host, its earlier fingerprints and the imported ones."""
    from fptc_tui.report.as_rich import print_table

    store = open_store()
    if as_json:
        found = [
            {
                "fingerprint": host.fingerprint,
                "label": host.label,
                "origin": origin(host),
                "parts": host.parts,
            }
            for host in known_hosts(store)
        ]
        show_json({"hosts": found})
    else:
        print_table(hosts_table(store))


@click.command()
@click.argument("path", type=click.Path(path_type=Path))
@options(host_option, store_option)
def export(path: Path, host: str | None) -> None:
    """Write a host's results to PATH, as one JSON file."""
    store = open_store()
    confirm_overwrite(path)
    show(exchange.export_host(store, find_host(store, host), path))


@click.command("import")
@click.argument("path", type=click.Path(path_type=Path))
@store_option
def import_(path: Path) -> None:
    """Add the results in a file from `export`."""
    show(exchange.import_host(open_store(), path))


@click.command()
@click.argument("a")
@click.argument("b", default="here")
@options(json_option, store_option)
def compare(a: str, b: str, as_json: bool) -> None:
    """Set two hosts' slopes side by side. Each is a label, a fingerprint or `here`."""
    from fptc_tui.report.as_rich import print_table

    store = open_store()
    first, second = find_host(store, a), find_host(store, b)
    table = comparison(store, first, second)
    if as_json:
        slopes = [dict(zip(("model", "features", "a", "b", "ratio"), row, strict=True)) for row in table.rows]
        show_json({"a": first.fingerprint, "b": second.fingerprint, "slopes": slopes})
    else:
        print_table(table)


COMMANDS = [hosts, export, import_, compare]
