"""A streamed reply, put together."""

from ...data import Json, obj
from ..assembler import Assembler


class Stream(Assembler):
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
