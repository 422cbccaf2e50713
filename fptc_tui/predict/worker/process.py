"""The caller's hold on its one worker: started on demand, kept warm, and replaced when it has to go.

It is started with `subprocess`, since a fork can hang a process that has threads. Importing this costs
little, so that the command line can start a worker before it imports scikit-learn itself.
"""

import atexit
import io
import json
import math
import os
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from pickle import Pickler

import fptc_tui
from fptc_tui import log
from fptc_tui.errors import InputError
from fptc_tui.measure.memory import our_helpers
from fptc_tui.measure.process import cause_of, python_module, working_folder
from fptc_tui.predict.worker.channel import Channel
from fptc_tui.predict.worker.messages import Idle
from fptc_tui.sandbox.protection import Network
from fptc_tui.sandbox.scratch import stated_limit

_LONGEST_LOADING_SECONDS = 120  # a worker that has been starting or importing for so long is stuck
_TIDYING_SECONDS = 2
_LONGEST_CAUSE = 1000


def _affinity() -> set[int]:
    return os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else set()


def _environment() -> dict[str, str]:
    """Make its environment."""
    # It finds our packages where the caller did, but no random.py in the working folder.
    here, ours = Path(working_folder()), Path(fptc_tui.__file__).parents[1]
    folders = (here / path for path in sys.path if isinstance(path, str))
    path = os.pathsep.join(str(folder) for folder in (*folders, ours) if folder != here or folder == ours)
    return os.environ | {"PYTHONPATH": path, "PYTHONDONTWRITEBYTECODE": "1"}


def _is_changed(path: str, changed: int) -> bool:
    with suppress(OSError):
        return Path(path).stat().st_mtime_ns != changed
    return True


class CannotStart(Exception):
    pass


class WorkerProcess:
    def __init__(self, network: Network, is_bare: bool) -> None:
        """A bare one imports no library, so that a script's own imports can be timed."""
        self.network, self.is_bare = network, is_bare
        self._limit = stated_limit()  # here, where a mistyped one can be refused
        (self._lifeline, its_lifeline), (ours, theirs) = socket.socketpair(), socket.socketpair()
        self.channel, self._affinity = Channel(ours), _affinity()
        self._idle = Idle({})
        self._busy_since: float | None = time.monotonic()
        reading, writing = os.pipe()
        self.output = io.FileIO(reading)
        with its_lifeline, theirs, io.FileIO(writing, "w"):
            order = {
                "module": "fptc_tui.predict.worker.boot",
                "descriptors": [theirs.fileno(), writing],
                "lifeline": its_lifeline.fileno(),
                "caller": os.getpid(),
                "network": network,
                "words": [] if is_bare else ["preload"],
            }
            self._supervisor = subprocess.Popen(
                python_module("fptc_tui.sandbox.supervisor", json.dumps(order)),
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=log.CHILD_STDERR,
                pass_fds=[its_lifeline.fileno(), theirs.fileno(), writing],
                cwd="/",
                env=_environment(),
                start_new_session=True,
            )
        our_helpers.add(self._supervisor.pid)

    def is_sound(self) -> bool:
        """Say whether it can be used again."""
        # An edit of a module that it imported ends that, as notebooks reload.
        stuck = (
            self._busy_since is not None and time.monotonic() - self._busy_since > _LONGEST_LOADING_SECONDS
        )
        with suppress(EOFError, OSError):
            idle, self.channel.deadline = self.wait_until_idle(0), 0
            # An idle worker has nothing to say, so news from it is the end of its channel.
            if not (self.channel.has_news() if idle else stuck):
                edited = any(_is_changed(*source) for source in self._idle.sources.items())
                return not edited and (self._affinity, self._limit) == (_affinity(), stated_limit())
        return False

    def tell(self, message: object, deadline: float, pickler: Callable[..., Pickler] = Pickler) -> None:
        """Send a message that it answers, in the end, with `Idle`."""
        self._busy_since, self.channel.deadline = time.monotonic(), deadline
        self.channel.send(message, pickler)

    def rest(self, idle: Idle) -> Idle:
        self._idle, self._busy_since = idle, None
        return idle

    def wait_until_idle(self, deadline: float) -> Idle | None:
        """Wait for it, and return None if it is still starting or loading at the deadline."""
        # It then carries on.
        if self._busy_since is not None:
            self.channel.deadline = min(deadline, self._busy_since + _LONGEST_LOADING_SECONDS)
            if not self.channel.has_news():
                return None
            self.channel.deadline = time.monotonic() + _TIDYING_SECONDS
            self.rest(self.channel.receive())
        return self._idle

    def stop(self) -> None:
        """Tell it to stop, and return at once. The supervisor does the rest."""
        with suppress(OSError):
            self._lifeline.shutdown(socket.SHUT_WR)

    def cause_of_end(self, deadline: float) -> str:
        self.stop()
        self._lifeline.settimeout(min(max(deadline - time.monotonic(), 0), _TIDYING_SECONDS))
        with suppress(OSError):
            if said := self._lifeline.recv(_LONGEST_CAUSE):
                return said.decode(errors="replace")
        return "was ended from outside"

    def has_ended(self, wait: float = 0) -> bool:
        with suppress(subprocess.TimeoutExpired):
            self._supervisor.wait(wait)
            self.close()
        return self._supervisor.returncode is not None

    def close(self) -> None:
        self.channel.close()
        self._lifeline.close()
        self.output.close()


