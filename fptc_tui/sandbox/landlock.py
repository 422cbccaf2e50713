"""Landlock: the kernel's refusal of every write outside some folders, by a thread and all that it starts."""

import os
import stat
import sys
from collections.abc import Sequence
from contextlib import suppress

from fptc_tui.sandbox.overlay import is_kernels, mode_of, names_in

WITH_RENAME = 2  # the version that first knew of renames between folders


def version() -> int:
    """Return the version of Landlock's interface that this kernel offers, or 0 for none."""
    if sys.platform == "linux":
        from py_landlock import LandlockError, get_abi_version

        with suppress(LandlockError, OSError):
            return int(get_abi_version())
    return 0


def _devices() -> list[str]:
    """List the character devices and their folders. Accelerators are among them, under many names."""
    paths = (f"/dev/{name}" for name in names_in("/dev"))
    return [
        each
        for each in paths
        if is_kernels(each) and stat.S_IFMT(mode_of(each)) in (stat.S_IFCHR, stat.S_IFDIR)
    ]


def restrict(folders: Sequence[str], supervised: bool) -> None:
    """Allow changes only in those of these folders that still exist."""
    from py_landlock import PathError

    while True:
        present = list(filter(os.path.exists, folders))
        try:
            return _restrict(present, supervised)
        except (PathError, FileNotFoundError):
            if all(map(os.path.exists, present)):  # or another process has just removed one
                raise


def _restrict(folders: Sequence[str], supervised: bool) -> None:
    """Apply the rules. Without a supervisor, /dev/shm stays open for pools' locks."""
    from py_landlock import AccessFs, Landlock, Scope

    rules = Landlock(strict=False).allow_read("/").allow_execute("/")
    # Sockets are left to seccomp, which can tell the sandbox's own from the others.
    rules.allow_all_network().allow_scope(Scope.ABSTRACT_UNIX_SOCKET)
    rules.add_path_rule(*folders, access=~AccessFs(0))
    writing = AccessFs.WRITE_FILE | AccessFs.TRUNCATE
    rules.add_path_rule(
        *_devices(), "/proc" if supervised else "/proc/self", access=writing | AccessFs.IOCTL_DEV
    )
    if not supervised and os.path.isdir("/dev/shm"):
        rules.add_path_rule("/dev/shm", access=AccessFs.WRITE_FILE | AccessFs.MAKE_REG | AccessFs.REMOVE_FILE)
    rules.apply()
