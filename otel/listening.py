"""What the receiver and the proxy share in listening: addresses, sockets and TLS."""

import errno
import ipaddress
import os
import socket
import ssl
from pathlib import Path
from typing import NamedTuple

from ..core.errors import InputError


class Tls(NamedTuple):
    """PEM files."""

    certificate: Path  # with any intermediate ones after it
    key: Path

    @classmethod
    def of(cls, certificate: str | None, key: str | None) -> "Tls | None":
        """Raises InputError unless both are given and fit, or neither is."""
        if not (certificate or key):
            return None
        if not (certificate and key):
            raise InputError("TLS needs both a certificate and its key")
        files = cls(Path(certificate).expanduser().absolute(), Path(key).expanduser().absolute())
        files.context()
        return files

    def context(self) -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        try:
            context.load_cert_chain(self.certificate, self.key, password="")  # Or it would ask for one.
        except OSError as error:
            cause = (
                "not PEM, not a pair, or under a password"
                if isinstance(error, ssl.SSLError)
                else error.strerror
            )
            raise InputError(
                f"cannot use the certificate {self.certificate} and key {self.key}: {cause}"
            ) from error
        return context


def parse_address(address: str) -> tuple[str, int]:
    """HOST:PORT. A port alone means loopback."""
    host, _, port = address.strip().rpartition(":")
    if not (port.isascii() and port.isdigit() and len(port) <= 5 and int(port) < 2**16) or "/" in host:
        raise InputError(f"{address!r} is not HOST:PORT, such as 127.0.0.1:14318")
    return host.strip("[]") or "127.0.0.1", int(port)


def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def bind(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    return socket.create_server(("127.0.0.1" if host == "localhost" else host, port), family=family)


def address_of(listening: socket.socket) -> str:
    host, port = listening.getsockname()[:2]
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def cause_of(error: OSError) -> str:
    if error.errno == errno.EADDRINUSE:
        return "another program is using it"
    return os.strerror(error.errno) if error.errno and error.errno > 0 else str(error)