class _WarmWorker:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._worker: WorkerProcess | None = None
        self._stopping: list[WorkerProcess] = []

    def retire(self) -> None:
        if self._worker:
            self._worker.stop()
            self._stopping = [self._worker, *(old for old in self._stopping if not old.has_ended())]
            self._worker = None

    def _renew(self, network: Network = "denied", is_bare: bool = False) -> None:
        self.retire()
        try:
            self._worker = WorkerProcess(network, is_bare)
        except OSError as error:
            raise CannotStart(cause_of(error)) from error

    def replace(self) -> None:
        """Start the next one now, so that it is warm for the next question. This is for whoever holds it."""
        with suppress(CannotStart):
            self._renew()

    @contextmanager
    def hold(
        self, deadline: float = math.inf, network: Network = "denied", is_bare: bool = False
    ) -> Iterator[WorkerProcess | None]:
        """Give the worker, or None if other threads keep it until the deadline."""
        # Trials would slow each other.
        wait = min(max(deadline - time.monotonic(), 0), threading.TIMEOUT_MAX)
        if not self._lock.acquire(timeout=wait):
            yield None
            return
        try:
            worker = self._worker
            if not (worker and (worker.network, worker.is_bare) == (network, is_bare) and worker.is_sound()):
                self._renew(network, is_bare)
            yield self._worker
        except InputError:
            raise
        except BaseException:  # such as Ctrl-C, which may have come in mid-trial
            self.retire()
            raise
        finally:
            self._lock.release()

    def start(self, network: Network = "denied", is_bare: bool = False) -> None:
        with suppress(CannotStart), self.hold(0, network, is_bare):
            pass

    def is_warm(self) -> bool:
        if self._worker is None or self._worker.is_bare:
            return False
        with suppress(CannotStart, EOFError, OSError), self.hold(0) as worker:
            return bool(worker and worker.wait_until_idle(0))
        return False

    def stop(self) -> None:
        self.retire()
        self._stopping = [worker for worker in self._stopping if not worker.has_ended(_TIDYING_SECONDS)]

    def forget(self) -> None:
        """Drop the worker in a forked child of the caller, which must not speak on its parent's sockets."""
        for worker in filter(None, (self._worker, *self._stopping)):
            worker.close()
            worker.has_ended()  # it is no child of this process, which this settles
        self._lock, self._worker, self._stopping = threading.Lock(), None, []


WORKER = _WarmWorker()
atexit.register(WORKER.stop)
os.register_at_fork(after_in_child=WORKER.forget)
