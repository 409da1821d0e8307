"""Where a listener binds: a TCP port, on loopback unless a host is named, or a Unix socket."""

import ipaddress
import re
import socket
from pathlib import Path

from msgspec import Struct

from expert_pool.errors import ExpertPoolError

_HOST_AND_PORT = re.compile(r"(?:(?:\[(?P<ipv6>[^\]]+)\]|(?P<host>[^:\s]*)):)?(?P<port>[0-9]{1,5})")
BACKLOG = 1024
_SOCKET_MODE = 0o660


class Address(Struct, frozen=True):
    host: str = "127.0.0.1"
    port: int = 0
    path: str | None = None  # A Unix socket, in place of host and port.

    def __str__(self) -> str:
        if self.path is not None:
            return self.path
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


def parse_address(text: str) -> Address:
    """Read PORT, :PORT, HOST:PORT, [IPV6]:PORT, or a socket's path, which has a slash in it."""
    if "/" in text and "://" not in text:
        return Address(path=text.removeprefix("unix:"))
    match = _HOST_AND_PORT.fullmatch(text)
    if match is None or int(match["port"]) > 65535:
        raise ExpertPoolError(
            f"{text!r} is not an address: give a port up to 65535, HOST:PORT, [IPV6]:PORT "
            "or the path of a Unix socket, such as ./listener.sock"
        )
    host = match["ipv6"] or match["host"]
    return Address("127.0.0.1" if host in (None, "", "localhost") else host, int(match["port"]))


def is_loopback_host(host: str) -> bool:
    """No name but localhost counts, since DNS can point any other somewhere new."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def is_loopback(address: Address) -> bool:
    """Whether only this machine can connect."""
    return address.path is not None or is_loopback_host(address.host)


def listen(address: Address) -> tuple[socket.socket, Address]:
    """Bind now, so that a mistake stops start-up. The address returned has port 0 filled in."""
    try:
        if address.path is not None:
            return _listen_on_path(Path(address.path)), address
        family = socket.AF_INET6 if ":" in address.host else socket.AF_INET
        listener = socket.create_server((address.host, address.port), family=family, backlog=BACKLOG)
    except PermissionError as error:
        hint = "" if address.path else "; ports below 1024 need privileges, so choose a higher one"
        raise ExpertPoolError(f"cannot listen on {address}: permission denied{hint}") from error
    except OSError as error:
        raise ExpertPoolError(f"cannot listen on {address}: {error.strerror or error}") from error
    return listener, Address(address.host, listener.getsockname()[1])


def _listen_on_path(path: Path) -> socket.socket:
    if path.is_socket() and _is_abandoned(path):
        path.unlink()
    listener = socket.create_server(str(path), family=socket.AF_UNIX, backlog=BACKLOG)
    path.chmod(_SOCKET_MODE)
    return listener


def _is_abandoned(path: Path) -> bool:
    """A killed process leaves its socket file behind."""
    with socket.socket(socket.AF_UNIX) as probe:
        probe.settimeout(1)
        try:
            probe.connect(str(path))
        except ConnectionRefusedError:
            return True
    return False
