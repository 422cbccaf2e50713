"""Pickles over a private socket, under a deadline.

They are streamed, so an array goes from the sender's memory to the receiver's with no copy between.
"""

import math
import os
import pickle
import socket
import time
from collections.abc import Callable
from typing import Any

CLOCK_SLACK_SECONDS = 0.01
_NO_SIGPIPE = getattr(socket, "MSG_NOSIGNAL", 0)
_LONGEST_WAIT = 1e6


class Channel:
    """A TimeoutError from `send` or `receive` leaves half a message behind, and the channel useless."""

    def __init__(self, connection: socket.socket) -> None:
        self._socket, self._reader = connection, connection.makefile("rb")
        self.deadline = math.inf  # on `time.monotonic`

    def _wait_no_longer(self) -> None:
        left = self.deadline - time.monotonic()
        if left <= 0:
            raise TimeoutError
        self._socket.settimeout(None if left > _LONGEST_WAIT else left)

    def write(self, data: Any) -> None:
        self._wait_no_longer()
        self._socket.sendall(data, _NO_SIGPIPE)

    def send(self, message: object, pickler: Callable[..., pickle.Pickler] = pickle.Pickler) -> None:
        pickler(self, protocol=5).dump(message)

    def receive(self) -> Any:
        self._wait_no_longer()
        try:
            return pickle.load(self._reader)
        except pickle.UnpicklingError as error:  # the sender died in mid-message
            raise EOFError from error

    def has_news(self) -> bool:
        """Wait for a message until the deadline, and leave the channel whole. One at most may be due."""
        self._socket.settimeout(min(max(self.deadline - time.monotonic(), 0), _LONGEST_WAIT))
        try:
            self._socket.recv(1, socket.MSG_PEEK)
        except (TimeoutError, BlockingIOError):
            if time.monotonic() < self.deadline - CLOCK_SLACK_SECONDS:
                raise  # the caller's own alarm
            return False
        return True

    def close(self) -> None:
        """Close it past the reader, whose lock a thread of a forked process's parent may have held."""
        if (descriptor := self._socket.detach()) >= 0:
            os.close(descriptor)
