"""A streamed reply, put together."""

from collections import defaultdict

from ...data import Json, as_object, count, obj
from ..assembler import Assembler


class Stream(Assembler):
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
