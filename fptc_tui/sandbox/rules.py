"""Which system calls the sandbox's seccomp filter holds up for the supervisor, or refuses."""

import errno
import os
import socket
from collections.abc import Sequence

from fptc_tui.sandbox import linux
from fptc_tui.sandbox.overlay import WRITING
from fptc_tui.sandbox.seccomp import FAIL, Condition, Rule
from fptc_tui.sandbox.syscalls import of_kind

# Marks our own messages to the supervisor, one of which brings it the listener. No program routes locally so.
OWN_MESSAGE = socket.MSG_DONTROUTE | getattr(socket, "MSG_NOSIGNAL", 0)
# The path of a socket of the sandbox's own is padded to this length, which a filter can see.
OWN_ADDRESS_BYTES = 103
_LOCK_COMMANDS = 6, 7, 37, 38  # F_SETLK and F_SETLKW, and the same for open files
_CHANGES = "create", "remove", "rename", "link", "change", "chdir", "access"
_READS = "look", "entries", "getcwd", "execute"


def _conditions(emulated: bool) -> dict[str, Sequence[Condition | None]]:
    """Return, by call or by kind, the conditions of which one must hold."""
    # A call with none is always held up.
    not_an_open_file = [Condition("flags", 0, mask=linux.AT_EMPTY_PATH)]
    # Behind a mounted overlay, reads are left alone. A named pipe is found by the wait for its other end.
    writes_or_never_waits = [
        Condition("open_flags", 0, equal=False, mask=WRITING),
        Condition("open_flags", os.O_NONBLOCK, mask=os.O_NONBLOCK | os.O_DIRECTORY),
    ]
    return {
        **dict.fromkeys(("open", "openat"), [] if emulated else writes_or_never_waits),
        "access": [] if emulated else [Condition("rights", os.W_OK, mask=os.W_OK)],
        "creat": [],
        "newfstatat": not_an_open_file,
        "fcntl": [Condition("command", command) for command in _LOCK_COMMANDS],
        "read": [Condition("fd", 0)],
        "sendto": [Condition("address_size", 0, equal=False)],
        "sendmsg": [Condition("send_flags", OWN_MESSAGE, equal=False)],
        "signal": [Condition("signal", 0, equal=False)],
        "ipc": [Condition("key", 0, equal=False)],
    }


def supervised(emulated: bool, own_ipc: bool) -> list[Rule]:
    kinds = ["open", *_CHANGES, "lock", "read", "socket", "bind", "send", "signal"]
    kinds += [*(_READS if emulated else ()), *(() if own_ipc else ["ipc"])]
    conditions = _conditions(emulated)
    return [
        *(
            Rule(call, condition)
            for call in of_kind(*kinds)
            for condition in conditions.get(call.name, conditions.get(call.kind)) or [None]
        ),
        *(Rule(call, action=FAIL | errno.ENOSYS) for call in of_kind("absent")),
    ]


def no_sockets() -> list[Rule]:
    """Refuse all sockets, for where no supervisor can tell the sandbox's own addresses from the others."""
    conditions = {
        "connect": Condition("address_size", 2 + OWN_ADDRESS_BYTES + 1, equal=False),
        "sendto": Condition("address_size", 0, equal=False),
    }
    calls = (call for call in of_kind("send") if call.name in conditions)
    return [Rule(call, conditions[call.name], FAIL | errno.EACCES) for call in calls]
