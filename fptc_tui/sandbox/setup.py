"""Finds out what the kernel offers by trying it, and builds the sandbox from that."""

import ctypes
import fcntl
import json
import os
import select
import socket
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, replace

from fptc_tui.sandbox import landlock, linux, namespaces, scratch, seccomp
from fptc_tui.sandbox.emulated_overlay import EmulatedOverlay
from fptc_tui.sandbox.mounted_overlay import MountedOverlay
from fptc_tui.sandbox.protection import Protection
from fptc_tui.sandbox.scratch import Scratch
from fptc_tui.sandbox.syscalls import of_kind

_PATIENCE_SECONDS = 10


def _in_a_child(trial: Callable[[], int], meanwhile: Callable[[], object] = lambda: None) -> int:
    """Return what a trial that cannot be undone returns, or 0 if it fails."""
    if not (child := os.fork()):
        status = 0
        try:
            status = trial()
        finally:
            os._exit(status)
    try:
        meanwhile()
    except (OSError, ValueError, seccomp.Unreadable):
        os.kill(child, 9)
    return max(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), 0)


def _can_supervise() -> bool:
    """Try all that the supervisor does with a call: read memory, hand over a descriptor, and let it go on."""
    (ours, theirs), marker = socket.socketpair(), ctypes.create_string_buffer(b"ready")

    def trial() -> int:
        socket.send_fds(theirs, [b"."], [seccomp.install([seccomp.Rule(of_kind("lock")[0])])])
        fcntl.flock(theirs, fcntl.LOCK_UN)
        return 1

    def supervise() -> None:
        theirs.close()
        [descriptor] = socket.recv_fds(ours, 1, 1)[1]
        with open(descriptor, "rb", buffering=0):
            listener = seccomp.SeccompListener(descriptor)
            request = select.select([listener], [], [], _PATIENCE_SECONDS)[0] and listener.receive()
            if not request or request.text(ctypes.addressof(marker)) != "ready":
                raise ValueError
            listener.hand_over(request, ours.fileno(), 0)
            listener.answer(request, None)

    with ours, theirs:
        return bool(_in_a_child(trial, supervise))


def _confine_mounts(folder: Scratch) -> Callable[[str], bool]:
    namespaces.enter()
    made_read_only = namespaces.make_read_only(folder.path)
    folder.contents = f"/proc/self/fd/{os.open(folder.path, os.O_PATH)}"
    return made_read_only


def _try_mounts(folder: Scratch) -> int:
    """Return 1 for a mount namespace, and 2 if overlays work with their upper layers in this folder."""
    made_read_only = _confine_mounts(folder)
    overlay = MountedOverlay(folder.contents, folder.limit, made_read_only)
    with suppress(OSError):
        overlay.try_out()
        return 2
    return 1


def _find_scratch() -> tuple[Scratch, int]:
    """Return a new scratch folder, on a disk that overlays can use if any, and that trial's result."""
    first, *others = scratch.parents()
    folder = Scratch(first)
    found = _in_a_child(lambda: _try_mounts(folder)) if sys.platform == "linux" else 0
    for parent in others if found == 1 else ():
        other = Scratch(parent)
        if _in_a_child(lambda: _try_mounts(other)) == 2:  # noqa: B023
            folder.remove()
            return other, 2
        other.remove()
    return folder, found


def survey() -> tuple[Scratch, Protection]:
    """Return a new scratch folder, and the layers that can be had. This process stays as it is."""
    supervised = sys.platform == "linux" and _can_supervise()
    folder, mounts = _find_scratch()
    return folder, Protection(mounts > 0, mounts > 1, landlock=landlock.version(), supervised=supervised)


def build(
    folder: Scratch, protection: Protection, needs_network: bool
) -> tuple[MountedOverlay | EmulatedOverlay, Protection]:
    """Move this process into the sandbox's namespaces, if there are any."""
    overlay: MountedOverlay | EmulatedOverlay = EmulatedOverlay(folder.path, folder.limit)
    if protection.namespaces:
        made_read_only = _confine_mounts(folder)
        overlay = EmulatedOverlay(folder.path, folder.limit, made_read_only)
        own_network = not needs_network and namespaces.enter_network()
        protection = replace(protection, own_network=own_network, own_ipc=namespaces.enter_ipc())
        if protection.overlays:
            overlay = MountedOverlay(folder.contents, folder.limit, made_read_only)
        elif not protection.supervised:  # pools make their locks there, from native code
            linux.mount("tmpfs", "/dev/shm", "tmpfs")
    overlay.reset([])
    return overlay, protection


def remove(folder: Scratch, overlay: MountedOverlay | EmulatedOverlay | None) -> None:
    if isinstance(overlay, MountedOverlay):
        overlay.reset([])
    if folder.contents != folder.path:
        with suppress(OSError):
            linux.unmount(folder.path)
    folder.remove()


def main() -> None:
    """Build a sandbox for `doctor`, and print its layers, the parent of its scratch folder, and the limit."""
    (folder, protection), overlay = survey(), None
    try:
        overlay, protection = build(folder, protection, needs_network=False)
    finally:
        remove(folder, overlay)
    print(json.dumps([asdict(protection), os.path.dirname(folder.path), folder.limit]))


if __name__ == "__main__":
    main()
