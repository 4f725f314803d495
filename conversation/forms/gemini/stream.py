"""A streamed reply, put together."""

from ...data import Json, obj, objs, string
from ..assembler import Assembler
from .keys import pick


class Stream(Assembler):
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
