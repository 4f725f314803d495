"""Passing an order for a named session on to the app's other worker processes."""

from ...conversation.forms.catalog import FORMS
from ...conversation.model import Conversation
from .identity import message_gists
from .lines import Scope
from .orders import Order
from .runtime import Shim
from .wire import Shared


def adopt(shim: Shim, shared: Shared) -> None:
    """Takes the session's last request as if this worker had sent it, and then the order."""
    form, tracker = FORMS[shared.form], shim.tracker
    request = Conversation(form, shared.request, labels=shim.labels)
    with tracker.lock:
        line = tracker.line_for(form, Scope(shared.name), shared.request)
        line.context.update(shared.request)
        gists, waiting = message_gists(request), line.rewriter.orders
        # An order that is waiting for the next request goes on waiting, unless there has been one since.
        if not waiting or message_gists(waiting[-1].request) != gists:
            line.rewriter.current(request, gists)
        if shared.treatment is not None:
            line.rewriter.set_treatment(shared.treatment, request)
        elif shared.view is None:
            line.rewriter.set_rules(shared.rules, request)
        else:
            line.rewriter.orders.append(Order(shared.blocks, shared.view, request, request, adopted=True))
        line.revision += 1
        tracker.note_order(line)
        if line.session != shared.session:
            tracker.rename(line, shared.session)
    shim.settle(line)
