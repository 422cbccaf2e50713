"""Runs the user's `--notify` command for one event."""

import os
import signal
import subprocess
import tempfile
from contextlib import suppress

import msgspec

from fptc_tui.live.watch.notices import COMMAND_SECONDS, Notice
from fptc_tui.masking import mask_text
from fptc_tui.report import jobs as report
from fptc_tui.slurm.tools import last_line
from fptc_tui.text import duration

_LONGEST_COMPLAINT = 300


def notify(command: str, notice: Notice) -> str | None:
    """Give the command the event on its standard input. Return what went wrong, if anything did."""
    job = notice.job
    if not notice.event or job.stopped:  # the user knows of a stop
        return None
    message = notice.message or report.ending_text(job)
    told = f"The --notify command for {notice.event!r}"
    # Files, not pipes, so that a command that does not read, or leaves a child behind, holds up nothing.
    with tempfile.TemporaryFile() as event, tempfile.TemporaryFile() as output:
        document = {"event": notice.event, "message": message, "job": report.document(job)}
        event.write(msgspec.json.encode(document) + b"\n")
        event.seek(0)
        process = subprocess.Popen(
            command, shell=True, stdin=event, stdout=output, stderr=output, start_new_session=True
        )
        try:
            status = process.wait(COMMAND_SECONDS)
        except subprocess.TimeoutExpired:
            with suppress(OSError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
            return f"{told} was killed after {duration(COMMAND_SECONDS)}."
        output.seek(max(output.seek(0, os.SEEK_END) - _LONGEST_COMPLAINT, 0))
        said = mask_text(last_line(output.read().decode(errors="replace")))
    return f"{told} exited with status {status}. {said}".rstrip() if status else None
