"""Putting one request through its line's lasting changes and the app's middleware."""

from collections.abc import Callable
from typing import NamedTuple

from ...conversation.asking import continued_message
from ...conversation.data import Json
from ...conversation.forms.catalog import ANTHROPIC
from ...conversation.model import Conversation
from ...conversation.treatments.applying import with_passing_part
from . import held, lapses, scope
from .context import Context, RequestSettings, Seen, opening_length
from .lines import Line
from .rewriting import Request
from .runtime import Shim
from .safety import Shield, warn_once
from .tracked_request import TrackedRequest

Compacted = Callable[[str, int, int], None]  # trigger, tokens before and after
_calling = Shield("calling middleware")


class ChangedRequest(NamedTuple):
    sent: Conversation  # what the model reads
    body: Json | None  # None where the provider's thread already holds the change
    seen: list[Seen]
    sizes: list[int]


def changed(shim: Shim, request: TrackedRequest, compacted: Compacted) -> ChangedRequest | None:
    """What to send in the request's place, or None. `compacted` is told if middleware shortens it."""
    line = request.line
    seen = request.seen
    settings = request.settings
    form = settings.form
    if continued_message(settings.params):
        warn_once(
            "thread", "A request continues a thread that this process does not hold, so it is not changed"
        )
        if line.rewriter.orders:
            line.rewriter.orders = []
            shim.lapse(line, lapses.HELD_BY_SERVER)
        return None
    given = Conversation(form, [one.message for one in seen], settings.params, labels=shim.labels)
    wanted = _wanted(shim, line, given, [one.gist for one in seen[opening_length(seen) :]], compacted)
    if form is ANTHROPIC and request.continued:
        # A thread cannot be altered. It is started anew, from the whole history.
        body = None if held.thread_holds(request.continued, given, wanted) else wanted.body()
    else:
        body = None if wanted is given else wanted.body()
    if body is None and wanted is given:
        return None
    with shim.tracker.lock:
        if line.sent is None:
            line.sent = Context(form, shim.labels)
        line.sent.update(wanted.messages)
        # A copy, without the blocks that reading it has cached.
        sent = Conversation(form, wanted.messages, wanted.params)
        return ChangedRequest(
            sent, body, line.sent.seen, line.sent.sizes(RequestSettings(form, wanted.params))
        )


def _wanted(
    shim: Shim, line: Line, given: Conversation, gists: list[int], compacted: Compacted
) -> Conversation:
    def on_replace(before: Conversation, after: Conversation) -> None:
        with shim.tracker.lock:
            line.rewriter.keep(after, gists)
            line.revision += 1
            shim.tracker.note_order(line)
        compacted("driftscope", before.tokens, after.tokens)

    def on_remind(after: Conversation) -> None:
        with shim.tracker.lock:
            line.rewriter.keep(after, gists, ordered=False)

    with shim.tracker.lock:
        lasting = line.rewriter.current(given, gists)
        lapsed = line.rewriter.lapses
    for lapse in lapsed:
        shim.lapse(line, lapse)
    hard = scope.current.get().hard
    request = Request(lasting, line.session, line.steps - 1, hard, on_replace, on_remind, line.compacted_away)
    with scope.entered(scope.Scope(unwatched=True)):
        for middleware in shim.middleware:
            with _calling:
                middleware(request)
    with shim.tracker.lock:
        rewriter = line.rewriter
        conversation = rewriter.treated(request.conversation, request.treatment, gists)
        conversation = rewriter.instructed(conversation, request.instructions, gists)
        return with_passing_part(conversation, rewriter.given, line.own_thoughts())
