"""The worker's parent. It builds the sandbox, answers the worker's system calls, and tidies up at the end.

The worker cannot end itself, as a fit may hold Python's lock for hours. Nor can the kernel's signal on a
parent's death, which comes when the starting *thread* ends, and spares grandchildren.
"""

import errno
import json
import os
import select
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict
from typing import Any

import psutil

from fptc_tui import log
from fptc_tui.measure.process import STOP_SIGNALS, adopt_orphans, cause_of, cause_of_death, python_module
from fptc_tui.sandbox import denials, processes, scratch, setup
from fptc_tui.sandbox.denials import Denied
from fptc_tui.sandbox.emulated_overlay import EmulatedOverlay
from fptc_tui.sandbox.file_calls import LATER, FileCalls
from fptc_tui.sandbox.mounted_overlay import MountedOverlay
from fptc_tui.sandbox.protection import Protection
from fptc_tui.sandbox.reports import Reports
from fptc_tui.sandbox.scratch import Scratch
from fptc_tui.sandbox.seccomp import Request, SeccompListener, Unreadable
from fptc_tui.sandbox.socket_calls import SocketCalls
from fptc_tui.sandbox.syscalls import of_kind
from fptc_tui.text import size

_POLL_SECONDS = 0.2
_INSPECTING_SHARE = 0.01  # of a core
_READS = "look", "access", "entries", "getcwd", "read", "execute"
_ON_FILES = "open", "create", "remove", "rename", "link", "change", "chdir", "lock", *_READS


def _deny_shared_memory(_: Request) -> None:
    raise Denied(denials.other("the use of the machine's shared memory, semaphores or message queues"))


