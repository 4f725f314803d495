"""Each provider's reply and usage as one record. Input includes the cache; output includes reasoning."""

import re

from ..core.records import Basis, Visibility
from ..core.subject import Reply
from ..core.text import estimate_tokens
from .data import Json
from .forms.base import Answer, FormName
from .forms.catalog import FORMS
from .stop_reasons import status_of

# Output that is neither answer nor thinking, such as a tool call's frame, stays under this.
_UNEXPLAINED_TOKENS = 100
_FINAL_ANSWER = re.compile(r"(?:\banswer\W{0,3}(?::|is\b)|\\boxed\{).*", re.IGNORECASE | re.DOTALL)


def read_reply(form: FormName, body: Json) -> Reply:
    return reply_of(FORMS[form].answer(body))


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
