"""Whom the exporter trusts over TLS, and how it proves itself, by OpenTelemetry's own variables."""

import os
import ssl
from pathlib import Path
from typing import NamedTuple

import httpx

from ...core.errors import InputError


class Trust(NamedTuple):
    """PEM files. Without authorities, the usual ones are trusted."""

    authorities: Path | None
    client_key: Path | None
    client_certificate: Path | None

    @classmethod
    def of(cls, authorities: str | None) -> "Trust":
        named = (
            authorities or _variable("CERTIFICATE"),
            _variable("CLIENT_KEY"),
            _variable("CLIENT_CERTIFICATE"),
        )
        return cls(*(Path(name).expanduser() if name else None for name in named))

    def context(self) -> ssl.SSLContext:
        """Raises InputError for a file that cannot be used."""
        reading = self.authorities
        try:
            context = ssl.create_default_context(cafile=reading) if reading else httpx.create_ssl_context()
            if reading := self.client_certificate:
                context.load_cert_chain(reading, self.client_key, password="")  # Or it would ask for one.
        except OSError as error:
            cause = "not a PEM certificate that fits" if isinstance(error, ssl.SSLError) else error.strerror
            raise InputError(f"cannot use it for TLS: {cause}", reading) from error
        return context

    def contents(self) -> list[bytes | None]:
        return [path and path.read_bytes() for path in self]


def _variable(name: str) -> str | None:
    return os.environ.get(f"OTEL_EXPORTER_OTLP_TRACES_{name}") or os.environ.get(f"OTEL_EXPORTER_OTLP_{name}")
