"""Run a probe in a forked child. It shares X without a copy, starts in milliseconds, needs no `__main__`
guard, cannot touch the caller's state, and can be killed in the middle of a fit."""

import ctypes
import os
import select
import signal
import sys
import threading
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

import msgspec

from fptc_tui.errors import InputError
from fptc_tui.measure.process import cause_of, cause_of_death, die_with
from fptc_tui.predict.finding import Finding

# With no budget, a trial is taken to hang after this long, or after half of the fit that we expect.
PATIENCE_SECONDS = 60.0
_OMP_PAUSE_SOFT = 1


class _Message(msgspec.Struct):
    finding: Finding | None = None
    refusal: str | None = None
    failure: str | None = None


@dataclass
class Outcome:
    finding: Finding | None = None  # the last and best that arrived
    cut_short: bool = False
    failure: str | None = None


def _release_openmp_threads() -> None:
    """A child that inherits GNU OpenMP's pool waits for ever on threads that it lacks."""
    with suppress(OSError):
        maps = Path("/proc/self/maps").read_bytes().splitlines()
        for library in {line.split(None, 5)[-1] for line in maps if b"libgomp" in line}:
            with suppress(AttributeError, OSError):
                ctypes.CDLL(os.fsdecode(library)).omp_pause_resource_all(_OMP_PAUSE_SOFT)


def _child(parent: int, pipe: int, probe: Callable[[], Iterator[Finding]]) -> NoReturn:
    def send(message: _Message) -> None:
        # numpy's scalars are the only foreign values in a finding.
        line = msgspec.json.encode(message, enc_hook=float) + b"\n"
        while line:
            line = line[os.write(pipe, line) :]

    try:
        os.setpgid(0, 0)
        die_with(parent)
        sys.stdout = sys.stderr = sink = Path(os.devnull).open("w")  # noqa: SIM115
        for descriptor in (1, 2):
            os.dup2(sink.fileno(), descriptor)
        warnings.simplefilter("ignore")
        for finding in probe():
            send(_Message(finding))
        send(_Message())
    except InputError as error:
        send(_Message(refusal=str(error)))
    except BaseException as error:
        send(_Message(failure=cause_of(error)))
    finally:
        os._exit(0)


def _listen(pipe: int, deadline: float | None, expected: float) -> Outcome:
    """Until the child says that it is done, or time runs out. `failure` is empty if it died instead."""
    outcome, received, start = Outcome(), b"", time.perf_counter()
    poller = select.poll()
    poller.register(pipe, select.POLLIN)
    while True:
        expected = outcome.finding.seconds if outcome.finding else expected
        left = (deadline or start + max(PATIENCE_SECONDS, expected / 2)) - time.perf_counter()
        if left <= 0 or not poller.poll(min(left, 1e6) * 1000):
            outcome.cut_short = True
            return outcome
        if not (chunk := os.read(pipe, 2**16)):
            outcome.failure = ""
            return outcome
        *lines, received = (received + chunk).split(b"\n")
        for line in lines:
            message = msgspec.json.decode(line, type=_Message)
            if message.refusal:
                raise InputError(message.refusal)
            if message.finding is None:
                outcome.failure = message.failure
                return outcome
            outcome.finding = message.finding


def _reap(child: int) -> int:
    with suppress(ChildProcessError):
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    return 1


def run_probe(probe: Callable[[], Iterator[Finding]], deadline: float | None, expected: float) -> Outcome:
    """`deadline` is on the `perf_counter` clock, and `expected` is a first guess at the whole fit."""
    _release_openmp_threads()
    parent, (reading, writing) = os.getpid(), os.pipe()
    try:
        with warnings.catch_warnings():
            # It warns about threads. The deadline covers a deadlock.
            warnings.simplefilter("ignore", DeprecationWarning)
            child = os.fork()
    except OSError as error:
        os.close(reading)
        os.close(writing)
        return Outcome(failure=cause_of(error))
    if child == 0:
        _child(parent, writing, probe)
    os.close(writing)
    outcome = None
    try:
        outcome = _listen(reading, deadline, expected)
    finally:
        os.close(reading)
        for kill in (os.kill, os.killpg):
            with suppress(ProcessLookupError, PermissionError):
                kill(child, signal.SIGKILL)
        if outcome and outcome.failure == "":
            outcome.failure = cause_of_death(_reap(child))
        else:
            # Freeing a large address space takes a while, and the caller need not wait for it.
            threading.Thread(target=_reap, args=(child,), daemon=True).start()
    return outcome