class Supervisor:
    def __init__(
        self,
        folder: Scratch,
        overlay: MountedOverlay | EmulatedOverlay,
        notices: socket.socket,
        is_open: bool,
        worker: int,
    ) -> None:
        self._scratch, self._overlay, self._reports = folder, overlay, Reports(notices)
        self._is_open, self._worker = is_open, worker
        self._listener: SeccompListener | None = None
        self._files: FileCalls | None = None
        self._sockets: SocketCalls | None = None
        self._inspect_at, self._free_bytes = float("inf"), 0
        self.cause: str | None = None  # for which we ended the worker

    # The worker's requests. Each takes the descriptors that came with it, and returns JSON.

    def listen(self, descriptor: int) -> None:
        listener = self._listener = SeccompListener(descriptor)
        files = self._files = FileCalls(self._overlay, listener, self._scratch)
        sockets = self._sockets = SocketCalls(self._overlay, listener, self._is_open, self._reports)
        self._handlers: dict[str, Callable[[Request], int | None]] = {
            **{call.kind: getattr(files, call.kind) for call in of_kind(*_ON_FILES)},
            "socket": sockets.create,
            "bind": sockets.bind,
            "send": sockets.send,
            "signal": processes.check_signal,
            "ipc": _deny_shared_memory,
        }

    def send_notices_to(self, thread: int) -> None:
        self._reports.listening_thread = thread

    def reset(self, folders: list[str]) -> None:
        self._overlay.reset(folders)
        self._overlay.added_seconds, self._free_bytes = 0.0, self._scratch.free_bytes()
        self._inspect_at = time.monotonic() + _POLL_SECONDS if folders else float("inf")
        self._reports.forget()
        if self._files:
            self._files.forget()

    def open_shared_memory(self) -> None:
        if isinstance(self._overlay, MountedOverlay):
            self._overlay.cover_shared_memory()

    def seal(self) -> list[str]:
        assert isinstance(self._overlay, MountedOverlay)
        return self._overlay.seal()

    def writes(self, temporary: str) -> list[str]:
        return self._overlay.changes(temporary)

    def added_seconds(self) -> float:
        return self._overlay.added_seconds

    def running(self) -> list[tuple[int, list[str]]]:
        found = []
        for process in processes.descendants():
            with suppress(psutil.Error):
                found += (
                    [(process.pid, process.cmdline())] if process.status() != psutil.STATUS_ZOMBIE else []
                )
        return found

    def close_network(self) -> None:
        if self._sockets:
            self._sockets.is_open = False

    def cut(self, connection: int, decoy: int) -> bool:
        """Shut a connection if it leads outside, and listen on the decoy that is to take its place."""
        with socket.socket(fileno=connection) as real:
            inode = os.fstat(connection).st_ino
            server = self._sockets.outside.pop(inode, None) if self._sockets else str(real.getpeername())
            if not server:
                os.close(decoy)
                return False
            with suppress(OSError):
                real.shutdown(socket.SHUT_RDWR)
        self._reports.watch(socket.socket(fileno=decoy), server)
        return True

    def cut_others(self) -> None:
        """Shut the connections of the other processes, whose later use we cannot see."""
        for server in processes.cut_connections(self._sockets.outside if self._sockets else {}):
            self._reports.tell(denials.other(f"a child's open connection to {server}, once training began"))

    def _serve(self, requests: socket.socket) -> None:
        reply, *descriptors = socket.recv_fds(requests, 1, 3)[1]
        with socket.socket(fileno=reply) as line, line.makefile("rb") as reader, suppress(ConnectionError):
            name, arguments = json.loads(reader.readline())
            line.sendall(json.dumps(getattr(self, name)(*descriptors, *arguments)).encode())

    def _result(self, request: Request) -> int | None:
        try:
            return self._handlers[request.syscall.kind](request)
        except Denied as denied:
            self._reports.tell(denied.denial, request.thread)
            return denied.result
        except Unreadable:
            if request.syscall.kind in _READS or not psutil.pid_exists(request.thread):
                return None
            self._reports.tell(denials.other("a program that has closed its memory to the sandbox"))
            return -errno.EACCES
        except OSError as error:
            if error.errno in (errno.ENOSPC, errno.EDQUOT):
                self._reports.tell(denials.too_much("a write to the scratch folder, whose disk is full"))
            return -(error.errno or errno.EIO)
        except Exception as error:
            log.fault(f"answering {request.syscall.name}", error)
            self._reports.tell(
                denials.our_fault(f"{request.syscall.name}: {cause_of(error)}"), request.thread
            )
            return -errno.EIO

    def _answer(self, listener: SeccompListener) -> None:
        start, added = time.monotonic(), self._overlay.added_seconds
        if not (request := listener.receive()):
            return
        result = self._result(request)
        if request.thread == self._worker:  # the others' waits may overlap with its work
            self._overlay.added_seconds = added + time.monotonic() - start
        if result != LATER:
            listener.answer(request, result)

    def _end_wait_for_a_pipe(self, request: Request) -> None:
        """Open and close a named pipe's other end, which an overlay's imitation of it lacks."""
        assert self._files and isinstance(self._overlay, MountedOverlay)
        try:
            self._files.to_open(path := self._files.path_of(request), os.O_RDONLY)
        except Denied as denied:
            self._reports.tell(denied.denial, request.thread)
            if denied.denial == denials.STANDARD_INPUT or self._overlay.is_private(path):
                pipe = self._scratch.standard_input if denied.denial == denials.STANDARD_INPUT else path
                os.close(os.open(pipe, os.O_WRONLY | os.O_NONBLOCK))

    def _inspect(self) -> None:
        """Look for a wait that would never end, and at the size of scratch."""
        start, limit = time.monotonic(), self._scratch.limit
        living = processes.descendants()
        if self._files and isinstance(self._overlay, MountedOverlay):
            for request in processes.waiting_to_open(living):
                with suppress(OSError, Unreadable):
                    self._end_wait_for_a_pipe(request)
        if self._scratch.used_bytes(each.pid for each in living) > limit:
            self._reports.tell(denials.too_much(f"writes beyond the {size(limit)} of scratch"))
            self.cause = f"wrote more than the {size(limit)} of scratch"
        self._free_bytes = self._scratch.free_bytes()
        self._inspect_at = start + max(_POLL_SECONDS, (time.monotonic() - start) / _INSPECTING_SHARE)

    def run(self, requests: socket.socket, lifeline: int, goes_on: Callable[[], bool]) -> None:
        """Serve the worker until the caller lets go of the lifeline, or the worker has to end."""
        due = 0.0
        while not self.cause:
            if (now := time.monotonic()) >= due:
                if not goes_on():
                    return
                due = now + _POLL_SECONDS
                growth = self._free_bytes - self._scratch.free_bytes()
                if now >= self._inspect_at or growth > self._scratch.limit / 8:
                    self._inspect()
            poller, listener = select.poll(), self._listener
            for each in filter(None, (lifeline, requests, listener, *self._reports.decoys)):
                poller.register(each, select.POLLIN)
            for descriptor, events in poller.poll(1000 * _POLL_SECONDS):
                if listener and descriptor == listener.fileno() and events & select.POLLIN:
                    self._answer(listener)
                elif descriptor == requests.fileno():
                    self._serve(requests)
                elif descriptor in self._reports.decoys:
                    self._reports.hear(descriptor)
                else:  # the lifeline, or the listener once no process is left
                    return


