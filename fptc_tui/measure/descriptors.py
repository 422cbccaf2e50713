"""A descriptor of ours in the user's process, where their code may close it and get its number again."""

import fcntl
import os
from contextlib import suppress

_OUT_OF_THE_WAY = 200


class OwnDescriptor:
    def __init__(self, descriptor: int) -> None:
        """Hold a copy of the descriptor."""
        try:
            self._number = fcntl.fcntl(descriptor, fcntl.F_DUPFD_CLOEXEC, _OUT_OF_THE_WAY)
        except OSError:  # the limit on open files is lower than that
            self._number = os.dup(descriptor)
        self._identity = os.fstat(self._number)

    def is_open(self) -> bool:
        with suppress(OSError):
            return os.path.samestat(os.fstat(self._number), self._identity)
        return False

    def copy(self) -> int:
        """Return a new descriptor of the same file, or raise an OSError if ours has been closed."""
        return os.dup(self._number if self.is_open() else -1)

    def close(self, last_words: bytes = b"") -> None:
        if self.is_open():
            with suppress(OSError):
                os.write(self._number, last_words)
            os.close(self._number)
        self._number = -1
