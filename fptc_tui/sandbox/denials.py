"""What the sandbox keeps code from doing, in the words that the user is told."""

import errno
import os
from typing import NamedTuple

SCRATCH_LIMIT = "FPTC_SCRATCH_LIMIT"
_ALLOW_LOADING = (
    "If it only loads its data there, pass --allow-loading. --allow-network lets it write there too."
)
_NOT_IN_A_REHEARSAL = "Give the script a way to skip that step, and rehearse it so."


class Denial(NamedTuple):
    what: str
    remedy: str
    harmless: bool = False  # the code goes on just as it really would


class Denied(PermissionError):
    """Ends a call with an errno, or with a `result` as if it had been carried out."""

    def __init__(self, denial: Denial, code: int = errno.EACCES, result: int | None = None) -> None:
        super().__init__(code, f"{os.strerror(code)} (a rehearsal blocks {denial.what})")
        self.denial, self.result = denial, -code if result is None else result


STANDARD_INPUT = Denial(
    "a read of standard input, which is empty in a rehearsal", "Have the script read that input from a file."
)


def write(path: str) -> Denial:
    return Denial(f"a write to {path}", "Point that output at a folder below the working folder.")


def named_pipe(path: str) -> Denial:
    return Denial(f"the use of the named pipe {path}", "Rehearse with a file in its place.")


def too_much(what: str) -> Denial:
    return Denial(what, f"Raise {SCRATCH_LIMIT}, and point TMPDIR at a disk that has the room.")


def connection(server: str, after_loading: bool) -> Denial:
    if not after_loading:
        return Denial(f"a connection to {server}", _ALLOW_LOADING)
    remedy = f"{_NOT_IN_A_REHEARSAL} --allow-network would let it store a stand-in's results there."
    return Denial(f"a write or query to {server} after training began", remedy)


LOOKUP = Denial("a lookup of a host's name", _ALLOW_LOADING)


def message(server: str) -> Denial:
    return Denial(f"a message to {server}", "Nothing waited for it, so it was dropped.", harmless=True)


def other(what: str) -> Denial:
    return Denial(what, _NOT_IN_A_REHEARSAL)


def our_fault(cause: str) -> Denial:
    return Denial(f"a call that fptc-tui failed to handle ({cause})", "The fault is ours. Please report it.")
