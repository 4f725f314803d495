"""A reply, with its counts put on one footing."""

from ...data import Json, count, obj, string
from ...model_names import hides_thinking
from ..base import Answer, Form
from ..usage import hour_write, total_of


def read(form: Form, body: Json) -> Answer:
    message: Json = {"role": "assistant", "content": body.get("content") or []}
    usage, model = obj(body.get("usage")), string(body.get("model"))
    read, written = (
        count(usage.get("cache_read_input_tokens")),
        count(usage.get("cache_creation_input_tokens")),
    )
    parts, finish = form.parts(message), string(body.get("stop_reason"))
    withheld = any(part.kind == "thinking" and not part.text for part in parts)
    return Answer(
        messages=[message],
        parts=parts,
        finish=finish,
        id=string(body.get("id")),
        model=model,
        input=total_of(count(usage.get("input_tokens")), read, written),
        cache_read=read,
        cache_write=written,
        hour_cache_write=hour_write(usage.get("cache_creation")),
        output=count(usage.get("output_tokens")),
        reasoning=count(obj(usage.get("output_tokens_details")).get("thinking_tokens")),
        # Other makers' servers speak this API too, and show everything.
        summarised=withheld or hides_thinking(model),
        shows_thinking=bool(finish),
    )
