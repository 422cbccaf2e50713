"""Which layers of the sandbox a machine gives, and what is left unprotected without the others."""

from dataclasses import dataclass
from typing import Literal

from fptc_tui.errors import InputError

Network = Literal["denied", "loading", "allowed"]
SandboxName = Literal["namespaces", "landlock", "none"]


class PartialSandbox(InputError):
    """The code was not run, since it is not trusted."""


def network_of(allow_network: bool, allow_loading: bool) -> Network:
    return "allowed" if allow_network else "loading" if allow_loading else "denied"


@dataclass(frozen=True)
class Protection:
    namespaces: bool = False  # every real mount is read-only
    overlays: bool = False  # the kernel's; without them, an overlay is emulated
    own_network: bool = False
    own_ipc: bool = False
    landlock: int = 0  # the version of its interface
    supervised: bool = False  # seccomp shows the supervisor each call that could reach outside

    @property
    def name(self) -> SandboxName:
        return "namespaces" if self.namespaces else "landlock" if self.landlock else "none"

    @property
    def guards_files(self) -> bool:
        """Say whether the kernel itself refuses a write that no other layer has caught."""
        return self.namespaces or bool(self.landlock)

    @property
    def redirects_native_code(self) -> bool:
        return self.overlays or self.supervised

    def gaps(self) -> list[str]:
        """List what is unprotected. The sandbox is whole if nothing is."""
        if self.supervised:
            return [] if self.guards_files else ["files, from any write that seccomp does not show us"]
        gaps = ["other processes, from its signals", "the answer, from denials that native code swallows"]
        if not self.overlays:
            gaps.insert(0, "locks, named pipes and shared memory, from native code")
        if not self.own_network:
            gaps.insert(0, "servers, from native code and child programs")
        if not self.guards_files:
            gaps.insert(0, "files, from native code and child programs")
        elif not self.namespaces:
            gaps.insert(0, "the modes, owners and sizes of files, from native code")
        return gaps
