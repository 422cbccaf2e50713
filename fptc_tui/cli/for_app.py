"""Runs one command for the app, and prints its reply as JSON."""

import io
import os
import sys
from contextlib import redirect_stdout

import click
import msgspec

from fptc_store import StoreError
from fptc_tui.cli import cli
from fptc_tui.errors import FptcError
from fptc_tui.masking import mask_text
from fptc_tui.service.reply import CommandReply
from fptc_tui.text import plain


def _reply() -> CommandReply:
    try:
        with redirect_stdout(io.StringIO()) as output:
            status = cli.main(prog_name="fptc-tui", standalone_mode=False)
    except click.ClickException as error:
        return CommandReply(error=plain(mask_text(error.format_message())))
    except (FptcError, StoreError) as error:
        return CommandReply(error=plain(mask_text(str(error))))
    if status and not output.getvalue():
        return CommandReply(error=f"The command ended with status {status}, and gave no result.")
    return CommandReply(output.getvalue())


if __name__ == "__main__":
    with os.fdopen(os.dup(1), "wb") as replies:
        os.dup2(sys.stderr.fileno(), 1)  # the user's module may print from native code
        replies.write(msgspec.json.encode(_reply()))
