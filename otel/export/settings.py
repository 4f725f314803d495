"""The `[export]` table."""

from typing import Annotated

from msgspec import Meta

from ...core.settings import ConfigTable


class ExportSettings(ConfigTable, frozen=True):
    table_name = "export"

    to: str | None = None  # HTTP if it ends in /v1/traces, else gRPC
    headers: dict[str, str] = {}  # noqa: RUF012 - msgspec copies it. ${NAME} is read from the environment.
    metrics: bool = True
    private: bool = False  # send paths, program names and the wording of stored findings
    standard_usage: bool = True  # False where the backend already counts these calls' tokens
    # A reply is written to its transcript in pieces, and a backend cannot amend a span.
    settle_seconds: Annotated[float, Meta(ge=0, le=3600)] = 5
    certificate: str | None = None  # a PEM file of the authorities to trust, in the place of the usual ones
