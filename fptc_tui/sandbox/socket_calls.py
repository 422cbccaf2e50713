"""The supervisor's answers to the calls on sockets: the sandbox's own are let through, and no others."""

import errno
import ipaddress
import os
import re
import socket
import stat
import struct
import time
from contextlib import suppress
from typing import NamedTuple

import psutil

from fptc_tui.sandbox import denials, linux
from fptc_tui.sandbox.denials import Denial, Denied
from fptc_tui.sandbox.emulated_overlay import EmulatedOverlay
from fptc_tui.sandbox.file_calls import descriptor_facts
from fptc_tui.sandbox.mounted_overlay import MountedOverlay
from fptc_tui.sandbox.namespaces import local_addresses
from fptc_tui.sandbox.overlay import mode_of
from fptc_tui.sandbox.processes import descendants
from fptc_tui.sandbox.reports import Reports
from fptc_tui.sandbox.seccomp import Request, SeccompListener

_NETLINK, _CRYPTOGRAPHY = 16, 38
_LOCAL_FAMILIES = socket.AF_UNIX, socket.AF_INET, socket.AF_INET6, _NETLINK, _CRYPTOGRAPHY
_DNS_PORT = 53
_REMEMBERED_SECONDS = 1.0
_LONGEST_ADDRESS = 128
# The C library and the GPU's driver try these, and do without them.
_OPTIONAL = re.compile(r"/nscd/|/sss/pipes/|/systemd/(userdb|resolve|machine)/|/nslcd/|/winbindd|/nvidia-")
_SYSTEM_LOGS = re.compile(r"^/dev/log$|/systemd/journal/")


class Address(NamedTuple):
    name: str  # a host's number, a path, or @ and an abstract name
    port: int | None = None

    def __str__(self) -> str:
        host = f"[{self.name}]" if ":" in self.name else self.name
        return self.name if self.port is None else f"{host}:{self.port}"


def _address(request: Request) -> Address | None:
    """Return the address that the call names, unless it names none or the kernel."""
    pointer, size = request["address"], request.integer("address_size")
    if request["message"]:
        pointer, size = struct.unpack("PI", request.read(request["message"], 12))
    raw = request.read(pointer, min(size, _LONGEST_ADDRESS)) if pointer and size > 2 else bytes(2)
    family, port = struct.unpack_from("H", raw)[0], int.from_bytes(raw[2:4], "big")
    if family == socket.AF_UNIX:
        name = b"@" + raw[3:].replace(b"\0", b"@") if raw[2] == 0 else raw[2:].partition(b"\0")[0]
        path = os.fsdecode(name)
        return Address(path if raw[2] == 0 else os.path.join(os.readlink(request.link(linux.AT_FDCWD)), path))
    if family == socket.AF_INET6:
        return Address(str((host := ipaddress.IPv6Address(raw[8:24])).ipv4_mapped or host), port)
    return Address(socket.inet_ntoa(raw[4:8]), port) if family == socket.AF_INET else None


def _bytes_sent(request: Request) -> int:
    if not request["message"]:
        return request["size"]
    pieces, count = struct.unpack("16xPN", request.read(request["message"], 32))
    return sum(size for _, size in struct.iter_unpack("PN", request.read(pieces, 16 * count)))


def _own_addresses() -> set[Address]:
    found = set()
    for process in descendants():
        with suppress(psutil.Error):
            listed = getattr(process, "net_connections", None) or process.connections
            for each in listed("all"):
                found.add(
                    Address(each.laddr) if isinstance(each.laddr, str) else Address(*each.laddr or ("",))
                )
    return found


