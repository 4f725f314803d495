"""A reply, with its counts put on one footing."""

from ...data import Json, count, obj, objs, string
from ...model_names import hides_thinking, is_claude, is_gemini
from ..base import Answer, Form
from ..usage import hour_write, is_translated, total_of


def read(form: Form, body: Json) -> Answer:
    choices, usage = objs(body.get("choices")), obj(body.get("usage"))
    choice = choices[0] if choices else {}
    message = obj(choice.get("message")) | {"role": "assistant"}
    prompt, output = count(usage.get("prompt_tokens")), count(usage.get("completion_tokens"))
    cache = obj(usage.get("prompt_tokens_details"))
    details = obj(usage.get("completion_tokens_details"))
    reasoning = count(details.get("reasoning_tokens", usage.get("reasoning_tokens")))
    model = string(body.get("model"))
    uncounted = None if reasoning else _only_in_total(usage, model)
    if uncounted is not None:
        reasoning = uncounted
    # xAI counts reasoning beside the completion, which its total gives away.
    if reasoning and output is not None:
        beside = reasoning > output or count(usage.get("total_tokens")) == total_of(prompt, output, reasoning)
        output += reasoning if beside else 0
    kinds = {detail.get("type") for detail in objs(message.get("reasoning_details"))}
    return Answer(
        messages=[message],
        parts=form.parts(message),
        finish="refusal" if message.get("refusal") else string(choice.get("finish_reason")),
        id=string(body.get("id")),
        model=model,
        input=prompt,
        cache_read=count(cache.get("cached_tokens", usage.get("prompt_cache_hit_tokens"))),
        cache_write=count(cache.get("cache_write_tokens", usage.get("cache_creation_input_tokens"))),
        hour_cache_write=hour_write(cache.get("cache_creation_token_details")),
        output=output,
        reasoning=reasoning,
        reasoning_basis="reported" if uncounted is None else "estimated",
        translated=is_translated(model),
        has_thinking_blocks=bool(message.get("thinking_blocks")),
        summarised=hides_thinking(model) or "reasoning.summary" in kinds or "reasoning.encrypted" in kinds,
        shows_thinking=message.get("reasoning_content") == "",
    )


def _only_in_total(usage: Json, model: str) -> int | None:
    """Thinking that shows only as the part of the total that is neither prompt nor completion."""
    prompt, output, total = (count(usage.get(f"{name}_tokens")) for name in ("prompt", "completion", "total"))
    # Gateways to Claude may leave the cache out of the prompt, and that is no thinking.
    if not prompt or output is None or total is None or is_claude(model):
        return None
    rest = total - prompt - output
    if rest == count(obj(usage.get("prompt_tokens_details")).get("cached_tokens")) != 0:
        return None
    return rest if rest > 0 or (rest == 0 and is_gemini(model)) else None
