"""Each provider's reply and usage as one record. Input includes the cache; output includes reasoning."""

import re
from collections.abc import Callable
from typing import Any

from msgspec import Struct

from ..core.records import Basis, Visibility
from ..core.subject import Reply
from ..core.text import estimate_tokens
from .data import Json, count, obj, objs, string
from .forms.base import FormName, Part, joined
from .forms.catalog import ANTHROPIC, CHAT, GEMINI, RESPONSES
from .forms.gemini import pick
from .model_names import hides_thinking, is_claude, is_gemini
from .stop_reasons import status_of

# Output that is neither answer nor thinking, such as a tool call's frame, stays under this.
_UNEXPLAINED_TOKENS = 100
_FINAL_ANSWER = re.compile(r"(?:\banswer\W{0,3}(?::|is\b)|\\boxed\{).*", re.IGNORECASE | re.DOTALL)


class Answer(Struct, kw_only=True, gc=False):
    """A reply as its provider gave it, with the counts put on one footing."""

    messages: list[Json]  # as they would be sent back
    parts: list[Part]
    finish: str  # the provider's own word; empty if it never came
    id: str = ""
    model: str = ""
    input: int | None = None
    cache_read: int | None = None
    cache_write: int | None = None
    hour_cache_write: int | None = None
    output: int | None = None
    reasoning: int | None = None
    reasoning_basis: Basis = "reported"
    # A gateway wrote the usage for another API's model, and may have counted only the thinking it saw.
    translated: bool = False
    has_thinking_blocks: bool = False  # which such a gateway passed on, though they may be empty
    summarised: bool = False
    # The format shows a trace of all thinking, so none shown means none done.
    shows_thinking: bool = False


def read_answer(form: FormName, body: Json) -> Answer:
    return _READERS[form](body)


def read_reply(form: FormName, body: Json) -> Reply:
    return reply_of(read_answer(form, body))


def reply_of(answer: Answer) -> Reply:
    texts: list[str] = []
    thoughts: list[str] = []
    calls: list[tuple[str, str]] = []
    for part in answer.parts:
        if part.kind == "text" and not part.opaque:
            texts.append(part.text)
        elif part.kind == "thinking":
            thoughts.append(part.text)
        elif part.kind == "tool_call":
            calls.append((part.tool_name or "", part.text))
    text, reasoning, thought = "".join(texts), "\n\n".join(filter(None, thoughts)), bool(thoughts)
    if not reasoning and (inline := _inline_thinking(text)):
        (reasoning, text), thought = inline, True
    said = estimate_tokens(text)
    for name, arguments in calls:
        said += estimate_tokens(name + arguments)
    visibility: Visibility = "hidden" if not reasoning.strip() else "summary" if answer.summarised else "full"
    tokens, basis = _reasoning_tokens(answer, reasoning.strip(), said, thought)
    status = status_of(answer.finish, bool(calls))
    detail = "" if status == "complete" else f"the reply ended with {answer.finish or 'a tool call'}"
    if status == "complete" and not text.strip() and visibility == "full":
        # Small models often answer and stop without closing their thinking. Those are the short replies,
        # so leaving them out would hide a fall.
        text = found[0] if (found := _FINAL_ANSWER.search(reasoning.rstrip()[-200:])) else text
    if status == "complete" and not text.strip():
        status, detail = "failed", "the reply holds no answer"
    return Reply(
        status=status,
        text=text,
        reasoning=reasoning,
        visibility=visibility,
        reasoning_tokens=tokens,
        basis=basis,
        input_tokens=answer.input,
        cache_read_tokens=answer.cache_read,
        cache_write_tokens=answer.cache_write,
        hour_cache_write_tokens=answer.hour_cache_write,
        output_tokens=answer.output,
        model=answer.model or None,
        response_id=answer.id or None,
        tool_calls=tuple(calls),
        detail=detail,
    )


def _inline_thinking(text: str) -> tuple[str, str] | None:
    """A server with no reasoning parser leaves the tags in the text; its template may have opened them."""
    opened = text[:32].lstrip().startswith("<think>")
    thinking, closed, rest = text.partition("</think>")
    if opened or (closed and "<think>" not in thinking and thinking.endswith("\n")):
        return thinking.lstrip().removeprefix("<think>").strip(), rest.lstrip()
    return None


def _reasoning_tokens(answer: Answer, reasoning: str, said: int, thought: bool) -> tuple[int | None, Basis]:
    seen, output = estimate_tokens(reasoning), answer.output
    if output and _misses_hidden_thinking(answer, output - said, seen, said):
        return output - said, "estimated"
    # Ollama's Responses API reports 0 beside any amount of reasoning.
    if answer.reasoning or (answer.reasoning == 0 and not reasoning):
        return answer.reasoning, answer.reasoning_basis
    if reasoning and not answer.summarised:
        # The server's total knows the tokenizer, unless it plainly counts something else.
        fits = output is not None and (seen + said) / 2 <= output <= (seen + said) * 4
        return round(output * seen / (seen + said)) if output and fits else seen, "estimated"
    if thought and output is not None:
        return max(output - said, 0) if reasoning or answer.summarised else 0, "estimated"
    return (0, "estimated") if answer.shows_thinking and not thought else (None, "unknown")


