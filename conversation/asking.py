"""The request that puts a Question to a conversation, changing no more than it must.

Tool definitions and settings stay, so that the provider's prompt cache still fits.
"""

from collections.abc import Sequence
from dataclasses import replace
from urllib.parse import urlsplit

from ..core.errors import InputError
from ..core.subject import Question
from ..core.text import digest
from .data import Json, obj, string, to_json, without
from .failures import NO_CACHE
from .forms.anthropic.system import without_tool_changes
from .forms.catalog import ANTHROPIC
from .forms.question import Asking
from .model import Conversation
from .servers import ANY_SERVER, Server
from .treatments.applying import treated
from .treatments.thoughts import Thought, before_block

# These choose how a reply is delivered, or leave something behind at the provider.
_DELIVERY = ("stream", "stream_options", "n", "background", "store", "container", "webhook_config")
# These tie a request to an earlier one, or ask for something else than a reply.
_SEQUEL = ("thread", "diagnostics", "resumption", "fallback_credit_token", "compaction", "continuation_token")
# These would keep a model from answering a new question in its own words.
_SHAPING = (
    "tool_choice",
    "function_call",
    "response_format",
    "output_format",
    "response_mime_type",
    "stop",
    "stop_sequences",
    "prediction",
)
_SERVER_STATE = (
    "previous_response_id",
    "previous_interaction_id",
    "conversation",
    "cachedContent",
    "cached_content",
)
# These say on whose behalf a call is made, or who pays for it.
_IDENTITY = ("metadata", "user", "safety_identifier", "labels", "billing_policy", "requestMetadata")
_INCIDENTAL = (*_IDENTITY, "prompt_cache_key", "seed", "model", "context_management")
PROBE_USER = "driftscope-probe"
PROBE_HEADER = "x-driftscope-probe"
PROBE_HEADERS = {PROBE_HEADER: "1", **NO_CACHE}


def why_not_edit(conversation: Conversation) -> str | None:
    held = next((name for name in _SERVER_STATE if conversation.params.get(name)), None)
    return held and f"the provider holds part of this context ({held}), so it cannot be varied"


def why_not_ask(conversation: Conversation) -> str | None:
    if conversation.params.get("conversation"):
        return "the provider holds this conversation, and would add any question to it"
    if continued_message(conversation.params):
        return "the provider holds this thread's history, and a reply can be continued only once"
    return None


def continued_message(params: Json) -> str:
    """The id of the reply whose thread an Anthropic request continues, or empty."""
    return string(obj(params.get("thread")).get("previous_message_id"))


def end_user(params: Json) -> str:
    """The id that the app gives its user, or empty."""
    given = (
        params.get("safety_identifier") or params.get("user") or obj(params.get("metadata")).get("user_id")
    )
    return string(given)


def server_name(host: str, port: int | None) -> str:
    return f"{'localhost' if host in ('127.0.0.1', '::1') else host}:{port}"


def server_of(url: str) -> str:
    address = urlsplit(url)
    return server_name(address.hostname or "", address.port or (443 if address.scheme == "https" else 80))


def fingerprint(conversation: Conversation, route: str) -> str:
    """A digest of all that shapes a clean reply, but for the model."""
    settings = without(conversation.params, *_DELIVERY, *_SEQUEL, *_SHAPING, *_SERVER_STATE, *_INCIDENTAL)
    if conversation.offered_tools or settings.get("tools"):
        settings["tools"] = conversation.offered_tools
    return digest(route, conversation.form.name, conversation.system, to_json(sorted(settings.items())))


def request_for(
    conversation: Conversation,
    question: Question,
    server: Server = ANY_SERVER,
    thoughts: Sequence[Thought] = (),
) -> Json:
    """A request body in the conversation's form. Its settings are the same whatever the view."""
    asked = _with_question(conversation, question)
    if question.treatment:
        asked = treated(asked, question.treatment, before_block(conversation, thoughts, question.view.until))
        # A question that is joined to the history leaves no place for a cache mark before it.
        server = server.refusing("cache mark") if question.treatment.flatten else server
    body = without(_as_ours(asked.body()), *_DELIVERY, *_SEQUEL, *(() if question.text is None else _SHAPING))
    if question.view.until == 0:
        body = without(body, *_SERVER_STATE)
    if question.model:
        body["model"] = question.model
    if type(body.get("seed")) is int:
        body["seed"] += question.sample
    asking = Asking(question, server, conversation.body(), conversation.effort, conversation.offered_tools)
    return conversation.form.question(body, asking)


def _with_question(conversation: Conversation, question: Question) -> Conversation:
    context = conversation.apply(question.view).paired()
    if question.text is None and (not context.blocks or context.blocks[-1].role in ("assistant", "system")):
        raise InputError("there is nothing to reply to: the context must end with a user or tool message")
    if context.form is ANTHROPIC and question.view.until == 0:
        # With no history to stand in, a tool change would have to come after the question.
        params, messages = without_tool_changes(context.params, context.messages)
        context = replace(context, params=params, messages=messages)
    asked = context if question.text is None else context.followed_by(question.text)
    return asked.instructed(question.rules).arranged()


def _as_ours(body: Json) -> Json:
    """A field that named the end user names us instead. None is added, since some servers refuse them."""
    ours = without(body, *_IDENTITY)
    ours |= {name: PROBE_USER for name in ("user", "safety_identifier") if body.get(name)}
    if "user_id" in obj(body.get("metadata")):
        ours["metadata"] = {"user_id": PROBE_USER}
    if (user := end_user(body)) and user in string(body.get("prompt_cache_key")):
        ours["prompt_cache_key"] = PROBE_USER
    return ours
