"""What a span needs to know of a call, beyond its record."""

from opentelemetry import context, trace

from ...conversation.attribution import Labels
from ...conversation.data import Json
from ...conversation.model import Conversation
from .. import attributes as names
from .context import Seen
from .lines import Route

_INFERENCE = ("chat", "generate_content", "text_completion", "acompletion", "completion")


class Outgoing:
    sent_params: Json
    sent_seen: list[Seen]
    other_span: trace.Span | None = None  # of another instrumentation, for this same call
    traced_by_sdk = False
    first_chunk: float | None = None
    error: str | None = None

    def __init__(self, route: Route, labels: Labels) -> None:
        self.route, self._labels, self.parent = route, labels, context.get_current()
        self.note_current_span()

    def note_current_span(self) -> None:
        span = trace.get_current_span()
        attributes = getattr(span, "attributes", None)
        if (
            attributes
            and self.other_span is None
            and (
                attributes.get(names.OPERATION) in _INFERENCE
                or attributes.get("openinference.span.kind") == "LLM"
                or "llm.request.type" in attributes
            )
        ):
            self.other_span = span

    def sent(self) -> Conversation:
        messages = [seen.message for seen in self.sent_seen]
        return Conversation(self.route.form, messages, self.sent_params, labels=self._labels)
