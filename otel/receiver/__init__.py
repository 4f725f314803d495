"""The OTLP receiver, over gRPC and HTTP."""

from .over_http import Page
from .server import Receiver

__all__ = ["Page", "Receiver"]