def _misses_hidden_thinking(answer: Answer, unsaid: int, seen: int, said: int) -> bool:
    """Whether the count is 0 or just the summary's size, though far more output was billed."""
    if not answer.translated or answer.reasoning is None or answer.reasoning > seen * 2:
        return False
    unexplained = unsaid - answer.reasoning
    if seen:
        return answer.summarised and unexplained > said + _UNEXPLAINED_TOKENS
    if answer.has_thinking_blocks:
        return unexplained > 0
    # With no sign of thinking, allow for a dense answer: digits take up to four times our estimate.
    return unexplained > said * 3 + _UNEXPLAINED_TOKENS


def _is_translated(model: str) -> bool:
    """For OpenAI's formats. A gateway may give a model any name, so only OpenAI's own are ruled out."""
    return is_claude(model) or is_gemini(model) or not hides_thinking(model)


def _total(*counts: int | None) -> int | None:
    return None if counts[0] is None else sum(filter(None, counts))


def _chat(body: Json) -> Answer:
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
        beside = reasoning > output or count(usage.get("total_tokens")) == _total(prompt, output, reasoning)
        output += reasoning if beside else 0
    kinds = {detail.get("type") for detail in objs(message.get("reasoning_details"))}
    return Answer(
        messages=[message],
        parts=CHAT.parts(message),
        finish="refusal" if message.get("refusal") else string(choice.get("finish_reason")),
        id=string(body.get("id")),
        model=model,
        input=prompt,
        cache_read=count(cache.get("cached_tokens", usage.get("prompt_cache_hit_tokens"))),
        cache_write=count(cache.get("cache_write_tokens", usage.get("cache_creation_input_tokens"))),
        hour_cache_write=_hour_write(cache.get("cache_creation_token_details")),
        output=output,
        reasoning=reasoning,
        reasoning_basis="reported" if uncounted is None else "estimated",
        translated=_is_translated(model),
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


def _hour_write(by_lifetime: object) -> int | None:
    return count(obj(by_lifetime).get("ephemeral_1h_input_tokens"))


def _responses(body: Json) -> Answer:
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
        parts=[part for item in items for part in RESPONSES.parts(item)],
        finish="refusal" if refused else cut_short or string(body.get("status")),
        id=string(body.get("id")),
        model=model,
        input=count(usage.get("input_tokens")),
        cache_read=count(cache.get("cached_tokens")),
        cache_write=count(cache.get("cache_write_tokens")),
        output=count(usage.get("output_tokens")),
        reasoning=reasoning,
        translated=_is_translated(model),
        summarised=hides_thinking(model) or not whole,
    )


def _anthropic(body: Json) -> Answer:
    message: Json = {"role": "assistant", "content": body.get("content") or []}
    usage, model = obj(body.get("usage")), string(body.get("model"))
    read, written = (
        count(usage.get("cache_read_input_tokens")),
        count(usage.get("cache_creation_input_tokens")),
    )
    parts, finish = ANTHROPIC.parts(message), string(body.get("stop_reason"))
    withheld = any(part.kind == "thinking" and not part.text for part in parts)
    return Answer(
        messages=[message],
        parts=parts,
        finish=finish,
        id=string(body.get("id")),
        model=model,
        input=_total(count(usage.get("input_tokens")), read, written),
        cache_read=read,
        cache_write=written,
        hour_cache_write=_hour_write(usage.get("cache_creation")),
        output=count(usage.get("output_tokens")),
        reasoning=count(obj(usage.get("output_tokens_details")).get("thinking_tokens")),
        # Other makers' servers speak this API too, and show everything.
        summarised=withheld or hides_thinking(model),
        shows_thinking=bool(finish),
    )


def _gemini(body: Json) -> Answer:
    candidates, usage = objs(body.get("candidates")), obj(pick(body, "usageMetadata"))
    candidate = candidates[0] if candidates else {}
    message = obj(candidate.get("content")) | {"role": "model"}
    blocked = pick(obj(pick(body, "promptFeedback")), "blockReason")

    def tokens(name: str) -> int | None:
        return count(pick(usage, f"{name}TokenCount"))

    said, reasoning = tokens("candidates"), tokens("thoughts")
    prompt = _total(tokens("prompt"), tokens("toolUsePrompt"))
    return Answer(
        messages=[message],
        parts=GEMINI.parts(message),
        finish="blocked" if blocked else string(pick(candidate, "finishReason")),
        id=string(pick(body, "responseId")),
        model=string(pick(body, "modelVersion")),
        input=prompt,
        cache_read=tokens("cachedContent"),
        output=reasoning if said is None else _total(said, reasoning),
        reasoning=reasoning,
        summarised=True,
        # Gemini leaves out a count of zero, which its total confirms.
        shows_thinking=prompt is not None and tokens("total") == _total(prompt, said),
    )


_READERS: dict[FormName, Callable[[dict[str, Any]], Answer]] = {
    "chat": _chat,
    "responses": _responses,
    "anthropic": _anthropic,
    "gemini": _gemini,
}
