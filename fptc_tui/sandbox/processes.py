"""The processes in the sandbox, as its supervisor sees them."""

import errno
import os
import socket
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

from fptc_tui.sandbox import denials, linux
from fptc_tui.sandbox.denials import Denied
from fptc_tui.sandbox.seccomp import Request
from fptc_tui.sandbox.syscalls import SYSCALLS


def descendants() -> list[psutil.Process]:
    return psutil.Process().children(recursive=True)


def kill_descendants() -> None:
    while others := descendants():
        for process in others:
            with suppress(psutil.Error):
                process.kill()
        with suppress(ChildProcessError):
            os.wait()


def _is_inside(pid: int) -> bool:
    with suppress(psutil.NoSuchProcess):
        while pid > 1:
            if (pid := psutil.Process(pid).ppid()) == os.getpid():
                return True
        return False
    return True  # the kernel will say that there is none


def check_signal(request: Request) -> None:
    """Let a signal through only to a process of the sandbox."""
    pid = request.integer("pid")
    if request.syscall.name != "kill":
        facts = Path(f"/proc/{request.thread}/fdinfo/{request.integer('fd')}").read_text()
        pid = int(facts.partition("\nPid:")[2].partition("\n")[0] or 0)
    if pid and not _is_inside(abs(pid)):
        raise Denied(denials.other(f"a signal to the process {pid}, which it did not start"), errno.EPERM)


def waiting_to_open(processes: list[psutil.Process]) -> Iterator[Request]:
    """Give each `open` in which a thread is asleep."""
    for process in processes:
        with suppress(OSError):
            for thread in os.listdir(f"/proc/{process.pid}/task"):
                number, *values = Path(f"/proc/{thread}/syscall").read_text().split()
                if (call := SYSCALLS.get(int(number)) if values else None) and call.kind == "open":
                    yield Request(0, int(thread), call, [int(value, 16) for value in values[:6]])


def cut_connections(servers: dict[int, str]) -> Iterator[str]:
    """Shut the sockets with these inodes, in whichever process they are. Give their servers."""
    for process in descendants():
        with suppress(OSError, psutil.Error):
            for number in os.listdir(f"/proc/{process.pid}/fd"):
                inode = os.readlink(f"/proc/{process.pid}/fd/{number}").removeprefix("socket:[").rstrip("]")
                if inode.isdecimal() and int(inode) in servers:
                    yield servers[int(inode)]
                    try:
                        connection = socket.socket(fileno=linux.borrow_descriptor(process.pid, int(number)))
                    except OSError:  # a container may forbid that
                        process.kill()
                        break
                    with connection, suppress(OSError):
                        connection.shutdown(socket.SHUT_RDWR)
