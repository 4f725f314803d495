"""Bedrock's Converse API for the scripted model: its replies, its binary stream and what it refuses."""

import hashlib
import hmac
import json
import re
import struct
import zlib
from itertools import pairwise
from urllib.parse import quote

from tests.rig.outgoing import halves

EVENT_STREAM = "application/vnd.amazon.eventstream"
CREDENTIALS = {
    "AWS_ACCESS_KEY_ID": "dummy",
    "AWS_SECRET_ACCESS_KEY": "secret",
    "AWS_DEFAULT_REGION": "us-east-1",
}
_STOPS = {"end": "end_turn", "tool": "tool_use", "length": "max_tokens", "refusal": "content_filtered"}


def _blocks(request, scripted, entry):
    """Each block whole, how its stream starts it if it does, and its deltas."""
    if entry.reasoning_tokens:
        thought = {"text": scripted.reasoning, "signature": request.signature()}
        deltas = [{"text": piece} for piece in halves(scripted.reasoning)] + [
            {"signature": request.signature()}
        ]
        yield (
            {"reasoningContent": {"reasoningText": thought}},
            None,
            [{"reasoningContent": d} for d in deltas],
        )
    if scripted.text:
        yield {"text": scripted.text}, None, [{"text": piece} for piece in halves(scripted.text)]
    for n, call in enumerate(scripted.tool_calls):
        start = {"toolUseId": f"tooluse_{entry.key}{n}", "name": call.name}
        deltas = [{"toolUse": {"input": piece}} for piece in halves(json.dumps(call.arguments))]
        yield {"toolUse": start | {"input": call.arguments}}, {"toolUse": start}, deltas


def reply(request, scripted, entry, flavour):
    usage = {
        "inputTokens": entry.input_tokens - entry.cache_read_tokens - entry.cache_write_tokens,
        "cacheReadInputTokens": entry.cache_read_tokens,
        "cacheWriteInputTokens": entry.cache_write_tokens,
        "outputTokens": entry.output_tokens,
        "totalTokens": entry.input_tokens + entry.output_tokens,
    }
    ending = {"stopReason": _STOPS.get(entry.finish, entry.finish)}
    asked = request.body.get("additionalModelResponseFieldPaths", ())
    if entry.counted and "/usage/output_tokens_details" in asked:
        details = {"output_tokens_details": {"thinking_tokens": entry.reasoning_tokens}}
        ending["additionalModelResponseFields"] = {"usage": details}
    totals = {"usage": usage, "metrics": {"latencyMs": 1}}
    blocks = list(_blocks(request, scripted, entry))
    message = {"role": "assistant", "content": [block for block, _, _ in blocks]}

    events = [{"messageStart": {"role": "assistant"}}]
    for index, (_, start, deltas) in enumerate(blocks):
        place = {"contentBlockIndex": index}
        events += [{"contentBlockStart": place | {"start": start}}] if start else []
        events += [{"contentBlockDelta": place | {"delta": delta}} for delta in deltas]
        events.append({"contentBlockStop": place})
    whole = {"output": {"message": message}} | ending | totals
    return whole, [*events, {"messageStop": ending}, {"metadata": totals}]


def frame(event):
    [(kind, fields)] = event.items()
    named = {":event-type": kind, ":content-type": "application/json", ":message-type": "event"}
    headers = b"".join(
        struct.pack(f">B{len(name)}sBH{len(value)}s", len(name), name.encode(), 7, len(value), value.encode())
        for name, value in named.items()
    )
    payload = json.dumps(fields).encode()
    data = struct.pack(">II", 16 + len(headers) + len(payload), len(headers))
    data += struct.pack(">I", zlib.crc32(data)) + headers + payload
    return data + struct.pack(">I", zlib.crc32(data))


def refusals(request):
    if not _is_signed_rightly(request):
        yield "The request signature we calculated does not match the signature you provided"
    body = request.body
    roles = [message["role"] for message in body["messages"]]
    if roles[0] != "user" or any(one == other for one, other in pairwise(roles)):
        yield "A conversation must start with a user message, and alternate between user and assistant roles"
    if any(item.kind in ("call", "result") for item in request.items) and "toolConfig" not in body:
        yield "The toolConfig field must be defined when using toolUse and toolResult content blocks"
    if not all(message["content"] for message in body["messages"]):
        yield "The content field in the Message object is empty"


def _is_signed_rightly(request):
    """By Signature Version 4. A request with an API key has no signature."""
    found = re.search(
        r"Credential=\w+/(\S+), SignedHeaders=(\S+), Signature=(\w+)",
        request.headers.get("authorization", ""),
    )
    if not found:
        return True
    scope, names, signature = found.groups()
    headers = "".join(f"{name}:{request.headers.get(name)}\n" for name in names.split(";"))
    canonical = ["POST", quote(request.path), "", headers, names, hashlib.sha256(request.raw).hexdigest()]
    digest = hashlib.sha256("\n".join(canonical).encode()).hexdigest()
    key = f"AWS4{CREDENTIALS['AWS_SECRET_ACCESS_KEY']}".encode()
    for text in (*scope.split("/"), f"AWS4-HMAC-SHA256\n{request.headers['x-amz-date']}\n{scope}\n{digest}"):
        key = hmac.digest(key, text.encode(), "sha256")
    return key.hex() == signature
