"""A reply, with its counts put on one footing."""

from ...data import Json, count, obj, objs, string
from ..base import Answer, Form
from ..usage import total_of


def read(form: Form, body: Json) -> Answer:
    # A stored interaction may list its input too.
    steps = [
        step for step in objs(body.get("steps")) if step.get("type") not in ("user_input", "function_result")
    ]
    usage = obj(body.get("usage"))

    def tokens(name: str) -> int | None:
        return count(usage.get(f"total_{name}_tokens"))

    said = tokens("output")
    reasoning = tokens("thought")
    return Answer(
        messages=steps,
        parts=[part for step in steps for part in form.parts(step)],
        finish=string(body.get("status")),
        id=string(body.get("id")),
        model=string(body.get("model")),
        input=total_of(tokens("input"), tokens("tool_use")),
        cache_read=tokens("cached"),
        output=reasoning if said is None else total_of(said, reasoning),
        reasoning=reasoning,
        summarised=True,
    )
