"""seccomp filters, and the listener on which a supervisor answers the calls that they hold up."""

import ctypes
import errno
import fcntl
import os
import struct
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import NamedTuple

from fptc_tui.sandbox import linux
from fptc_tui.sandbox.syscalls import AUDIT_ARCH, SECCOMP, SYSCALLS, Syscall

NOTIFY, FAIL, _ALLOW = 0x7FC00000, 0x50000, 0x7FFF0000  # an errno is added to FAIL
_LOAD, _AND, _IF_EQUAL, _RETURN = 0x20, 0x54, 0x15, 0x06
_ALL_THREADS, _NEW_LISTENER, _WAIT_KILLABLE = 1 | 16, 8, 32
_RECEIVE, _SEND, _ADD_DESCRIPTOR, _SET_FLAGS = 0xC0502100, 0xC0182101, 0x40182103, 0x40082104
_NOTIFICATION, _RESPONSE = struct.Struct("QIIiIQ6q"), struct.Struct("QqiI")
_LONGEST_PATH = 4096


class Condition(NamedTuple):
    """Holds if the argument's masked bits are the value; or, without `equal`, if they are not."""

    argument: str
    value: int
    equal: bool = True
    mask: int = 0xFFFFFFFF


class Rule(NamedTuple):
    syscall: Syscall
    condition: Condition | None = None
    action: int = NOTIFY


def _program(rules: Iterable[Rule]) -> bytes:
    steps = [(_LOAD, 0, 0, 4), (_IF_EQUAL, 1, 0, AUDIT_ARCH), (_RETURN, 0, 0, FAIL | errno.ENOSYS)]
    for syscall, condition, action in rules:
        body = [(_RETURN, 0, 0, action)]
        if condition:
            body[:0] = [
                (_LOAD, 0, 0, 16 + 8 * syscall.arguments.index(condition.argument)),
                (_AND, 0, 0, condition.mask),
                (_IF_EQUAL, not condition.equal, condition.equal, condition.value),
            ]
        steps += [(_LOAD, 0, 0, 0), (_IF_EQUAL, 0, len(body), syscall.number), *body]
    return b"".join(struct.pack("HBBI", *step) for step in (*steps, (_RETURN, 0, 0, _ALLOW)))


def install(rules: Sequence[Rule]) -> int:
    """Filter this process and all that it starts. Return the listener's descriptor, if a rule notifies."""
    if not AUDIT_ARCH:
        raise linux.error(errno.ENOSYS)
    code = ctypes.create_string_buffer(program := _program(rules))
    header = struct.pack("HP", len(program) // 8, ctypes.addressof(code))
    linux.forbid_new_privileges()
    if all(rule.action != NOTIFY for rule in rules):
        return linux.syscall(SECCOMP, 1, 1, header)
    with suppress(OSError):  # before Linux 5.19, a signal can interrupt a call that we are answering
        return linux.syscall(SECCOMP, 1, _ALL_THREADS | _NEW_LISTENER | _WAIT_KILLABLE, header)
    return linux.syscall(SECCOMP, 1, _ALL_THREADS | _NEW_LISTENER, header)


class Unreadable(Exception):
    """The calling process has gone, or has closed its memory to us."""


class Request:
    """A system call that a thread in the sandbox is waiting in."""

    def __init__(self, ticket: int, thread: int, syscall: Syscall, values: Sequence[int]) -> None:
        self.ticket, self.thread, self.syscall, self.values = ticket, thread, syscall, values

    def __getitem__(self, argument: str) -> int:
        """Return an argument's value, or 0 if this call has none of that name."""
        names = self.syscall.arguments
        return self.values[names.index(argument)] if argument in names else 0

    def integer(self, argument: str) -> int:
        """Return an argument that C declares as `int`, whose register's upper half is undefined."""
        return ctypes.c_int(self[argument]).value

    def _memory(self, flags: int) -> int:
        try:
            return os.open(f"/proc/{self.thread}/mem", flags)
        except OSError as error:
            raise Unreadable from error

    def read(self, address: int, size: int) -> bytes:
        memory = self._memory(os.O_RDONLY)
        try:
            return os.pread(memory, size, address)
        except OSError:
            raise linux.error(errno.EFAULT) from None
        finally:
            os.close(memory)

    def write(self, address: int, data: bytes) -> None:
        memory = self._memory(os.O_WRONLY)
        try:
            os.pwrite(memory, data, address)
        finally:
            os.close(memory)

    def text(self, address: int) -> str:
        return os.fsdecode(self.read(address, _LONGEST_PATH).partition(b"\0")[0]) if address else ""

    def link(self, descriptor: int) -> str:
        """Return the path in /proc of one of the caller's descriptors, or of its working folder."""
        return f"/proc/{self.thread}/" + ("cwd" if descriptor == linux.AT_FDCWD else f"fd/{descriptor}")


class SeccompListener:
    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        with suppress(OSError):  # from Linux 6.6 on, we are woken on the caller's core, which is far quicker
            fcntl.ioctl(descriptor, _SET_FLAGS, 1)

    def fileno(self) -> int:
        return self._descriptor

    def receive(self) -> Request | None:
        """Return the next call, or None if its thread has died or been interrupted."""
        try:
            fcntl.ioctl(self._descriptor, _RECEIVE, buffer := bytearray(_NOTIFICATION.size))
        except (FileNotFoundError, InterruptedError):
            return None
        ticket, thread, _, number, _, _, *values = _NOTIFICATION.unpack(buffer)
        return Request(ticket, thread, SYSCALLS[number], values)

    def answer(self, request: Request, result: int | None) -> None:
        """End the call with a value or a negative errno. With None, the kernel carries it out as it is."""
        outcome = (0, 0, 1) if result is None else (max(result, 0), min(result, 0), 0)
        with suppress(FileNotFoundError):
            fcntl.ioctl(self._descriptor, _SEND, _RESPONSE.pack(request.ticket, *outcome))

    def hand_over(self, request: Request, descriptor: int, flags: int, in_place_of: int | None = None) -> int:
        """Give the caller a copy of our descriptor, and return its number there."""
        facts = in_place_of is not None, descriptor, in_place_of or 0, flags & os.O_CLOEXEC
        order = bytearray(struct.pack("QIIII", request.ticket, *facts))
        return fcntl.ioctl(self._descriptor, _ADD_DESCRIPTOR, order)
