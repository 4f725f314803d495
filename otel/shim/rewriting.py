"""Lasting changes to what an app sends. The app keeps its history; each request is changed as it leaves."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from ...conversation.forms.base import paragraphs
from ...conversation.model import Conversation
from ...conversation.treatments.applying import with_lasting_part
from ...core.subject import View
from ...core.text import as_reminder
from ...core.treatment import UNTREATED, Treatment
from . import lapses
from .identity import dropped_from, message_gists, owner_gist
from .orders import Order, ready_to_send
from .stand_in import StandIn


class Rewriter:
    """Unless the app has named the session, a change applies only where all that came before it matches."""

    def __init__(self, named: bool) -> None:
        self._named = named
        self.lapses: list[lapses.Lapse] = []  # of the last request
        self.orders: list[Order] = []
        self._rules = ""  # standing, from the monitor
        self._ruled: tuple[int, list[int]] = 0, []  # the owner and the history that they were set for
        self._instructions = ""  # all that was added to the last request's system prompt
        self._added: list[str] = []  # the part of that which came from middleware
        self._stand_in: StandIn | None = None
        self._owner = 0  # of the last request
        self.treatment = UNTREATED  # standing, from the monitor
        self.asked = UNTREATED  # by middleware, for the last request
        self.given = UNTREATED  # what that got in all
        self._own_effort: str | None = None  # to go back to, after a message has set another

    @property
    def idle(self) -> bool:
        return not (self.ordered or self._instructions or self._stand_in or self.given)

    @property
    def ordered(self) -> bool:
        """Whether it holds a change whose loss the user must hear of."""
        return bool(
            self.orders or self._rules or self.treatment or (self._stand_in and self._stand_in.ordered)
        )

    def size(self) -> int:
        """Bytes."""
        return (self._stand_in.size if self._stand_in else 0) + sum(map(Order.size, self.orders))

    def set_rules(self, rules: str, request: Conversation) -> None:
        self._rules = rules
        self._ruled = owner_gist(request), message_gists(request)

    def set_treatment(self, treatment: Treatment, request: Conversation) -> None:
        self.treatment = treatment
        self._ruled = owner_gist(request), message_gists(request)

    def abandon(self) -> None:
        self.treatment = UNTREATED
        self.orders = []
        self._rules = ""
        self._stand_in = None

    def preview(self, given: Conversation) -> Conversation:
        """What would be sent for this context, without carrying out any order."""
        if self.idle:
            return given
        conversation = (self._stand_in and self._stand_in.put_into(given, message_gists(given))) or given
        for order in self.orders:
            if order.fits(given, self._named):
                conversation = order.carried_out(conversation)
        instructions = _joined(self._rules, *self._added)
        if instructions != self._instructions:
            conversation = conversation.unsigned()
        return conversation.with_instructions(instructions)

    def current(self, given: Conversation, gists: list[int]) -> Conversation:
        """The request with every lasting change made. `gists` are of its messages after the system prompt."""
        self.lapses = []
        owner = owner_gist(given)
        if not self._named:
            self._doubt(owner, gists)
        self._owner = owner
        return self._with_orders(given, gists) if self.orders else self._substituted(given, gists)

    def keep(self, conversation: Conversation, gists: list[int], ordered: bool = True) -> Conversation:
        """From now on these messages stand in for the app's."""
        ordered |= bool(self._stand_in and self._stand_in.ordered)
        self._stand_in = StandIn.of(conversation, gists, ordered)
        return conversation

    def instructed(self, conversation: Conversation, texts: list[str], gists: list[int]) -> Conversation:
        """Thinking that was signed under another system prompt goes; what is signed from now on stays."""
        instructions, self._added = _joined(self._rules, *texts), texts
        if instructions != self._instructions:
            self._instructions = instructions
            if (stripped := conversation.unsigned()) is not conversation:
                conversation = self.keep(stripped, gists, ordered=False)
        return conversation.with_instructions(instructions)

    def treated(self, conversation: Conversation, asked: Treatment, gists: list[int]) -> Conversation:
        """With the part of the treatment that stays in the history. Sets `given`, for the rest."""
        before = self.given
        self.asked = asked
        treatment = asked | self.treatment
        opens_turn = conversation.ends_in_prompt
        if not opens_turn and not before.flatten:
            treatment = treatment.without("flatten")  # It would void the turn's signed thinking.
        self.given = treatment
        if treatment.effort and not before.effort:
            self._own_effort = conversation.effort
        elif before.effort and not treatment.effort:
            treatment |= Treatment(effort=self._own_effort)
        lasting = with_lasting_part(conversation, treatment, noted=before.cue == "note" and not opens_turn)
        return conversation if lasting is conversation else self.keep(lasting, gists, ordered=False)

    def _doubt(self, owner: int, gists: list[int]) -> None:
        ruled_owner, ruled = self._ruled
        if (self._rules or self.treatment) and (owner != ruled_owner or gists[: len(ruled)] != ruled):
            self._rules = ""
            self.treatment = UNTREATED
            self.lapses.append(lapses.RULES_UNPROVEN)
        if owner != self._owner:
            self._drop(lapses.UNPROVEN)

    def _with_orders(self, given: Conversation, gists: list[int]) -> Conversation:
        orders, self.orders = self.orders, []
        whole = orders[0].restored(given, gists) if self._named else given
        whole_gists = gists if whole is given else message_gists(whole)
        if not all(order.fits(whole, self._named) for order in orders):
            self._stand_in = None
            self.lapses.append(self._mismatch())
        conversation = given if self._undone() else self._substituted(whole, whole_gists)
        if self._undone():
            return given
        for order in orders:
            conversation = order.carried_out(conversation)
        conversation = self.keep(ready_to_send(conversation), whole_gists)
        return conversation if whole is given else self._slid(given, gists, len(whole_gists) - len(gists))

    def _substituted(self, given: Conversation, gists: list[int]) -> Conversation:
        if self._stand_in is None:
            return given
        if conversation := self._stand_in.put_into(given, gists):
            return conversation
        if self._named and (dropped := dropped_from(self._stand_in.covered, gists)):
            return self._slid(given, gists, dropped)
        self._drop(self._mismatch())
        return given

    def _slid(self, given: Conversation, gists: list[int], dropped: int) -> Conversation:
        """An app trims its history to fit a limit, so what goes out is never larger than its own request."""
        assert self._stand_in
        conversation = self._stand_in.put_into_window(given, gists, dropped)
        if conversation.tokens < given.unsigned().tokens:
            return self.keep(conversation, gists, ordered=False)
        self._drop(lapses.OUTGROWN)
        return given

    def _drop(self, lapse: lapses.Lapse) -> None:
        if self._stand_in is None:
            return
        if self._stand_in.ordered:
            self.lapses.append(lapse)
        self._stand_in = None
        # The thinking that it left out is back, and has to go again if there are still instructions.
        self._instructions = ""

    def _mismatch(self) -> lapses.Lapse:
        return lapses.REWRITTEN if self._named else lapses.UNPROVEN

    def _undone(self) -> bool:
        return any(lapse.undoes for lapse in self.lapses)


