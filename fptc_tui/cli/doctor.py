"""`doctor`."""

import click

from fptc_tui.cli.common import json_option, open_store, options, show, show_json, store_option


@click.command()
@options(json_option, store_option)
def doctor(as_json: bool) -> None:
    """Say which sandbox this machine gives, and check the libraries, the store, the load and Slurm."""
    from fptc_tui.report import checkup

    found = checkup.document(open_store())
    if as_json:
        show_json(found)
    else:
        show(*checkup.lines(found))


COMMANDS = [doctor]
