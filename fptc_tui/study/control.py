"""Start, queue, pause, resume and cancel work, from any process on this machine."""

import os
import subprocess
import time
from typing import IO

import psutil
from msgspec.structs import replace

from fptc_store import Calibration, Evaluation, Host, folder, locks
from fptc_store.errors import explained
from fptc_tui.errors import FptcError
from fptc_tui.measure.host import this_host
from fptc_tui.measure.process import python_module
from fptc_tui.study.requests import Request
from fptc_tui.study.run_state import QueuedRun, RunProgress, RunState
from fptc_tui.text import moment, plain

_PAUSE_PATIENCE = 30


def who_is_running(run_state: RunState) -> str:
    pane = run_state.status().current
    return (
        f"The {pane.title or 'run'} is already running on this host (pid {pane.pid}, user {pane.user}, "
        f"since {moment(pane.started)}, {pane.done:,} of {pane.total:,} fits done)."
    )


def opening_progress(request: Request, pid: int) -> RunProgress:
    user = plain(psutil.Process().username())
    return RunProgress(
        request.kind, request.title(), total=request.total, pid=pid, user=user, started=time.time()
    )


def _take_earlier(entries: list[QueuedRun], request: Request) -> Request:
    """Remove the unfinished entry that `request` repeats. A repeated --fresh carries on with its run."""
    for entry in entries:
        if entry.request.subject == request.subject:
            entries.remove(entry)
            if request.fresh and entry.request.fresh:
                return replace(request, fresh=entry.request.fresh)
            break
    return request


def _put_first(run_state: RunState, entries: list[QueuedRun], request: Request) -> Request:
    request = _take_earlier(entries, request)
    for entry in entries:
        entry.held = True
    entries.insert(0, QueuedRun(request))
    run_state.publish(opening_progress(request, os.getpid()))
    return request


def spawn_runner(run_state: RunState, lock: IO[bytes]) -> int:
    """Hand the run lock to a runner with no terminal. It is never free in between."""
    with (
        explained(run_state.store.path),
        lock,
        folder.open_private(run_state.path / "runner.log", "wb") as log,
    ):
        pid = subprocess.Popen(
            python_module("fptc_tui.study.runner", str(run_state.store.path), str(lock.fileno())),
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            pass_fds=[lock.fileno()],
            start_new_session=True,
        ).pid
        locks.hold(lock, pid)
        return pid


def claim_for(run_state: RunState, request: Request) -> tuple[Request, IO[bytes]]:
    """Return the run lock, for a request that this process will run itself."""
    run_state.store.database.verify()
    with run_state.editing() as entries:
        lock = run_state.claim()
        if lock is None:
            raise FptcError(
                f"{who_is_running(run_state)} A second run would disturb its timings. "
                "Add --detach to queue this one behind it, or stop it with `fptc-tui pause`."
            )
        return _put_first(run_state, entries, request), lock


def submit(run_state: RunState, request: Request) -> str:
    """Start the request in the background, or queue it behind the running one. Says which."""
    run_state.store.database.verify()
    with run_state.editing() as entries:
        lock = run_state.claim()
        if lock is None:
            if entries and entries[0].request == request:
                raise FptcError(f"{who_is_running(run_state)} Follow it with `fptc-tui status`.")
            waiting = entries[1:]
            request = _take_earlier(waiting, request)
            entries[1:] = sorted([*waiting, QueuedRun(request)], key=lambda entry: entry.held)
            return f"{who_is_running(run_state)} The {request.title()} is queued behind it."
        _put_first(run_state, entries, request)
    return f"Started the {request.title()} in the background (pid {spawn_runner(run_state, lock)})."


def release_all(run_state: RunState) -> IO[bytes] | None:
    """Let all unfinished work go on. Returns the run lock, unless a runner has it."""
    if not run_state.entries():
        raise FptcError("There is nothing to resume. Start with `fptc-tui calibrate`.")
    with run_state.editing() as entries:
        for entry in entries:
            entry.held = False
        return run_state.claim()


def resume(run_state: RunState) -> None:
    if lock := release_all(run_state):
        spawn_runner(run_state, lock)


def pause(run_state: RunState) -> bool:
    """Stop the runner and wait until it has. False if none was running."""
    if not run_state.is_running():
        return False
    with explained(run_state.store.path):
        run_state.pause_file.touch(0o600)
    deadline = time.monotonic() + _PAUSE_PATIENCE
    while run_state.is_running():
        if time.monotonic() > deadline:
            pid = run_state.status().current.pid
            raise FptcError(f"The runner (pid {pid}) does not answer. Killing it loses no stored timing.")
        time.sleep(0.05)
    return True


def cancel(run_state: RunState) -> int:
    """Stop, and forget the unfinished work. Its timings stay. Returns how many requests there were."""
    pause(run_state)
    count = len(run_state.entries())
    if count:
        with run_state.editing() as entries:
            entries.clear()
    return count


def delete_run(run_state: RunState, host: Host, run: Calibration | Evaluation) -> None:
    status = run_state.status()
    pane = status.current
    # Until the runner has listed its runs, any of them may be this one.
    in_use = run.id in pane.run_ids or not pane.run_ids
    if status.state == "running" and host.fingerprint == this_host().fingerprint and in_use:
        raise FptcError("The runner may be adding to this run. Pause it first.")
    run_state.store.delete_run(host.fingerprint, run)
