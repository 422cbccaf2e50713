"""Runs a command as on another machine: as an unprivileged user, and on a kernel that offers less.

`python -m tests.machines KERNEL USER COMMAND...`. seccomp answers the missing system calls as such a kernel
does. What it cannot imitate, tests/older_kernel does inside each Python process.
"""

import ctypes
import errno
import os
import stat
import struct
import sys
from dataclasses import dataclass
from pathlib import Path

from fptc_tui.sandbox import linux

ROOT = Path(__file__).resolve().parents[1]
USER, GROUP, PROJECT_GROUP = 54321, 54321, 54322
_UNSHARE, _SECCOMP = {"x86_64": (272, 317), "aarch64": (97, 277)}.get(os.uname().machine, (-1, -1))
_MISSING = {
    "no namespaces": (_UNSHARE, errno.EPERM),
    "no Landlock": (444, errno.ENOSYS),
    "no mount_setattr": (442, errno.ENOSYS),
    "no pidfd_getfd": (438, errno.EPERM),
    "no supervisor": (_SECCOMP, errno.EINVAL),
}
# What each lacks, the sandbox that it gives, and whether that is whole.
KERNELS = {
    "new": ("", "namespaces", True),
    "ubuntu22": ("Landlock 1", "namespaces", True),
    "rhel8": ("no Landlock,no mount_setattr", "namespaces", True),
    "no-overlays": ("no Landlock,no mount_setattr,no overlays", "namespaces", True),
    "container": ("no namespaces,no pidfd_getfd", "landlock", True),
    "old-container": ("no namespaces,Landlock 1", "landlock", True),
    "seccomp-alone": ("no namespaces,no Landlock", "none", False),
    "no-supervisor": ("no supervisor", "namespaces", False),
    "landlock-alone": ("no namespaces,no supervisor", "landlock", False),
    "bare": ("no namespaces,no Landlock,no supervisor", "none", False),
}


@dataclass(frozen=True)
class Machine:
    kernel: str = "new"
    unprivileged: bool = False

    def __str__(self):
        return self.kernel + "-user" * self.unprivileged

    @property
    def sandbox(self):
        return KERNELS[self.kernel][1]

    @property
    def is_whole(self):
        return KERNELS[self.kernel][2]

    @property
    def is_supervised(self):
        return "no supervisor" not in KERNELS[self.kernel][0]

    def command(self, *words):
        return [sys.executable, __file__, self.kernel, str(int(self.unprivileged)), *map(str, words)]

    def give(self, *folders):
        """Make these folders, and all in them, the user's."""
        for folder in folders if self.unprivileged and not os.getuid() else ():
            for path in (Path(folder), *Path(folder).rglob("*")):
                os.lchown(path, USER, GROUP)


def _refuse(calls):
    steps = []
    for number, code in calls:
        # An old kernel has seccomp, but not the flag that asks for a listener.
        only_if = [(0x20, 0, 0, 24), (0x45, 0, 1, 8)] if number == _SECCOMP else []
        steps += [(0x20, 0, 0, 0), (0x15, 0, len(only_if) + 1, number), *only_if, (6, 0, 0, 0x50000 | code)]
    _filter(steps)


def without_locks():
    """Have flock and fcntl's locks fail, as they do on Lustre that is mounted without them."""
    flock, fcntl = {"x86_64": (73, 72), "aarch64": (32, 25)}[os.uname().machine]
    refusal = 6, 0, 0, 0x50000 | errno.ENOSYS
    commands = [step for command in (5, 6, 7) for step in ((0x15, 0, 1, command), refusal)]
    by_fcntl = [(0x15, 0, len(commands) + 1, fcntl), (0x20, 0, 0, 24), *commands]
    _filter([(0x20, 0, 0, 0), (0x15, 0, 1, flock), refusal, *by_fcntl])


def _filter(steps):
    steps.append((6, 0, 0, 0x7FFF0000))
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    linux.forbid_new_privileges()
    assert ctypes.CDLL(None).prctl(22, 2, struct.pack("HP", len(steps), ctypes.addressof(code)), 0, 0) == 0


def _open_the_way_to(paths):
    """Python or the test's folder may lie below a folder of root's own, which gets an open twin here."""
    linux.unshare(linux.CLONE_NEWNS)
    linux.mount("", "/", flags=linux.MS_REC | linux.MS_SLAVE)
    ways = {each for path in paths for each in (path, *path.parents)}
    for folder in sorted(
        each for each in ways if not each.stat().st_mode & stat.S_IXOTH and each not in paths
    ):
        below = {each: os.open(each, os.O_PATH) for each in ways if each.parent == folder}
        linux.mount("tmpfs", str(folder), "tmpfs", options="mode=755")
        for each, descriptor in below.items():
            each.mkdir()
            linux.mount(f"/proc/self/fd/{descriptor}", str(each), flags=linux.MS_BIND | linux.MS_REC)


def main(kernel, unprivileged, *command):
    lacking = KERNELS[kernel][0].split(",")
    if unprivileged == "1" and not os.getuid():
        here = Path.cwd()
        _open_the_way_to(
            [Path(sys.base_prefix).resolve(), Path(sys.prefix), ROOT, Path(os.environ["HOME"]).parent]
        )
        os.chdir(here)
        os.setgroups([PROJECT_GROUP])
        os.setgid(GROUP)
        os.setuid(USER)
    if calls := [_MISSING[name] for name in lacking if name in _MISSING]:
        _refuse(calls)
    os.environ["TEST_KERNEL_LACKS"] = ",".join(lacking)
    os.environ["PYTHONPATH"] = os.pathsep.join([str(ROOT / "tests" / "older_kernel"), str(ROOT)])
    os.execvp(command[0], command)


if __name__ == "__main__":
    main(*sys.argv[1:])
