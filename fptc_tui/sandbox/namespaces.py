"""Namespaces of the sandbox's own, in which every real mount is read-only."""

import fcntl
import os
import re
import socket
import struct
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

from fptc_tui.sandbox import linux
from fptc_tui.sandbox.overlay import ancestry, within

_MOUNT_SETATTR, _AT_RECURSIVE = 442, 0x8000
_KEPT_FLAGS = {"nosuid": 2, "nodev": 4, "noexec": 8, "noatime": 1024, "nodiratime": 2048, "relatime": 1 << 21}
_SET_INTERFACE_FLAGS, _SET_INTERFACE_ADDRESS, _UP = 0x8914, 0x8916, 1


class Mount(NamedTuple):
    path: str
    kind: str
    options: list[str]


def mounts() -> dict[str, Mount]:
    """Return the topmost mount at each mount point."""
    found = {}
    for words in map(bytes.split, Path("/proc/self/mountinfo").read_bytes().splitlines()):
        path = os.fsdecode(re.sub(rb"\\([0-7]{3})", lambda code: bytes([int(code[1], 8)]), words[4]))
        found[path] = Mount(path, os.fsdecode(words[words.index(b"-") + 1]), words[5].decode().split(","))
    return found


def mount_of(path: str, table: dict[str, Mount]) -> Mount:
    return next(
        (table[each] for each in (*reversed(ancestry(path)), "/") if each in table), Mount("/", "", [])
    )


def local_addresses() -> set[str]:
    return {
        each.address.partition("%")[0]
        for addresses in psutil.net_if_addrs().values()
        for each in addresses
        if each.family in (socket.AF_INET, socket.AF_INET6)
    }


def enter() -> None:
    """Move this process, which must have one thread, into a mount namespace of its own."""
    user, group = os.getuid(), os.getgid()
    try:
        linux.unshare(linux.CLONE_NEWNS)  # root keeps its rights over other users' files this way
    except PermissionError:
        linux.unshare(linux.CLONE_NEWUSER | linux.CLONE_NEWNS)
        for name, text in (
            ("setgroups", "deny"),
            ("uid_map", f"{user} {user} 1"),
            ("gid_map", f"{group} {group} 1"),
        ):
            Path("/proc/self", name).write_text(text)
    # Nothing that we mount may spread outwards, and what the automounter mounts must still arrive.
    linux.mount("", "/", flags=linux.MS_REC | linux.MS_SLAVE)


def enter_ipc() -> bool:
    """Get System V objects and message queues of our own, if the site allows that."""
    with suppress(OSError):
        linux.unshare(linux.CLONE_NEWIPC)
        return True
    return False


def enter_network() -> bool:
    """Get a network with a loopback alone, if the site allows that. It answers to the machine's addresses."""
    addresses = sorted(each for each in local_addresses() if "." in each and not each.startswith("127."))
    try:
        linux.unshare(linux.CLONE_NEWNET)
    except OSError:
        return False
    with suppress(OSError), socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as handle:
        fcntl.ioctl(handle, _SET_INTERFACE_FLAGS, struct.pack("16sH22x", b"lo", _UP))
        for number, address in enumerate(addresses):
            alias = f"lo:{number}".encode(), socket.AF_INET, socket.inet_aton(address)
            fcntl.ioctl(handle, _SET_INTERFACE_ADDRESS, struct.pack("16sH2x4s16x", *alias))
    return True


def _remount(mount: Mount, flags: int) -> None:
    kept = sum(_KEPT_FLAGS.get(option, 0) for option in mount.options)  # which the kernel has locked
    linux.mount("", mount.path, flags=linux.MS_REMOUNT | linux.MS_BIND | kept | flags)


def make_read_only(scratch: str) -> Callable[[str], bool]:
    """Make every mount read-only but /proc and scratch. Return a test of whether a path was writable."""
    linux.mount(scratch, scratch, flags=linux.MS_BIND)
    table = mounts()
    try:  # in one call that looks at no mount point, and so cannot hang on a dead file server
        linux.syscall(_MOUNT_SETATTR, linux.AT_FDCWD, b"/", _AT_RECURSIVE, struct.pack("4Q", 1, 0, 0, 0), 32)
    except OSError:  # before Linux 5.12
        for mount in table.values():
            if os.access(mount.path, os.F_OK) and not within(mount.path, "/proc"):
                with suppress(OSError):
                    _remount(mount, linux.MS_RDONLY)
    for path in (scratch, "/proc"):
        _remount(table[path], 0)
    if not os.statvfs("/").f_flag & os.ST_RDONLY:
        raise PermissionError("The mounts cannot be made read-only.")
    return lambda path: "ro" not in mount_of(path, table).options
