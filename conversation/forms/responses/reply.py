"""A reply, with its counts put on one footing."""

from ...data import Json, count, obj, objs, string
from ...model_names import hides_thinking
from ..base import Answer, Form, joined
from ..usage import is_translated


def read(form: Form, body: Json) -> Answer:
    items, usage = objs(body.get("output")), obj(body.get("usage"))
    cache = obj(usage.get("input_tokens_details"))
    refused = any(part.get("type") == "refusal" for item in items for part in objs(item.get("content")))
    cut_short = string(obj(body.get("incomplete_details")).get("reason"))
    reasoning = count(obj(usage.get("output_tokens_details")).get("reasoning_tokens"))
    thinking = [item for item in items if item.get("type") == "reasoning"]
    model = string(body.get("model"))
    # Ollama puts the whole reasoning in `summary`, and says that it took no tokens.
    whole = any(joined(item.get("content")) for item in thinking) or reasoning == 0
    return Answer(
        messages=items,
        parts=[part for item in items for part in form.parts(item)],
        finish="refusal" if refused else cut_short or string(body.get("status")),
        id=string(body.get("id")),
        model=model,
        input=count(usage.get("input_tokens")),
        cache_read=count(cache.get("cached_tokens")),
        cache_write=count(cache.get("cache_write_tokens")),
        output=count(usage.get("output_tokens")),
        reasoning=reasoning,
        translated=is_translated(model),
        summarised=hides_thinking(model) or not whole,
    )
