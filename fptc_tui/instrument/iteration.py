"""What an adapter tells of a library's data loaders and of its device."""

from dataclasses import dataclass
from typing import Protocol


class Batches(Protocol):
    """One pass of a data loader."""

    workers: int

    @property
    def total(self) -> int | None: ...

    def done(self) -> int | None:
        """Count the batches that it has given, or return None once it is gone."""

    def skip(self) -> int | None:
        """Pass over a batch without loading it, and return its rows. None is a refusal."""


@dataclass(frozen=True)
class DeviceUse:
    name: str
    peak_bytes: int


class Device(Protocol):
    """An accelerator that the code has started."""

    def wait(self) -> None:
        """Wait for all that has been queued on it."""

    def use(self) -> DeviceUse: ...
