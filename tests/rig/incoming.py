"""Reads a request of any of the model APIs into one shape, independently of the product's readers."""

import base64
import hashlib
import json
from dataclasses import dataclass, field, replace
from functools import cached_property
from urllib.parse import unquote


def tokens_in(text):
    return -(-len(text) // 4)


@dataclass(frozen=True)
class Item:
    role: str  # system, user, assistant or tool
    kind: str  # text, thinking, call, result or other
    text: str
    message: int = -1  # position of its message; -1 for a system prompt that is a field of its own
    id: str = ""  # of a call or result; of thinking, its signature
    cache_mark: dict | None = field(default=None, compare=False)


@dataclass
class Request:
    api: str  # chat, responses, anthropic, gemini, interactions, converse or ollama
    path: str
    headers: dict  # names in lower case
    raw: bytes
    body: dict
    number: int = 0  # from 1, in order of arrival; 0 for an agent CLI's side request
    query: str = ""

    @cached_property
    def sent_items(self):
        return list(_READERS[self.api](self.body))

    @cached_property
    def items(self):
        """What the model reads, once the API has cleared the old tool results that it was asked to."""
        management = self.body.get("context_management") if self.api == "anthropic" else None
        items = self.sent_items
        for edit in (management or {}).get("edits", []):
            if edit["type"].startswith("clear_tool_uses"):
                items = _cleared(items, edit)
        return items

    @property
    def input_items(self):
        """Of a Responses request."""
        return self.body["input"] if isinstance(self.body.get("input"), list) else []

    @property
    def model(self):
        if self.api == "converse":
            return unquote(self.path.split("/")[-2])
        return self.body.get("model") or self.path.rsplit("/", 1)[-1].split(":")[0]

    @property
    def stream(self):
        return bool(self.body.get("stream")) or self.path.endswith((":streamGenerateContent", "-stream"))

    @property
    def effort(self):
        """That of the reply, which the last message to set one decides."""
        changes = [message.get("output_config") for message in self.body.get("messages", [])]
        changes += [i.get("reasoning") for i in self.input_items if i.get("type") == "configuration_update"]
        efforts = [change["effort"] for change in changes if change and change.get("effort")]
        return efforts[-1] if efforts else self.top_level_effort

    @property
    def top_level_effort(self):
        body = self.body
        thinking = (body.get("generationConfig") or {}).get("thinkingConfig") or {}
        return (
            body.get("reasoning_effort")
            or (body.get("reasoning") or {}).get("effort")
            or (body.get("output_config") or {}).get("effort")
            or thinking.get("thinkingLevel")
            or thinking.get("thinking_level")
            or (body.get("generation_config") or {}).get("thinking_level")
            or (body.get("outputConfig") or {}).get("effort")
        )

    @property
    def max_tokens(self):
        limits = dict(self.body)
        for holder in ("generationConfig", "generation_config", "inferenceConfig"):
            limits |= self.body.get(holder) or {}
        names = ("max_completion_tokens", "max_output_tokens", "max_tokens", "maxOutputTokens", "maxTokens")
        return next((limits[name] for name in names if limits.get(name)), None)

    @cached_property
    def tool_definitions(self):
        groups = [
            item.get("tools", []) for item in self.input_items if item.get("type") == "additional_tools"
        ]
        groups.append(
            [t["toolSpec"] for t in self.body.get("toolConfig", {}).get("tools", []) if "toolSpec" in t]
        )
        return [tool for group in [self.body.get("tools") or [], *groups] for tool in group]

    @property
    def tools(self):
        """The names of the tools on offer."""
        nested = (t.get("functionDeclarations") or t.get("tools") or [t] for t in self.tool_definitions)
        names = [_tool_name(tool) for group in nested for tool in group if not tool.get("defer_loading")]
        for name, offered in _tool_changes(self):
            names = [other for other in names if name not in (other, None)] + [name] * offered
        return names

    @property
    def aside(self):
        """Of an agent CLI's request: it is for a title or the like, and no part of the conversation."""
        return not self.tools or "format" in (self.body.get("text") or {})

    @property
    def texts(self):
        return [item.text for item in self.items]

    @cached_property
    def text(self):
        """Everything the model reads, except tool definitions."""
        return "\n".join(self.texts)

    @property
    def system(self):
        return "\n".join(item.text for item in self.items if item.role == "system")

    @property
    def last_user_text(self):
        """All the user text since the assistant's turn before it. A CLI may add reminders to it."""
        found = []
        for item in reversed(self.items):
            if item.role == "user" and item.kind == "text":
                found.append(item.text)
            elif found and item.role != "system":
                break
        return "\n".join(reversed(found))

    @property
    def steps(self):
        """How many tool results have come back since the assistant last ended a turn."""
        count, calling = 0, {item.message for item in self.items if item.kind == "call"}
        for item in reversed(self.items):
            count += item.kind == "result"
            if item.role == "assistant" and item.kind == "text" and item.message not in calling:
                break
        return count

    @cached_property
    def prefixes(self):
        """A (digest, tokens) for each prefix: the tools alone, then one more item at a time."""
        unmarked = [{k: v for k, v in tool.items() if k != "cache_control"} for tool in self.tool_definitions]
        tools = json.dumps(unmarked) if unmarked else ""
        running, size = hashlib.sha256(f"{self.model}{tools}".encode()), tokens_in(tools)
        found = [(running.hexdigest(), size)]
        for item in self.items:
            running.update(json.dumps([item.role, item.kind, item.text, item.id]).encode())
            size += tokens_in(item.text) + 1
            found.append((running.hexdigest(), size))
        return found

    @property
    def input_tokens(self):
        return self.prefixes[-1][1]

    def signature(self, before=None):
        """Signs the conversation before this message (by default all of it), as thinking is signed."""
        said = [
            (item.role, item.kind, item.text)
            for item in self.sent_items
            if item.role != "system" and item.kind != "thinking" and (before is None or item.message < before)
        ]
        return base64.b64encode(hashlib.sha256(json.dumps(said).encode()).digest()[:18]).decode()

    def fault(self):
        """What a real API would reject this request for, or None."""
        talk = [item for item in self.items if item.role != "system"]
        if not talk:
            return "at least one message is required"
        waiting = {}
        for item in talk:
            if item.kind == "result":
                if not waiting.get(item.id):
                    return f"tool result {item.id!r} answers no tool call"
                waiting[item.id] -= 1
            elif item.role == "user" and any(waiting.values()):
                break
            elif item.kind == "call":
                waiting[item.id] = waiting.get(item.id, 0) + 1
            if item.kind == "text" and not item.text.strip() and self.api in ("anthropic", "converse"):
                return f"message {item.message}: text blocks must not be empty"
            signed = item.kind == "thinking" and (item.id or self.api == "anthropic")
            if signed and item.id != self.signature(before=item.message):
                return f"message {item.message}: invalid signature in thinking block"
        unanswered = [name for name, count in waiting.items() if count]
        return f"tool call {unanswered[0]!r} has no result after it" if unanswered else None


def _tool_name(tool):
    inner = tool.get("function") or tool.get("definition") or tool.get("reference") or tool
    return inner.get("name") or inner.get("type")


def _tool_changes(request):
    """Each change in the history, as a name and whether it is now offered. No name stands for all."""
    for message in request.body.get("messages", []):
        for part in _parts(message.get("content")):
            if part.get("type") in ("tool_addition", "tool_removal"):
                yield _tool_name(part["tool"]), part["type"] == "tool_addition"
    for item in request.input_items:
        change = item.get("tools") or {} if item.get("type") == "configuration_update" else {}
        if "replace" in change:
            yield None, False
        yield from ((_tool_name(tool), False) for tool in change.get("remove", []))
        yield from ((_tool_name(tool), True) for tool in change.get("add") or change.get("replace", []))


def _cleared(items, edit):
    results = [at for at, item in enumerate(items) if item.kind == "result"]
    trigger = edit.get("trigger") or {"type": "input_tokens", "value": 100_000}
    size = len(results) if trigger["type"] == "tool_uses" else sum(tokens_in(item.text) for item in items)
    if size <= trigger["value"]:
        return items
    old = results[: max(len(results) - edit.get("keep", {}).get("value", 3), 0)]
    return [replace(item, text="[cleared]") if at in old else item for at, item in enumerate(items)]


def _flat(content):
    if isinstance(content, list):
        return "\n".join(_flat(part) for part in content)
    if isinstance(content, dict):
        return content["text"] if "text" in content else json.dumps(content)
    return content or ""


def _parts(content):
    if isinstance(content, str):
        return [{"type": "text", "text": content}]
    return content if isinstance(content, list) else []


def _plain(role, part, at):
    role = "system" if role == "developer" else role
    item = Item(role, "text", part["text"], at) if "text" in part else Item(role, "other", "", at)
    return _marked(item, part)


def _marked(item, *parts):
    """The item, with the cache mark that one of the parts that it was read from carries."""
    for part in parts:
        if mark := part.get("cache_control") or part.get("prompt_cache_breakpoint"):
            return replace(item, cache_mark=mark)
    return item


def _chat(body):
    for at, message in enumerate(body["messages"]):
        if message["role"] == "tool":
            result = Item("tool", "result", _flat(message.get("content")), at, message.get("tool_call_id"))
            yield _marked(result, *_parts(message.get("content")))
            continue
        if message.get("reasoning_content"):
            yield Item("assistant", "thinking", message["reasoning_content"], at)
        yield from (_plain(message["role"], part, at) for part in _parts(message.get("content")))
        for call in message.get("tool_calls") or []:
            yield Item("assistant", "call", call["function"]["arguments"], at, call["id"])


def _responses(body):
    if body.get("instructions"):
        yield Item("system", "text", body["instructions"])
    given = body["input"]
    for at, item in enumerate([{"role": "user", "content": given}] if isinstance(given, str) else given):
        kind = item.get("type", "message")
        if kind == "message":
            yield from (_plain(item["role"], part, at) for part in _parts(item["content"]))
        elif kind == "reasoning":
            yield Item("assistant", "thinking", _flat(item.get("summary")), at, item.get("encrypted_content"))
        elif kind.endswith("_call_output"):
            result = Item("tool", "result", _flat(item["output"]), at, item["call_id"])
            yield _marked(result, *_parts(item["output"]))
        elif kind in ("function_call", "custom_tool_call"):
            yield Item("assistant", "call", item.get("arguments") or item.get("input"), at, item["call_id"])
        elif kind != "additional_tools":
            yield Item("system", "other", _flat(item.get("content")), at)


def _anthropic(body):
    for part in _parts(body.get("system")):
        # The API takes this line of Claude Code's as a header; it is no part of the prompt.
        if not part["text"].startswith("x-anthropic-billing-header"):
            yield _plain("system", part, -1)
    last_prompt = max((at for at, one in enumerate(body["messages"]) if one["role"] == "user"), default=0)
    for at, message in enumerate(body["messages"]):
        if message.get("clear_at") == "next_user_message" and at < last_prompt:
            continue
        for part in _parts(message.get("content")):
            if part["type"] == "thinking":
                yield Item("assistant", "thinking", part["thinking"], at, part.get("signature", ""))
            elif part["type"] == "tool_use":
                yield _marked(Item("assistant", "call", json.dumps(part["input"]), at, part["id"]), part)
            elif part["type"] == "tool_result":
                result = Item("tool", "result", _flat(part.get("content")), at, part["tool_use_id"])
                yield _marked(result, part, *_parts(part.get("content")))
            else:
                yield _plain(message["role"], part, at)


def _gemini(body):
    for part in (body.get("systemInstruction") or {}).get("parts", []):
        yield Item("system", "text", part["text"])
    for at, message in enumerate(body["contents"]):
        role = "assistant" if message.get("role") == "model" else "user"
        for part in message.get("parts", []):
            signature = part.get("thoughtSignature", "").replace("-", "+").replace("_", "/")
            if signature and not signature.startswith(("skip", "c2tpc")):  # the documented way to opt out
                yield Item(role, "thinking", "", at, signature)
            if call := part.get("functionCall"):
                yield Item(role, "call", json.dumps(call.get("args", {})), at, call["name"])
            elif result := part.get("functionResponse"):
                values = result["response"].values()
                text = "\n".join(v if isinstance(v, str) else json.dumps(v) for v in values)
                yield Item("tool", "result", text, at, result["name"])
            elif part.get("thought"):
                yield Item(role, "thinking", part.get("text", ""), at)
            else:
                yield _plain(role, part, at)


def _interactions(body):
    if body.get("system_instruction"):
        yield Item("system", "text", body["system_instruction"])
    for at, step in enumerate(steps_of(body["input"])):
        kind = step["type"]
        if kind == "thought":
            yield Item("assistant", "thinking", _flat(step.get("summary")), at, step.get("signature", ""))
        elif kind == "function_call":
            yield Item("assistant", "call", json.dumps(step["arguments"]), at, step["id"])
        elif kind == "function_result":
            yield Item("tool", "result", _flat(step["result"]), at, step["call_id"])
        else:
            role = {"user_input": "user", "model_output": "assistant"}[kind]
            yield from (_plain(role, part, at) for part in step["content"])


def steps_of(given):
    return [{"type": "user_input", "content": _parts(given)}] if isinstance(given, str) else given


def _converse(body):
    messages = [(-1, "system", body.get("system", []))]
    messages += [(at, message["role"], message["content"]) for at, message in enumerate(body["messages"])]
    items = []
    for at, role, blocks in messages:
        for block in blocks:
            if "cachePoint" in block:
                items[-1] = replace(items[-1], cache_mark=block["cachePoint"])
            elif thought := block.get("reasoningContent", {}).get("reasoningText"):
                items.append(Item(role, "thinking", thought["text"], at, thought.get("signature", "")))
            elif call := block.get("toolUse"):
                items.append(Item(role, "call", json.dumps(call["input"]), at, call["toolUseId"]))
            elif result := block.get("toolResult"):
                items.append(Item("tool", "result", _flat(result["content"]), at, result["toolUseId"]))
            else:
                items.append(_plain(role, block, at))
    return items


_READERS = {
    "chat": _chat,
    "responses": _responses,
    "anthropic": _anthropic,
    "gemini": _gemini,
    "interactions": _interactions,
    "converse": _converse,
    "ollama": _chat,
}
