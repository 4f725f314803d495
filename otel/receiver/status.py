"""A refusal as the google.rpc.Status that both transports answer with."""

from typing import Any

import grpc
from google.protobuf.duration_pb2 import Duration
from google.protobuf.message import Message
from google.rpc import error_details_pb2, status_pb2

from .intake import RETRY_SECONDS, Cause, Refused

CODES: dict[Cause, tuple[int, grpc.StatusCode]] = {
    "malformed": (400, grpc.StatusCode.INVALID_ARGUMENT),
    "unauthorised": (401, grpc.StatusCode.UNAUTHENTICATED),
    "too_large": (413, grpc.StatusCode.RESOURCE_EXHAUSTED),
    "unsupported": (415, grpc.StatusCode.INVALID_ARGUMENT),
    "busy": (503, grpc.StatusCode.UNAVAILABLE),
    "store": (503, grpc.StatusCode.UNAVAILABLE),
}


def retryable(refused: Refused) -> bool:
    return refused.cause in ("busy", "store")


def status_of(refused: Refused) -> Message:
    status: Any = status_pb2.Status(code=CODES[refused.cause][1].value[0], message=str(refused))
    if retryable(refused):
        status.details.add().Pack(error_details_pb2.RetryInfo(retry_delay=Duration(seconds=RETRY_SECONDS)))
    return status
