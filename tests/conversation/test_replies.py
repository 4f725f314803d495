import pytest

from driftscope.conversation.replies import read_reply

THOUGHT = "word " * 80  # 100 estimated tokens
SAID = "okay " * 20  # 25


def chat(usage=None, finish="stop", **message):
    return {"choices": [{"message": {"content": SAID} | message, "finish_reason": finish}], "usage": usage}


def anthropic(*thinking):
    content = [*thinking, {"type": "text", "text": SAID}]
    return {
        "model": "claude-x",
        "content": content,
        "stop_reason": "end_turn",
        "usage": {"output_tokens": 900},
    }


ZERO_OF_100 = {"completion_tokens": 100, "completion_tokens_details": {"reasoning_tokens": 0}}
OLLAMA = {
    "status": "completed",
    "output": [
        {"type": "reasoning", "id": "rs", "summary": [{"text": THOUGHT}]},
        {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": SAID}]},
    ],
    "usage": {"output_tokens": 125, "output_tokens_details": {"reasoning_tokens": 0}},
}
GEMINI = {
    "candidates": [{"content": {"parts": [{"text": SAID}]}, "finishReason": "STOP"}],
    "usageMetadata": {"promptTokenCount": 5, "candidatesTokenCount": 25, "totalTokenCount": 30},
}


@pytest.mark.parametrize(
    ("form", "body", "expected"),
    [
        ("chat", chat({"completion_tokens": 25}), (None, "unknown", "hidden")),
        ("chat", chat({"completion_tokens_details": {"reasoning_tokens": "7"}}), (7, "reported", "hidden")),
        ("chat", chat({"completion_tokens_details": {"reasoning_tokens": 0}}), (0, "reported", "hidden")),
        ("chat", chat({"completion_tokens_details": {"reasoning_tokens": -4}}), (None, "unknown", "hidden")),
        ("chat", chat(reasoning=THOUGHT), (100, "estimated", "full")),
        ("chat", chat({"completion_tokens": 250}, reasoning_content=THOUGHT), (200, "estimated", "full")),
        ("chat", chat({"completion_tokens": 25}, reasoning_content=THOUGHT), (100, "estimated", "full")),
        ("chat", chat(content=f"<think>{THOUGHT}</think>{SAID}"), (100, "estimated", "full")),
        (
            "chat",
            chat({"completion_tokens": 40}, content=f"<think>\n</think>{SAID}"),
            (0, "estimated", "hidden"),
        ),
        ("chat", chat(ZERO_OF_100), (0, "reported", "hidden")),
        ("chat", chat(ZERO_OF_100, thinking_blocks=[{"thinking": ""}]), (75, "estimated", "hidden")),
        ("responses", OLLAMA, (100, "estimated", "full")),
        ("anthropic", anthropic({"type": "thinking", "thinking": "Short."}), (875, "estimated", "summary")),
        ("anthropic", anthropic({"type": "redacted_thinking", "data": "x"}), (875, "estimated", "hidden")),
        ("anthropic", anthropic(), (0, "estimated", "hidden")),
        ("gemini", GEMINI, (0, "estimated", "hidden")),
        ("gemini", GEMINI | {"usageMetadata": {}}, (None, "unknown", "hidden")),
    ],
)
def test_reasoning_is_reported_estimated_or_unknown(form, body, expected):
    reply = read_reply(form, body)
    assert (reply.reasoning_tokens, reply.basis, reply.visibility) == expected
    assert (reply.status, reply.text) == ("complete", SAID)


def test_reasoning_counted_beside_the_completion_is_added_to_it():
    usage = {"prompt_tokens": 5, "completion_tokens": 25, "total_tokens": 40}
    assert (
        read_reply(
            "chat", chat(usage | {"completion_tokens_details": {"reasoning_tokens": 10}})
        ).output_tokens
        == 35
    )


@pytest.mark.parametrize(
    ("form", "body", "status"),
    [
        ("chat", chat(refusal="No."), "refused"),
        ("chat", chat(finish="error"), "failed"),
        ("chat", chat(content="", reasoning_content="cut off"), "failed"),
        ("chat", {}, "failed"),
        ("gemini", {"promptFeedback": {"blockReason": "OTHER"}}, "refused"),
    ],
)
def test_a_reply_without_an_answer_is_not_complete(form, body, status):
    assert read_reply(form, body).status == status


@pytest.mark.parametrize(
    ("thinking", "finish", "status", "text"),
    [
        ("0.15 * 80 = 12\n\nANSWER: 12\n", "stop", "complete", "ANSWER: 12"),
        ("So the answer is 12.", "stop", "complete", "answer is 12."),
        ("ANSWER: 12? Wait", "length", "truncated", ""),
        ("Let me think about how to answer", "stop", "failed", ""),
    ],
)
def test_an_answer_inside_unclosed_thinking_is_a_complete_reply(thinking, finish, status, text):
    choice = {"finish_reason": finish, "message": {"content": "", "reasoning_content": thinking}}
    reply = read_reply("chat", {"choices": [choice], "usage": {"completion_tokens": 9}})
    assert (reply.status, reply.text, reply.reasoning_tokens) == (status, text, 9)
