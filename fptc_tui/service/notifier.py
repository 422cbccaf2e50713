"""The process beside a job that has `--notify`. It outlives the job, to tell of one that was killed."""

import signal
import socket
import sys
import time
from collections.abc import Iterator
from contextlib import suppress

import msgspec
import psutil
from msgspec.structs import replace

from fptc_store import Store, StoreError
from fptc_store.jobs import Job
from fptc_tui.live.watch.notices import Notice
from fptc_tui.measure.job_processes import is_alive
from fptc_tui.service.notifying import notify

_LOOKING_SECONDS = 0.5


def _notices(link: socket.socket) -> Iterator[Notice]:
    """Give what the job says, until it has died. Its forked children may hold the link open for longer."""
    pending, process, is_open = b"", None, True
    link.settimeout(_LOOKING_SECONDS)
    while True:
        lived, more = is_open if process is None else is_alive(process), b""
        with suppress(TimeoutError):
            is_open = is_open and bool(more := link.recv(2**16))
        *lines, pending = (pending + more).split(b"\n")
        for notice in (msgspec.json.decode(line, type=Notice) for line in lines):
            with suppress(psutil.Error):
                process = process or psutil.Process(notice.job.pid)
            yield notice
        if not (more or lived):
            return
        time.sleep(0 if is_open else _LOOKING_SECONDS / 10)


def _as_it_ended(store: Store, job: Job) -> Job:
    """Find the end of a job that did not tell us of it, and record it if the job did not do that either."""
    registry = store.slurm_registry if job.slurm_id else store.registry
    with suppress(StoreError):
        job = registry.find(job.id) or job
        if job.state == "running":
            return registry.end(job := replace(job, state="lost"))
    return replace(job, state="lost") if job.state == "running" else job


def main(store: str, command: str, tells_of_loss: str) -> None:
    signal.signal(signal.SIGTERM, lambda *_: None)  # Slurm sends it to all of a job's processes
    link, last = socket.socket(fileno=0), None
    for last in _notices(link):
        if complaint := notify(command, last):
            with suppress(OSError):
                link.sendall(f"{complaint}\n".encode(errors="replace"))
        if last.event in ("done", "failed"):
            return
    if last and int(tells_of_loss):
        job = _as_it_ended(Store(store), last.job)
        notify(
            command, Notice(job, "lost" if job.state == "lost" else "failed" if job.exit_status else "done")
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
