"""The worker's side of the sandbox: it confines itself, and makes its requests of the supervisor."""

import faulthandler
import json
import os
import select
import signal
import socket
import stat
import tempfile
import threading
from collections.abc import Callable
from contextlib import suppress
from itertools import islice
from typing import Any, ClassVar

from fptc_tui.measure.process import die_with
from fptc_tui.measure.threads import start_unseen
from fptc_tui.sandbox import denials, landlock, native_files, python_patches, rules, seccomp, unsupervised
from fptc_tui.sandbox.denials import Denial
from fptc_tui.sandbox.emulated_overlay import EmulatedOverlay
from fptc_tui.sandbox.overlay import names_in
from fptc_tui.sandbox.protection import Network, Protection
from fptc_tui.sandbox.reports import DUMP_STACKS

_MOST_MIRRORED = 300


class Sandbox:
    """The worker's sandbox. Make it before any thread starts, since Landlock binds only later ones."""

    here: ClassVar["Sandbox | None"] = None

    def __init__(self, settings: str) -> None:
        supervisor, facts, network, scratch, limit, requests, notices = json.loads(settings)
        die_with(supervisor)
        self.protection, self._scratch, self._limit = Protection(**facts), scratch, limit
        self.network: Network = network
        self.is_open = network != "denied"
        # With the denied thread's id, and faulthandler's dump if that thread may have moved on since.
        self.on_denial: Callable[[Denial, int, str], None] = lambda *_: None
        self.on_withdrawal: Callable[[Denial], None] = lambda _: None
        self._requests, self._notices = socket.socket(fileno=requests), socket.socket(fileno=notices)
        for each in (self._requests, self._notices):
            each.set_inheritable(False)
        self._hearing, self._unread, self._temporary = threading.Lock(), b"", "/tmp"
        self._dumps, self._dumping = os.pipe()
        for end in (self._dumps, self._dumping):
            os.set_blocking(end, False)
        self._overlay = (
            None
            if self.protection.overlays
            else EmulatedOverlay(scratch, limit, lambda _: self.protection.namespaces)
        )
        if self._overlay:
            if self.protection.landlock >= (1 if not self.protection.namespaces else landlock.WITH_RENAME):
                landlock.restrict([scratch], self.protection.supervised)
            self._redirections = python_patches.install(self._overlay, self.protection.supervised, self._tell)
        Sandbox.here = self

    def _tell(self, denial: Denial) -> None:
        self.on_denial(denial, threading.get_native_id(), "")

    def _ask(self, name: str, *arguments: object, descriptors: tuple[int, ...] = ()) -> Any:
        """Ask the supervisor."""
        # Each request brings a line of its own, so that threads and forked children can ask at once.
        ours, theirs = socket.socketpair()
        with ours, ours.makefile("rb") as reader:
            for end in (ours, theirs):
                end.settimeout(None)  # whatever default the code has set
            with theirs:
                passed = [theirs.fileno(), *descriptors]
                rights = (
                    socket.SOL_SOCKET,
                    socket.SCM_RIGHTS,
                    b"".join(n.to_bytes(4, "little") for n in passed),
                )
                self._requests.sendmsg([b"."], [rights], rules.OWN_MESSAGE)
            ours.sendall(json.dumps([name, arguments]).encode() + b"\n")
            return json.loads(reader.read())

    def filter_calls(self) -> None:
        """Complete the sandbox."""
        protection = self.protection
        if protection.supervised:
            listener = seccomp.install(rules.supervised(not protection.overlays, protection.own_ipc))
            self._ask("listen", descriptors=(listener,))
            os.close(listener)
        else:
            unsupervised.report_input(self._tell)
            unsupervised.guard_sockets(self._tell, self._scratch, self._verdict)
            self._close_sockets()
            if self._overlay:
                native_files.redirect(self._redirections.in_place_of)
            else:
                unsupervised.rename_by_copying()
        faulthandler.register(DUMP_STACKS, self._dumping)
        start_unseen(self._listen)

    def _verdict(self, server: str) -> Denial | None:
        return None if self.is_open else denials.connection(server, self.network == "loading")

    def _close_sockets(self) -> None:
        if not (self.is_open or self.protection.supervised or self.protection.own_network):
            with suppress(OSError):
                seccomp.install(rules.no_sockets())

    def _listen(self) -> None:
        if self.protection.supervised:
            signal.pthread_sigmask(signal.SIG_UNBLOCK, [DUMP_STACKS])
            self._ask("send_notices_to", threading.get_native_id())
        poller = select.poll()
        poller.register(self._notices, select.POLLIN)
        while poller.poll()[0][1] == select.POLLIN:
            self.hear()

    def hear(self) -> None:
        """Pass on every notice that the supervisor has sent so far."""
        with self._hearing, suppress(BlockingIOError):
            while data := self._notices.recv(2**16, socket.MSG_DONTWAIT):
                *lines, self._unread = (self._unread + data).split(b"\n")
                dump = ""
                with suppress(BlockingIOError):
                    dump = os.read(self._dumps, 2**16).decode(errors="replace")
                for notice in map(json.loads, lines):
                    if "withdrawn" in notice:
                        self.on_withdrawal(Denial(*notice["withdrawn"]))
                    else:
                        self.on_denial(Denial(*notice["denial"]), notice["thread"], dump)
                    self._notices.send(b".", socket.MSG_DONTWAIT)

    def open_shared_memory(self) -> None:
        """Let semaphores be made, before there is any folder of the user's to enter."""
        self._ask("open_shared_memory")

    def clear(self) -> None:
        """Forget every write, and leave the user's folder, which they may now remove."""
        with python_patches.unpatched():
            os.chdir("/")
        self._ask("reset", [])

    def enter(self, folder: str, environment: dict[str, str], wanted: list[str]) -> None:
        """Start on a fresh view of the files. `wanted` are other folders that the code is likely to use."""
        os.environ.clear()
        os.environ.update(environment, PYTHONDONTWRITEBYTECODE="1")
        with python_patches.unpatched():
            os.chdir("/")
            names = (os.environ.get(name, "") for name in ("TMPDIR", "TEMP", "TMP"))
            self._temporary = os.path.realpath(next(filter(os.path.isdir, names), "/tmp"))
        self._ask("reset", [folder, self._temporary, os.path.expanduser("~"), *wanted])
        tempfile.tempdir = None
        if self._overlay:
            os.environ.update(
                python_patches.for_children(self._scratch, self._limit, self.protection.supervised)
            )
            # Native code binds sockets and starts programs there, which nothing can redirect.
            with suppress(OSError):
                os.chown(self._temporary, -1, -1)
                tempfile.tempdir = os.environ["TMPDIR"] = f"{self._scratch}/files{self._temporary}"
        os.chdir(folder)

    def seal(self) -> None:
        """Put Landlock behind the mounted overlays, for this thread and all that it starts from now on."""
        if not self._overlay and self.protection.landlock >= landlock.WITH_RENAME:
            landlock.restrict(self._ask("seal"), self.protection.supervised)

    def enter_copy(self, folder: str) -> None:
        """Work in an empty copy of the nearest folders, where unredirected native code can write."""
        assert self._overlay
        with python_patches.unpatched(), suppress(OSError):
            folders = [os.path.realpath(folder)]
            for each in islice(folders, _MOST_MIRRORED):
                self._overlay.to_change(each)
                below = (
                    f"{each}/{name}" for name in islice(names_in(each), _MOST_MIRRORED) if name[0] != "."
                )
                folders += [path for path in below if stat.S_ISDIR(os.lstat(path).st_mode)]
            os.chdir(self._overlay.to_change(folders[0]))

    def in_place_of(self, path: Any) -> str:
        """Return the path at which native code can both read and write this one."""
        redirected = self.protection.redirects_native_code
        return (
            os.fsdecode(path) if redirected else self._redirections.in_place_of(path, os.O_RDWR | os.O_CREAT)
        )

    def writes(self) -> list[str]:
        return self._ask("writes", self._temporary)

    def added_seconds(self) -> float:
        """Return the time that the sandbox has added, by copying files and by holding up the code's calls."""
        return self._ask("added_seconds")

    def running(self) -> dict[int, list[str]]:
        """Return the commands of the other processes in the sandbox, by their ids."""
        return {pid: command for pid, command in self._ask("running") if pid != os.getpid()}

    def _cut(self, descriptor: int) -> None:
        if not stat.S_ISSOCK(os.fstat(descriptor).st_mode):
            return
        blocking = os.get_blocking(descriptor)  # which a default timeout would change, as we wrap it
        try:
            with socket.socket(fileno=os.dup(descriptor)) as connection:
                if not connection.getpeername():
                    return
                decoy, other_end = socket.socketpair(type=connection.type)
            with decoy, other_end:
                if self._ask("cut", descriptors=(descriptor, other_end.fileno())):
                    os.dup2(decoy.fileno(), descriptor, os.get_inheritable(descriptor))
        finally:
            os.set_blocking(descriptor, blocking)

    def end_loading(self) -> None:
        """Close the network that was open for loading, with the connections that are still open."""
        if not (self.network == "loading" and self.is_open):
            return
        self.is_open = False
        self._ask("close_network")
        self._close_sockets()
        for name in os.listdir("/dev/fd"):
            with suppress(OSError):
                self._cut(int(name))
        self._ask("cut_others")
