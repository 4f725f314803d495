"""A streamed reply, put together."""

from collections import defaultdict

from ...data import Json, obj, objs, string
from ..assembler import Assembler


class Stream(Assembler):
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
