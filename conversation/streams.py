"""A streamed reply put together into the body that the same call would have had without streaming."""

from abc import ABC, abstractmethod
from collections import defaultdict
from contextlib import suppress

import msgspec

from .data import Json, as_object, count, obj, objs, string
from .forms.base import FormName
from .forms.gemini import pick

_decode = msgspec.json.Decoder().decode


class Assembler(ABC):
    def __init__(self) -> None:
        self.ended = False  # by the API's own last event
        self.error: str | None = None
        self._head: Json = {}
        self._unfinished_line: list[bytes] = []

    def feed(self, chunk: bytes) -> None:
        """Takes server-sent events, cut anywhere."""
        self._unfinished_line.append(chunk)
        if b"\n" not in chunk:
            return
        *lines, rest = b"".join(self._unfinished_line).split(b"\n")
        self._unfinished_line = [rest]
        for line in lines:
            if line.startswith(b"data:"):
                self.ended |= line[5:16].strip() == b"[DONE]"
                with suppress(msgspec.DecodeError):
                    self.add(obj(_decode(line[5:])))

    def add(self, event: Json) -> None:
        if event.get("error") or event.get("type") == "error":
            error = obj(event.get("error")) or event
            self.error, self.ended = string(error.get("code") or error.get("type")) or "stream_error", True
        else:
            self._add(event)

    @abstractmethod
    def _add(self, event: Json) -> None: ...

    @abstractmethod
    def body(self) -> Json: ...


class _Chat(Assembler):
    def __init__(self) -> None:
        super().__init__()
        self._texts: defaultdict[str, list[str]] = defaultdict(list)
        self._calls: dict[object, tuple[Json, list[str]]] = {}
        self._detail_kinds: set[str] = set()
        self._finish = None

    def _add(self, event: Json) -> None:
        self._head.update({key: event[key] for key in ("id", "model", "usage") if event.get(key)})
        for choice in objs(event.get("choices")):
            if choice.get("index"):
                continue
            self._finish = choice.get("finish_reason") or self._finish
            delta = obj(choice.get("delta"))
            for key in ("content", "reasoning_content", "reasoning", "refusal"):
                if text := string(delta.get(key)):
                    self._texts[key].append(text)
            self._detail_kinds.update(
                string(item.get("type")) for item in objs(delta.get("reasoning_details"))
            )
            for call in objs(delta.get("tool_calls")):
                _, arguments = self._calls.setdefault(call.get("index", call.get("id")), (call, []))
                arguments.append(string(obj(call.get("function")).get("arguments")))

    def body(self) -> Json:
        message: Json = {"content": None} | {key: "".join(texts) for key, texts in self._texts.items()}
        if self._calls:
            message["tool_calls"] = [
                {
                    "id": call.get("id"),
                    "type": "function",
                    "function": obj(call.get("function")) | {"arguments": "".join(arguments)},
                }
                for call, arguments in self._calls.values()
            ]
        if self._detail_kinds & {"reasoning.summary", "reasoning.encrypted"}:
            message["reasoning_details"] = [
                {"type": "reasoning.summary", "summary": message.get("reasoning", "")}
            ]
        return self._head | {"choices": [{"message": message, "finish_reason": self._finish}]}


class _Responses(Assembler):
    def __init__(self) -> None:
        super().__init__()
        self._items: list[Json] = []

    def _add(self, event: Json) -> None:
        kind = event.get("type")
        if kind == "response.output_item.done":
            self._items.append(obj(event.get("item")))
        elif response := obj(event.get("response")):
            self._head = response
            self.ended = kind in ("response.completed", "response.incomplete", "response.failed")

    def body(self) -> Json:
        whole = self._head | {"output": self._head.get("output") or self._items}
        return whole if self.ended else whole | {"status": ""}


class _Anthropic(Assembler):
    def __init__(self) -> None:
        super().__init__()
        self._blocks: dict[int | None, tuple[Json, defaultdict[str, list[str]]]] = {}

    def _add(self, event: Json) -> None:
        kind, index = event.get("type"), count(event.get("index"))
        if kind == "content_block_delta" and index in self._blocks:
            for key, text in obj(event.get("delta")).items():
                if key != "type" and isinstance(text, str):
                    self._blocks[index][1][key].append(text)
        elif kind == "content_block_start":
            self._blocks[index] = obj(event.get("content_block")), defaultdict(list)
        elif kind == "message_start":
            # Its output count is a placeholder, which must not stand if the stream is cut.
            message = obj(event.get("message"))
            usage = obj(message.get("usage")) | {"output_tokens": None, "output_tokens_details": None}
            self._head = message | {"usage": usage}
        elif kind == "message_delta":
            totals = {key: value for key, value in obj(event.get("usage")).items() if value is not None}
            self._head |= obj(event.get("delta")) | {"usage": obj(self._head.get("usage")) | totals}
        self.ended |= kind == "message_stop"

    def body(self) -> Json:
        content: list[Json] = []
        for start, deltas in self._blocks.values():
            block: Json = start | {key: "".join(texts) for key, texts in deltas.items()}
            if arguments := block.pop("partial_json", None):
                block["input"] = as_object(arguments)
            content.append(block)
        return self._head | {"content": content}


class _Gemini(Assembler):
    def __init__(self) -> None:
        super().__init__()
        self._parts: list[tuple[Json, list[str]]] = []
        self._finish = None

    def _add(self, event: Json) -> None:
        self._head |= event
        for candidate in objs(event.get("candidates"))[:1]:
            self._finish = pick(candidate, "finishReason") or self._finish
            for part in objs(obj(candidate.get("content")).get("parts")):
                last = self._parts[-1][0] if self._parts else {}
                if "text" in part and "text" in last and part.get("thought") == last.get("thought"):
                    last.update(part)
                else:
                    self._parts.append((dict(part), []))
                self._parts[-1][1].append(string(part.get("text")))

    def body(self) -> Json:
        parts = [part | {"text": "".join(texts)} if "text" in part else part for part, texts in self._parts]
        return self._head | {"candidates": [{"content": {"parts": parts}, "finishReason": self._finish}]}


def assembler_for(form: FormName) -> Assembler:
    return {"chat": _Chat, "responses": _Responses, "anthropic": _Anthropic, "gemini": _Gemini}[form]()
