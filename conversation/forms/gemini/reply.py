"""A reply, with its counts put on one footing."""

from ...data import Json, count, obj, objs, string
from ..base import Answer, Form
from ..usage import total_of
from .keys import pick


def read(form: Form, body: Json) -> Answer:
    candidates, usage = objs(body.get("candidates")), obj(pick(body, "usageMetadata"))
    candidate = candidates[0] if candidates else {}
    message = obj(candidate.get("content")) | {"role": "model"}
    blocked = pick(obj(pick(body, "promptFeedback")), "blockReason")

    def tokens(name: str) -> int | None:
        return count(pick(usage, f"{name}TokenCount"))

    said, reasoning = tokens("candidates"), tokens("thoughts")
    prompt = total_of(tokens("prompt"), tokens("toolUsePrompt"))
    return Answer(
        messages=[message],
        parts=form.parts(message),
        finish="blocked" if blocked else string(pick(candidate, "finishReason")),
        id=string(pick(body, "responseId")),
        model=string(pick(body, "modelVersion")),
        input=prompt,
        cache_read=tokens("cachedContent"),
        output=reasoning if said is None else total_of(said, reasoning),
        reasoning=reasoning,
        summarised=True,
        # Gemini leaves out a count of zero, which its total confirms.
        shows_thinking=prompt is not None and tokens("total") == total_of(prompt, said),
    )
