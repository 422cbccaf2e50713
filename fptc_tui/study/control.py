"""Start, queue, pause, resume and cancel work, from any process on this machine."""

import os
import subprocess
import time
from typing import IO

import psutil
from msgspec.structs import replace

from fptc_store import Calibration, Evaluation, Host, folder
from fptc_store.errors import explained
from fptc_tui.errors import FptcError
from fptc_tui.measure.host import this_host
from fptc_tui.measure.process import python_module
from fptc_tui.study.desk import Desk, Entry, Progress
from fptc_tui.study.requests import Request
from fptc_tui.text import moment, plain

_PAUSE_PATIENCE = 30


def who_is_running(desk: Desk) -> str:
    pane = desk.status().current
    return (
        f"The {pane.title or 'run'} is already running on this host (pid {pane.pid}, user {pane.user}, "
        f"since {moment(pane.started)}, {pane.done:,} of {pane.total:,} fits done)."
    )


def opening_progress(request: Request, pid: int) -> Progress:
    user = plain(psutil.Process().username())
    return Progress(
        request.kind, request.title(), total=request.total, pid=pid, user=user, started=time.time()
    )


def _take_earlier(entries: list[Entry], request: Request) -> Request:
    """Remove the unfinished entry that `request` repeats. A repeated --fresh carries on with its run."""
    for entry in entries:
        if entry.request.subject == request.subject:
            entries.remove(entry)
            if request.fresh and entry.request.fresh:
                return replace(request, fresh=entry.request.fresh)
            break
    return request


def _put_first(desk: Desk, entries: list[Entry], request: Request) -> Request:
    request = _take_earlier(entries, request)
    for entry in entries:
        entry.held = True
    entries.insert(0, Entry(request))
    desk.publish(opening_progress(request, os.getpid()))
    return request


def spawn_runner(desk: Desk, lock: IO[bytes]) -> int:
    """Hand the run lock to a runner with no terminal. It is never free in between."""
    with explained(desk.store.path), lock, folder.open_private(desk.path / "runner.log", "wb") as log:
        return subprocess.Popen(
            python_module("fptc_tui.study.runner", str(desk.store.path), str(lock.fileno())),
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            pass_fds=[lock.fileno()],
            start_new_session=True,
        ).pid


def claim_for(desk: Desk, request: Request) -> tuple[Request, IO[bytes]]:
    """The run lock, for a request that this process will run itself."""
    desk.store.database.verify()
    with desk.editing() as entries:
        lock = desk.claim()
        if lock is None:
            raise FptcError(
                f"{who_is_running(desk)} A second run would disturb its timings. "
                "Add --detach to queue this one behind it, or stop it with `fptc-tui pause`."
            )
        return _put_first(desk, entries, request), lock


def submit(desk: Desk, request: Request) -> str:
    """Start the request in the background, or queue it behind the running one. Says which."""
    desk.store.database.verify()
    with desk.editing() as entries:
        lock = desk.claim()
        if lock is None:
            if entries and entries[0].request == request:
                raise FptcError(f"{who_is_running(desk)} Follow it with `fptc-tui status`.")
            waiting = entries[1:]
            request = _take_earlier(waiting, request)
            entries[1:] = sorted([*waiting, Entry(request)], key=lambda entry: entry.held)
            return f"{who_is_running(desk)} The {request.title()} is queued behind it."
        _put_first(desk, entries, request)
    return f"Started the {request.title()} in the background (pid {spawn_runner(desk, lock)})."


def release_all(desk: Desk) -> IO[bytes] | None:
    """Let all unfinished work go on. Returns the run lock, unless a runner has it."""
    if not desk.entries():
        raise FptcError("There is nothing to resume. Start with `fptc-tui calibrate`.")
    with desk.editing() as entries:
        for entry in entries:
            entry.held = False
        return desk.claim()


def resume(desk: Desk) -> None:
    if lock := release_all(desk):
        spawn_runner(desk, lock)


def pause(desk: Desk) -> bool:
    """Stop the runner and wait until it has. False if none was running."""
    if not desk.is_running():
        return False
    with explained(desk.store.path):
        desk.pause_file.touch(0o600)
    deadline = time.monotonic() + _PAUSE_PATIENCE
    while desk.is_running():
        if time.monotonic() > deadline:
            pid = desk.status().current.pid
            raise FptcError(f"The runner (pid {pid}) does not answer. Killing it loses no stored timing.")
        time.sleep(0.05)
    return True


def cancel(desk: Desk) -> int:
    """Stop, and forget the unfinished work. Its timings stay. Returns how many requests there were."""
    pause(desk)
    count = len(desk.entries())
    if count:
        with desk.editing() as entries:
            entries.clear()
    return count


def delete_run(desk: Desk, host: Host, run: Calibration | Evaluation) -> None:
    status = desk.status()
    pane = status.current
    # Until the runner has listed its runs, any of them may be this one.
    in_use = run.id in pane.run_ids or not pane.run_ids
    if status.state == "running" and host.fingerprint == this_host().fingerprint and in_use:
        raise FptcError("The runner may be adding to this run. Pause it first.")
    desk.store.delete_run(host.fingerprint, run)
