"""Writes a scripted reply in each API's form. Each writer returns the whole body and the stream's events."""

import json
import time

from tests.rig.cache import written_for_an_hour
from tests.rig.incoming import tokens_in


def halves(text):
    return [piece for piece in (text[: len(text) // 2], text[len(text) // 2 :]) if piece]


def _cache_counts(entry):
    counts = {"cached_tokens": entry.cache_read_tokens}
    if entry.cache_write_tokens:
        counts["cache_write_tokens"] = entry.cache_write_tokens
    return counts


def _chat_usage(reply, entry, flavour):
    usage = {
        "prompt_tokens": entry.input_tokens,
        "completion_tokens": entry.output_tokens,
        "total_tokens": entry.input_tokens + entry.output_tokens,
        "prompt_tokens_details": _cache_counts(entry),
    }
    if flavour == "total_only":
        return usage | {"completion_tokens": entry.output_tokens - entry.reasoning_tokens}
    counted = tokens_in(reply.reasoning) if flavour == "text_counted" else entry.reasoning_tokens
    return usage | ({"completion_tokens_details": {"reasoning_tokens": counted}} if entry.counted else {})


def chat(request, reply, entry, flavour):
    stops = {"end": "stop", "tool": "tool_calls", "refusal": "content_filter"}
    stop = stops.get(entry.finish, entry.finish)
    usage = _chat_usage(reply, entry, flavour)
    calls = [
        {
            "id": f"call_{entry.key}{n}",
            "type": "function",
            "function": {"name": call.name, "arguments": json.dumps(call.arguments)},
        }
        for n, call in enumerate(reply.tool_calls)
    ]
    reasoning = reply.reasoning if flavour != "openai" else ""
    message = {"role": "assistant", "content": reply.text or (None if calls else "")}
    message |= ({"reasoning_content": reasoning} if reasoning else {}) | (
        {"tool_calls": calls} if calls else {}
    )
    head = {"id": entry.id, "created": int(time.time()), "model": entry.model}
    choice = {"index": 0, "message": message, "finish_reason": stop, "logprobs": None}
    whole = head | {"object": "chat.completion", "choices": [choice], "usage": usage}

    head["object"] = "chat.completion.chunk"
    deltas = [
        {"role": "assistant", "content": ""},
        *({"reasoning_content": piece} for piece in halves(reasoning)),
        *({"content": piece} for piece in halves(reply.text)),
        *({"tool_calls": [call | {"index": n}]} for n, call in enumerate(calls)),
    ]
    events = [head | {"choices": [{"index": 0, "delta": d, "finish_reason": None}]} for d in deltas]
    events.append(head | {"choices": [{"index": 0, "delta": {}, "finish_reason": stop}]})
    if (request.body.get("stream_options") or {}).get("include_usage"):
        events.append(head | {"choices": [], "usage": usage})
    return whole, [*events, "[DONE]"]


def _response_items(request, reply, entry):
    if any(isinstance(i, dict) and i.get("type") == "compaction_trigger" for i in request.body["input"]):
        yield {"type": "compaction", "id": f"cmp_{entry.key}", "encrypted_content": request.signature()}
        return
    if entry.reasoning_tokens:
        summary = [{"type": "summary_text", "text": reply.reasoning}] if reply.reasoning else []
        signature = request.signature()
        yield {
            "type": "reasoning",
            "id": f"rs_{entry.key}",
            "summary": summary,
            "encrypted_content": signature,
        }
    if reply.text:
        part = {"type": "output_text", "text": reply.text, "annotations": []}
        if entry.finish == "refusal":
            part = {"type": "refusal", "refusal": reply.text}
        message = {"type": "message", "id": f"msg_{entry.key}", "role": "assistant", "status": "completed"}
        yield message | {"content": [part]}
    for n, call in enumerate(reply.tool_calls):
        item = {"id": f"fc_{entry.key}{n}", "call_id": f"call_{entry.key}{n}", "name": call.name}
        item |= {"status": "completed"} | ({"namespace": call.namespace} if call.namespace else {})
        if isinstance(call.arguments, str):
            yield item | {"type": "custom_tool_call", "input": call.arguments}
        else:
            yield item | {"type": "function_call", "arguments": json.dumps(call.arguments)}


def _response_item_events(item, at):
    emptied = {name: type(item[name])() for name in ("content", "summary", "arguments") if name in item}
    yield {"type": "response.output_item.added", "output_index": at, "item": item | emptied}
    place = {"item_id": item["id"], "output_index": at}
    for part in item.get("summary", []):
        here = place | {"summary_index": 0}
        yield here | {"type": "response.reasoning_summary_part.added", "part": part | {"text": ""}}
        yield here | {"type": "response.reasoning_summary_text.delta", "delta": part["text"]}
        yield here | {"type": "response.reasoning_summary_text.done", "text": part["text"]}
        yield here | {"type": "response.reasoning_summary_part.done", "part": part}
    for part in item.get("content", []):
        here, name = place | {"content_index": 0}, "text" if "text" in part else "refusal"
        yield here | {"type": "response.content_part.added", "part": part | {name: ""}}
        for piece in halves(part[name]):
            yield here | {"type": f"response.{part['type']}.delta", "delta": piece, "logprobs": []}
        yield here | {"type": f"response.{part['type']}.done", name: part[name], "logprobs": []}
        yield here | {"type": "response.content_part.done", "part": part}
    if "arguments" in item:
        yield place | {"type": "response.function_call_arguments.delta", "delta": item["arguments"]}
    yield {"type": "response.output_item.done", "output_index": at, "item": item}


def responses(request, reply, entry, flavour):
    reasons = {"end": None, "tool": None, "refusal": None, "length": "max_output_tokens"}
    cut = reasons.get(entry.finish, entry.finish)
    usage = {
        "input_tokens": entry.input_tokens,
        "input_tokens_details": _cache_counts(entry),
        "output_tokens": entry.output_tokens,
        "total_tokens": entry.input_tokens + entry.output_tokens,
    }
    if entry.counted:
        usage["output_tokens_details"] = {"reasoning_tokens": entry.reasoning_tokens}
    whole = {
        "id": entry.id,
        "object": "response",
        "created_at": int(time.time()),
        "model": entry.model,
        "status": "incomplete" if cut else "completed",
        "incomplete_details": {"reason": cut} if cut else None,
        "output": list(_response_items(request, reply, entry)),
        "parallel_tool_calls": True,
        "tool_choice": "auto",
        "tools": [],
        "usage": usage,
    }
    events = [
        {
            "type": "response.created",
            "response": whole | {"status": "in_progress", "output": [], "usage": None},
        },
        *(event for at, item in enumerate(whole["output"]) for event in _response_item_events(item, at)),
        {"type": f"response.{whole['status']}", "response": whole},
    ]
    return whole, [event | {"sequence_number": n} for n, event in enumerate(events)]


def _anthropic_blocks(request, reply, entry):
    """Each block whole, as its stream starts it, and its deltas."""
    if entry.reasoning_tokens:
        hidden = (request.body.get("thinking") or {}).get("display") in ("omitted", "updates")
        block = {"type": "thinking", "thinking": "" if hidden else reply.reasoning}
        deltas = [{"type": "thinking_delta", "thinking": piece} for piece in halves(block["thinking"])]
        deltas.append({"type": "signature_delta", "signature": request.signature()})
        yield block | {"signature": request.signature()}, block | {"thinking": "", "signature": ""}, deltas
    if reply.text:
        block = {"type": "text", "text": reply.text}
        yield block, block | {"text": ""}, [{"type": "text_delta", "text": p} for p in halves(reply.text)]
    for n, call in enumerate(reply.tool_calls):
        block = {
            "type": "tool_use",
            "id": f"toolu_{entry.key}{n}",
            "name": call.name,
            "input": call.arguments,
        }
        pieces = halves(json.dumps(call.arguments))
        yield block, block | {"input": {}}, [{"type": "input_json_delta", "partial_json": p} for p in pieces]


def anthropic(request, reply, entry, flavour):
    stop = {"end": "end_turn", "tool": "tool_use", "length": "max_tokens"}.get(entry.finish, entry.finish)
    hour = written_for_an_hour(request, entry.cache_read_tokens, entry.cache_write_tokens)
    read = {
        "input_tokens": entry.input_tokens - entry.cache_read_tokens - entry.cache_write_tokens,
        "cache_read_input_tokens": entry.cache_read_tokens,
        "cache_creation_input_tokens": entry.cache_write_tokens,
        "cache_creation": {
            "ephemeral_1h_input_tokens": hour,
            "ephemeral_5m_input_tokens": entry.cache_write_tokens - hour,
        },
    }
    written = {"output_tokens": entry.output_tokens}
    if entry.counted:
        written["output_tokens_details"] = {"thinking_tokens": entry.reasoning_tokens}
    blocks = list(_anthropic_blocks(request, reply, entry))
    head = {
        "id": entry.id,
        "type": "message",
        "role": "assistant",
        "model": entry.model,
        "stop_sequence": None,
    }
    whole = head | {"content": [block[0] for block in blocks], "stop_reason": stop, "usage": read | written}

    opening = head | {"content": [], "stop_reason": None, "usage": read | {"output_tokens": 1}}
    events = [{"type": "message_start", "message": opening}]
    for index, (_, start, deltas) in enumerate(blocks):
        events.append({"type": "content_block_start", "index": index, "content_block": start})
        events += [{"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas]
        events.append({"type": "content_block_stop", "index": index})
    ending = {"stop_reason": stop, "stop_sequence": None}
    return whole, [
        *events,
        {"type": "message_delta", "delta": ending, "usage": written},
        {"type": "message_stop"},
    ]


def gemini(request, reply, entry, flavour):
    stops = {"end": "STOP", "tool": "STOP", "length": "MAX_TOKENS", "refusal": "SAFETY"}
    stop = stops.get(entry.finish, entry.finish)
    usage = {
        "promptTokenCount": entry.input_tokens,
        "cachedContentTokenCount": entry.cache_read_tokens,
        "candidatesTokenCount": entry.output_tokens - entry.reasoning_tokens,
        "totalTokenCount": entry.input_tokens + entry.output_tokens,
    }
    if entry.counted and entry.reasoning_tokens:  # The API leaves out a count of zero.
        usage["thoughtsTokenCount"] = entry.reasoning_tokens
    thoughts = [{"thought": True, "text": reply.reasoning}] if reply.reasoning else []
    parts = [{"text": reply.text}] if reply.text else []
    parts += [{"functionCall": {"name": call.name, "args": call.arguments}} for call in reply.tool_calls]
    if parts and entry.reasoning_tokens:
        parts[bool(reply.text and reply.tool_calls)]["thoughtSignature"] = request.signature()

    def chunk(parts, last):
        candidate = {"index": 0, "content": {"role": "model", "parts": parts}}
        body = {"modelVersion": entry.model, "responseId": entry.id}
        body["candidates"] = [candidate | ({"finishReason": stop} if last else {})]
        return body | ({"usageMetadata": usage} if last else {})

    return chunk(thoughts + parts, True), [chunk(thoughts or [{"text": ""}], False), chunk(parts, True)]


def error(api, status, message, code=None):
    if api == "converse":
        return {"message": message}
    if api in ("gemini", "interactions"):
        names = {
            400: "INVALID_ARGUMENT",
            401: "UNAUTHENTICATED",
            429: "RESOURCE_EXHAUSTED",
            503: "UNAVAILABLE",
        }
        return {
            "error": {"code": status, "message": message, "status": code or names.get(status, "INTERNAL")}
        }
    names = {
        400: "invalid_request_error",
        401: "authentication_error",
        429: "rate_limit_error",
        529: "overloaded_error",
    }
    kind = code or names.get(status, "api_error")
    if api == "anthropic":
        return {"type": "error", "error": {"type": kind, "message": message}}
    return {"error": {"message": message, "type": kind, "param": None, "code": code}}


WRITERS = {"chat": chat, "responses": responses, "anthropic": anthropic, "gemini": gemini}
