"""A streamed reply, put together."""

from ...data import Json, as_object, count, obj, objs, string, without
from ..assembler import Assembler
from ..base import joined


class Stream(Assembler):
    def __init__(self) -> None:
        super().__init__()
        self._steps: dict[int | None, tuple[Json, list[Json]]] = {}  # each one's start and deltas

    def _add(self, event: Json) -> None:
        kind = event.get("event_type")
        index = count(event.get("index"))
        if kind == "step.start":
            self._steps[index] = obj(event.get("step")), []
        elif kind == "step.delta" and index in self._steps:
            self._steps[index][1].append(obj(event.get("delta")))
        elif kind == "interaction.status_update" and event.get("status") == "requires_continuation":
            self._head |= {"status": event["status"], "usage": event.get("usage")}
            self.ended = True
        elif interaction := obj(event.get("interaction")):
            self._head |= interaction
            self.ended = kind == "interaction.completed"

    def body(self) -> Json:
        whole = self._head | {"steps": [_step(*each) for each in self._steps.values()]}
        return whole if self.ended else whole | {"status": ""}


def _step(start: Json, deltas: list[Json]) -> Json:
    step = {key: value for key, value in start.items() if value != ""}
    texts: list[str] = []
    summaries: list[str] = []
    arguments: list[str] = []
    attachments: list[Json] = []
    for delta in deltas:
        kind = string(delta.get("type"))
        if kind == "text":
            texts.append(string(delta.get("text")))
        elif kind == "thought_summary":
            summaries.append(string(obj(delta.get("content")).get("text")))
        elif kind == "arguments_delta":
            arguments.append(string(delta.get("arguments")))
        elif kind in ("image", "audio", "video", "document"):
            attachments.append(delta)
        elif "annotation" not in kind:
            step |= without(delta, "type")
    for key, pieces in (("content", texts), ("summary", summaries)):
        if pieces:
            step[key] = [{"type": "text", "text": joined(start.get(key)) + "".join(pieces)}]
    if attachments:
        step["content"] = objs(step.get("content")) + attachments
    if arguments:
        step["arguments"] = as_object("".join(arguments))
    return step
