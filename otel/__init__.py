"""OpenTelemetry in and out. The names here are the shim's public API; see docs/shim.md.

They load on first use, so that the receiver and `--help` do not pay for them.
"""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .shim.api import (
        Request,
        add_listener,
        add_middleware,
        flush,
        hard,
        instrument,
        label,
        record,
        report,
        session,
        subject,
        uninstrument,
    )

__all__ = [
    "Request",
    "add_listener",
    "add_middleware",
    "flush",
    "hard",
    "instrument",
    "label",
    "record",
    "report",
    "session",
    "subject",
    "uninstrument",
]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from .shim import api

    return getattr(api, name)