class Request:
    """One call on its way out, as middleware sees it."""

    def __init__(
        self,
        conversation: Conversation,
        session: str,
        step: int,
        hard: str | None,
        on_replace: Callable[[Conversation, Conversation], None],
        on_remind: Callable[[Conversation], None] = lambda _: None,
        compacted_away: Sequence[str] = (),
    ) -> None:
        self.conversation = conversation  # Assign another to change this call alone.
        self.session = session
        self.step = step  # how many calls this conversation has had
        self.hard = hard  # the domain given to `hard`, "" if none was, or None for an ordinary call
        self.instructions: list[str] = []
        self.treatment = UNTREATED
        self.compacted_away = compacted_away  # what its user said should stand, in messages that are gone
        self._on_replace = on_replace
        self._on_remind = on_remind

    def instruct(self, text: str) -> None:
        """Adds standing instructions to this call. Signed thinking is kept while they stay the same."""
        self.instructions.append(text)

    def treat(self, treatment: Treatment) -> None:
        """Adds to this call's treatment, which is given after all middleware has run."""
        self.treatment |= treatment

    def remind(self, text: str) -> None:
        """Adds a note after the last message. It stays there in later requests, so the prompt cache holds."""
        note = as_reminder(text.replace("</system-reminder>", ""))
        self.conversation = self.conversation.followed_by(note)
        self._on_remind(self.conversation)

    def route(self, model: str) -> None:
        """Sends this call to another model of the same provider."""
        self.conversation = replace(self.conversation, params=self.conversation.params | {"model": model})

    def replace(self, view: View) -> None:
        """Makes this view of `conversation` the context of this call and of those that continue it."""
        before, self.conversation = self.conversation, self.conversation.apply(view)
        self._on_replace(before, self.conversation)


def _joined(*texts: str) -> str:
    return paragraphs(*dict.fromkeys(texts))
