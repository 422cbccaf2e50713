"""The Linux system calls that Python does not wrap."""

import ctypes
import os

MS_RDONLY, MS_REMOUNT, MS_BIND, MS_REC, MS_SLAVE = 1, 32, 4096, 16384, 1 << 19
CLONE_NEWNS, CLONE_NEWIPC, CLONE_NEWUSER, CLONE_NEWNET = 0x20000, 0x8000000, 0x10000000, 0x40000000
AT_FDCWD, AT_SYMLINK_NOFOLLOW, AT_REMOVEDIR, AT_SYMLINK_FOLLOW, AT_EMPTY_PATH = -100, 256, 512, 1024, 4096
_MNT_DETACH = 2
_PR_SET_NO_NEW_PRIVS = 38
_PIDFD_OPEN, _PIDFD_GETFD = 434, 438
_libc = ctypes.CDLL(None, use_errno=True)


def error(code: int, path: str | None = None) -> OSError:
    """Return the exception that Python raises for this errno."""
    return OSError(code, os.strerror(code), path)


def _checked(result: int) -> int:
    if result == -1:
        raise error(ctypes.get_errno())
    return result


def syscall(number: int, *arguments: object) -> int:
    """Make a system call by its number. Arguments are integers, bytes or ctypes buffers."""
    words = (ctypes.c_long(each) if isinstance(each, int) else each for each in (number, *arguments))
    return _checked(_libc.syscall(*words))


def access(path: str, rights: int) -> None:
    """Do as `os.access` does, but raise the reason for a refusal."""
    _checked(_libc.access(os.fsencode(path), rights))


def unshare(flags: int) -> None:
    _checked(_libc.unshare(flags))


def mount(source: str, target: str, kind: str = "", flags: int = 0, options: str = "") -> None:
    texts = (os.fsencode(text) for text in (source, target, kind))
    _checked(_libc.mount(*texts, ctypes.c_ulong(flags), options.encode() or None))


def unmount(target: str) -> None:
    """Detach a mount and those below it, even while they are in use."""
    _checked(_libc.umount2(os.fsencode(target), _MNT_DETACH))


def forbid_new_privileges() -> None:
    """Give up set-user-id programs, as seccomp asks of an unprivileged process."""
    _checked(_libc.prctl(_PR_SET_NO_NEW_PRIVS, *map(ctypes.c_ulong, (1, 0, 0, 0))))


def borrow_descriptor(pid: int, descriptor: int) -> int:
    """Return our own copy of another process's descriptor."""
    process = syscall(_PIDFD_OPEN, pid, 0)  # which conda's Python lacks
    try:
        return syscall(_PIDFD_GETFD, process, descriptor, 0)
    finally:
        os.close(process)
