"""The system calls by which a process can reach outside itself, and what their arguments are."""

import os
from typing import NamedTuple

_ARCHITECTURES = {"x86_64": (0, 0xC000003E, 144), "aarch64": (1, 0xC00000B7, 128)}
_COLUMN, AUDIT_ARCH, _STAT_BYTES = _ARCHITECTURES.get(os.uname().machine, (0, 0, 0))
SECCOMP = (317, 277)[_COLUMN]

# By kind: a name, its numbers on x86-64 and on 64-bit Arm, and its arguments.
#   at: a folder's descriptor     path, link: a path whose last symbolic link is followed, or is not
#   flags: AT_ flags              text: a string
#   inN, outN: N bytes that the kernel reads, or writes; with no N, as many as the next argument says
_TABLE = {
    "open": """
        open 2 - path open_flags mode
        openat 257 56 at path open_flags mode
        creat 85 - path mode""",
    "create": """
        mkdir 83 - link mode
        mkdirat 258 34 at link mode
        mknod 133 - link mode _
        mknodat 259 33 at link mode _
        symlink 88 - text link
        symlinkat 266 36 text at link""",
    "remove": """
        unlink 87 - link
        unlinkat 263 35 at link flags
        rmdir 84 - link""",
    "rename": """
        rename 82 - link link
        renameat 264 38 at link at link
        renameat2 316 276 at link at link rename_flags""",
    "link": """
        link 86 - link link
        linkat 265 37 at link at link flags""",
    "change": """
        chmod 90 - path _
        fchmod 91 52 fd _
        fchmodat 268 53 at path _
        chown 92 - path _ _
        lchown 94 - link _ _
        fchown 93 55 fd _ _
        fchownat 260 54 at path _ _ flags
        utime 132 - path in16
        utimes 235 - path in32
        futimesat 261 - at path in32
        utimensat 280 88 at path in32 flags
        truncate 76 45 path _
        setxattr 188 5 path text in _ _
        lsetxattr 189 6 link text in _ _
        fsetxattr 190 7 fd text in _ _
        removexattr 197 14 path text
        lremovexattr 198 15 link text
        fremovexattr 199 16 fd text""",
    "look": f"""
        stat 4 - path out{_STAT_BYTES}
        lstat 6 - link out{_STAT_BYTES}
        newfstatat 262 79 at path out{_STAT_BYTES} flags
        statx 332 291 at path flags _ out256
        statfs 137 43 path out120
        readlink 89 - link out _
        readlinkat 267 78 at link out _
        getxattr 191 8 path text out _
        lgetxattr 192 9 link text out _
        listxattr 194 11 path out _
        llistxattr 195 12 link out _""",
    "access": """
        access 21 - path rights
        faccessat 269 48 at path rights
        faccessat2 439 439 at path rights flags""",
    "entries": "getdents64 217 61 fd buffer size",
    "getcwd": "getcwd 79 17 buffer size",
    "chdir": "chdir 80 49 path",
    "execute": "execve 59 221 path",
    "lock": """
        flock 73 32 fd _
        fcntl 72 25 fd command""",
    "read": """
        read 0 63 fd
        readv 19 65 fd""",
    "socket": "socket 41 198 family type",
    "bind": "bind 49 200 fd address address_size",
    "send": """
        connect 42 203 fd address address_size
        sendto 44 206 fd _ size _ address address_size
        sendmsg 46 211 fd message send_flags
        sendmmsg 307 269 fd message""",
    "signal": """
        kill 62 129 pid signal
        pidfd_send_signal 424 424 fd signal""",
    "ipc": """
        shmget 29 194 key
        semget 64 190 key
        msgget 68 186 key
        mq_open 240 180 key
        mq_unlink 241 181 key""",
    # These would get past the others. Programs fall back on older calls when they seem to be missing.
    "absent": """
        io_uring_setup 425 425
        openat2 437 437
        fchmodat2 452 452
        setxattrat 463 463
        removexattrat 466 466""",
}


class Syscall(NamedTuple):
    name: str
    number: int
    kind: str
    arguments: tuple[str, ...]


SYSCALLS = {
    int(words[1 + _COLUMN]): Syscall(words[0], int(words[1 + _COLUMN]), kind, tuple(words[3:]))
    for kind, lines in _TABLE.items()
    for words in map(str.split, lines.strip().splitlines())
    if words[1 + _COLUMN] != "-"
}


def of_kind(*kinds: str) -> list[Syscall]:
    return [each for each in SYSCALLS.values() if each.kind in kinds]