class SocketCalls:
    """Each method answers one kind of call with its result, or with None to let the kernel carry it out."""

    def __init__(
        self,
        overlay: MountedOverlay | EmulatedOverlay,
        listener: SeccompListener,
        is_open: bool,
        reports: Reports,
    ) -> None:
        self._overlay, self._listener, self._reports = overlay, listener, reports
        self.is_open, self._was_open = is_open, is_open
        self.outside: dict[int, str] = {}  # by inode, the servers that sockets reached while it was open
        self._machine, self._known = local_addresses(), dict[Address, tuple[bool, float]]()
        self._refused: dict[int, set[Denial]] = {}  # by local port
        self._sinks: dict[tuple[Address, bool], socket.socket] = {}

    def _is_local(self, address: Address) -> bool:
        host = ipaddress.ip_address(address.name)
        return host.is_loopback or host.is_unspecified or address.name in self._machine

    def _is_own(self, address: Address, datagram: bool) -> bool:
        if address.name.startswith("/"):
            return self._overlay.is_own(address.name)
        if address.port is not None and not self._is_local(address):
            return False
        own, when = self._known.get(address, (False, 0.0))
        if not (own or datagram) or time.monotonic() - when > _REMEMBERED_SECONDS:
            same = {
                address,
                *(Address(name, address.port) for name in ("0.0.0.0", "::", f"::ffff:{address.name}")),
            }
            own = not same.isdisjoint(_own_addresses())
            self._known[address] = own, time.monotonic()
        return own

    def _claim(self, address: Address) -> None:
        """Take back the refusals at a port that proves to be its own, as when it waits for its own server."""
        for denial in self._refused.pop(address.port or 0, ()):
            self._reports.withdraw(denial)

    def create(self, request: Request) -> None:
        if not self.is_open and (family := request.integer("family")) not in _LOCAL_FAMILIES:
            raise Denied(denials.connection(f"a network of address family {family}", self._was_open))

    def bind(self, request: Request) -> int | None:
        self._known.clear()
        if not (address := _address(request)) or not address.name.startswith("/"):
            self._claim(address or Address(""))
            return None
        if mode_of(self._overlay.find(path := self._overlay.resolve(address.name, False, request.thread))):
            return -errno.EADDRINUSE
        as_the_kernel_finds_it = os.path.realpath(
            address.name.replace("/proc/self/", f"/proc/{request.thread}/")
        )
        if self._overlay.to_create(path) != as_the_kernel_finds_it:
            raise Denied(denials.write(path))
        return None

    def _connect_to_sink(self, request: Request, address: Address, is_version_6: bool) -> int:
        """Swap a UDP socket for one whose datagrams come to us."""
        family, loopback = (socket.AF_INET6, "::1") if is_version_6 else (socket.AF_INET, "127.0.0.1")
        if not (sink := self._sinks.get((address, is_version_6))):
            sink = self._sinks[address, is_version_6] = socket.socket(family, socket.SOCK_DGRAM)
            sink.bind((loopback, 0))
            self._reports.watch(sink, str(address))
        with socket.socket(family, socket.SOCK_DGRAM) as stand_in:
            stand_in.connect(sink.getsockname())
            stand_in.setblocking(not (flags := descriptor_facts(request)[1]) & os.O_NONBLOCK)
            self._listener.hand_over(request, stand_in.fileno(), flags, in_place_of=request.integer("fd"))
        return 0

    def _refuse(self, request: Request, address: Address, protocol: bytes) -> int:
        name, datagram = request.syscall.name, protocol.startswith(b"UDP")
        if address.port == _DNS_PORT:
            raise Denied(denials.LOOKUP)
        if _OPTIONAL.search(address.name):
            return -errno.ECONNREFUSED
        if _SYSTEM_LOGS.search(address.name):
            raise Denied(denials.message("the system's log"), errno.ECONNREFUSED)
        if datagram and name == "connect":
            return self._connect_to_sink(request, address, b"v6" in protocol)
        if datagram and name != "sendmmsg":
            raise Denied(denials.message(str(address)), result=_bytes_sent(request))
        denial = denials.connection(str(address), self._was_open)
        if address.port is None or not self._is_local(address):
            raise Denied(denial)
        self._refused.setdefault(address.port, set()).add(denial)
        raise Denied(denial, errno.ECONNREFUSED)

    def send(self, request: Request) -> int | None:
        if not (address := _address(request)):
            return None
        if is_file := address.name.startswith("/"):
            address = Address(self._overlay.resolve(address.name, True, request.thread))
            if not stat.S_ISSOCK(os.lstat(self._overlay.find(address.name)).st_mode):
                return -errno.ECONNREFUSED
        link = request.link(request.integer("fd"))
        protocol = os.getxattr(link, "system.sockprotoname")
        if self._is_own(address, protocol.startswith(b"UDP")):
            self._claim(address)
        elif not self.is_open:
            return self._refuse(request, address, protocol)
        else:
            if not _OPTIONAL.search(address.name):
                self.outside[os.stat(link).st_ino] = str(address)
            if is_file and isinstance(self._overlay, MountedOverlay):
                self._overlay.expose(address.name)
        return None
