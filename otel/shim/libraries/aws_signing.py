"""AWS signs a request's body, so one that LiteLLM has signed must be signed anew once it is changed."""

import sys
from collections import deque
from typing import Any

from ..patching import Method, Patches

_SIGNED_BY = "AWS4-"
_OF_THE_SIGNATURE = ("authorization", "x-amz-date", "x-amz-security-token", "x-amz-content-sha256")
# The latest signatures for Bedrock, with their signers. LiteLLM may sign on one thread and send on another.
_signers: deque[tuple[str, Any]] = deque(maxlen=256)


def install(patches: Patches) -> None:
    patches.on_import("botocore.auth", {"SigV4Auth.add_auth": _remembering})


def _remembering(original: Method) -> Method:
    def add_auth(signer: Any, request: Any) -> Any:
        result = original(signer, request)
        if getattr(signer, "_service_name", None) == "bedrock":
            _signers.append((request.headers.get("Authorization"), signer))
        return result

    return add_auth


def is_signed(headers: dict[str, str]) -> bool:
    """Names are in lower case, here and below."""
    return headers.get("authorization", "").startswith(_SIGNED_BY)


def signer_of(headers: dict[str, str]) -> Any:
    return dict(_signers.copy()).get(headers.get("authorization", ""))


def signed(signer: Any, url: str, content: bytes, headers: dict[str, str]) -> dict[str, str]:
    unsigned = {name: value for name, value in headers.items() if name not in _OF_THE_SIGNATURE}
    request = sys.modules["botocore.awsrequest"].AWSRequest("POST", url, unsigned, data=content)
    signer.add_auth(request)
    return dict(request.headers.items())
