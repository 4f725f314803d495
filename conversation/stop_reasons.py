"""What each provider's word for the end of a reply means for a measurement."""

from typing import Literal

Status = Literal["complete", "truncated", "refused", "tool_call", "compacted", "failed"]
# Some local servers give no word at all.
_FINISHED = ("", "stop", "end_turn", "stop_sequence", "completed", "complete", "eos", "eos_token", "end")
_CALLING = ("tool_calls", "tool_call", "tool_use", "function_call", "requires_action")
_UNFINISHED: dict[Status, tuple[str, ...]] = {
    "truncated": (
        "length",
        "model_length",
        "max_tokens",
        "max_output_tokens",
        "max_messages",
        "model_context_window_exceeded",
        "reasoning_deadline_exceeded",
        "server_timeout",
        "steered",
        "continuation",
        "requires_continuation",
        "incomplete",
        "budget_exceeded",
    ),
    "refused": (
        "refusal",
        "content_filter",
        "safety",
        "recitation",
        "blocked",
        "blocklist",
        "spii",
        "prohibited_content",
        "language",
        "image_safety",
        "model_armor",
        "guardrail_intervened",
        "content_filtered",
    ),
    "tool_call": ("pause_turn", "unexpected_tool_call", "too_many_tool_calls"),
    "compacted": ("compaction",),
}
_STATUS: dict[str, Status] = {word: status for status, words in _UNFINISHED.items() for word in words}


def status_of(finish: str, calls_a_tool: bool) -> Status:
    """A word that we do not know is a failure, since a reply that was cut would pass for a short one."""
    word = finish.lower()
    if word in _FINISHED or word in _CALLING:
        return "tool_call" if calls_a_tool else "complete"
    return _STATUS.get(word, "failed")