def _supervise(
    folder: Scratch, protection: Protection, order: dict[str, Any], is_wanted: Callable[[], bool]
) -> str:
    """Run the worker in the sandbox, and return how it ended."""
    overlay, is_open = None, order["network"] != "denied"
    try:
        overlay, protection = setup.build(folder, protection, is_open)
        requests, their_requests = socket.socketpair(type=socket.SOCK_DGRAM)
        notices, their_notices = socket.socketpair()
        ends = their_requests.fileno(), their_notices.fileno()
        settings = [os.getpid(), asdict(protection), order["network"], folder.path, folder.limit, *ends]
        worker = subprocess.Popen(
            python_module(
                order["module"],
                json.dumps(settings),
                *map(str, order["descriptors"]),
                *order.get("words", ()),
            ),
            stdin=folder.open_input(),
            pass_fds=[*ends, *order["descriptors"]],
            process_group=0,
        )
        try:
            for descriptor in (*order["descriptors"], their_notices.detach()):
                os.close(descriptor)
            supervisor = Supervisor(folder, overlay, notices, is_open, worker.pid)
            supervisor.run(requests, order["lifeline"], lambda: worker.poll() is None and is_wanted())
        finally:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(worker.pid, signal.SIGKILL)
            worker.kill()
            worker.wait()
            processes.kill_descendants()
        return supervisor.cause or cause_of_death(worker.returncode)
    finally:
        setup.remove(folder, overlay)


def _stand_by(supervisor: int, order: dict[str, Any]) -> None:
    """Tidy up if the supervisor is killed, as it does if this process is."""
    for descriptor in (order["lifeline"], *order["descriptors"]):
        os.close(descriptor)
    for number in STOP_SIGNALS:
        signal.signal(number, lambda number, _: os.kill(supervisor, number))
    if os.waitpid(supervisor, 0)[1]:
        processes.kill_descendants()
        scratch.remove_abandoned()


def main() -> None:
    order, stopped, parent = json.loads(sys.argv[1]), list[int](), psutil.Process()
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    for number in STOP_SIGNALS:
        signal.signal(number, lambda number, _: stopped.append(number))
    adopt_orphans()
    if supervisor := os.fork():
        _stand_by(supervisor, order)
        return
    adopt_orphans()

    def is_wanted() -> bool:
        """Look at the parents, since the caller's forked children may hold the lifeline open."""
        with suppress(psutil.Error):
            return (os.getppid(), parent.ppid()) == (parent.pid, order["caller"]) and not stopped
        return False

    try:
        scratch.remove_abandoned()
        cause = _supervise(*setup.survey(), order, is_wanted)
    except Exception as error:
        log.fault("the sandbox", error)
        cause = f"lost its sandbox, by a fault of fptc-tui and not of your code ({cause_of(error)})"
    with suppress(OSError):
        os.write(order["lifeline"], cause.encode(errors="replace"))


if __name__ == "__main__":
    main()
