"""A reply, with its counts put on one footing. It names neither itself nor its model."""

from ...data import Json, count, obj, objs, string
from ..base import Answer, Form
from ..usage import total_of

_WITHHELD = ("", "[REDACTED]")  # The second is Nova's.


def read(form: Form, body: Json) -> Answer:
    content = obj(obj(body.get("output")).get("message")).get("content")
    message: Json = {"role": "assistant", "content": content or []}
    parts = form.parts(message)
    finish = string(body.get("stopReason"))
    usage = obj(body.get("usage"))
    cached = count(usage.get("cacheReadInputTokens"))
    written = count(usage.get("cacheWriteInputTokens"))
    by_lifetime = {string(one.get("ttl")): one.get("inputTokens") for one in objs(usage.get("cacheDetails"))}
    # Claude's own count is there only if the request has asked for it.
    own_usage = obj(obj(body.get("additionalModelResponseFields")).get("usage"))
    thoughts = [part for part in parts if part.kind == "thinking"]
    return Answer(
        messages=[message],
        parts=parts,
        finish=finish,
        input=total_of(count(usage.get("inputTokens")), cached, written),
        cache_read=cached,
        cache_write=written,
        hour_cache_write=count(by_lifetime.get("1h")),
        output=count(usage.get("outputTokens")),
        reasoning=count(obj(own_usage.get("output_tokens_details")).get("thinking_tokens")),
        # Open models show all of their thinking, and do not sign it.
        summarised=any(part.signed or part.text.strip(". ") in _WITHHELD for part in thoughts),
        shows_thinking=bool(finish),
    )
