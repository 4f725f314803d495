"""The Subject made of a saved conversation and an endpoint to send it to."""

import json
import threading
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from msgspec import structs

from ..conversation import asking, billing, files
from ..conversation.data import Json, count, obj, to_json, without
from ..conversation.failures import Repeats, failure
from ..conversation.fitting import fitted
from ..conversation.forms.anthropic.betas import betas_of
from ..conversation.forms.catalog import ANTHROPIC, CHAT, GEMINI
from ..conversation.model import Conversation
from ..conversation.replies import read_reply
from ..conversation.servers import ANY_SERVER, Negotiation, Server
from ..conversation.treatments import applying
from ..core.errors import InputError, Unavailable
from ..core.settings import DEFAULT_LIMITS, Limits
from ..core.subject import CLEAN, WHOLE, Block, Capability, Export, Profile, Question, Reply, Subject, View
from ..core.text import digest, one_line
from ..core.treatment import Treatment
from .endpoint_address import OWN_KEY, Address, address_of

if TYPE_CHECKING:
    from .endpoint_client import Client

# A small model on a CPU needs this long for one hard problem.
DEFAULT_TIMEOUT = 3600.0


class _Request(NamedTuple):
    address: Address
    url: str
    headers: dict[str, str]
    body: str


def open_subject(
    source: Path | Conversation,
    endpoint: str | None = None,
    model: str | None = None,
    provider: str | None = None,
    limits: Limits = DEFAULT_LIMITS,
) -> "EndpointSubject":
    """Nothing is sent until `ask`. With no endpoint or provider it can still list its blocks."""
    if isinstance(source, Conversation):
        return EndpointSubject(source, "a conversation", address_of(endpoint, provider), model)
    return EndpointSubject(files.load(source, limits), source.name, address_of(endpoint, provider), model)


class EndpointSubject(Subject):
    """Block indices are always those of the conversation as saved, whatever form the endpoint takes."""

    def __init__(
        self, conversation: Conversation, label: str, address: Address | None, model: str | None
    ) -> None:
        self.conversation = conversation
        self._label, self._address, self._model = label, address, model or conversation.model
        self._repeats = Repeats()
        self._lock = threading.Lock()
        self._client: Client | None = None
        self._negotiation = Negotiation(address.server if address else ANY_SERVER)

    def profile(self) -> Profile:
        conversation, address = self.conversation, self._address
        sent = self._as_sent
        return Profile(
            kind="conversation",
            label=f"{self._label} at {address.host}" if address else self._label,
            session=conversation.id,
            model=self._model,
            provider=address.provider.name if address and address.official else None,
            effort=sent.effort,
            fingerprint=asking.fingerprint(conversation, address.route("") if address else ""),
            context_tokens=conversation.tokens,
            fixed_tokens=conversation.fixed_tokens,
            hour_cache=billing.hour_cache(sent),
            tier=billing.tier(sent),
            server=asking.server_of(address.base) if address else None,
        )

    @cached_property
    def _as_sent(self) -> Conversation:
        """With the settings that the endpoint gets, which may not be the file's."""
        if self._address is None:
            return self.conversation
        converted = self.conversation.to(self._address.provider.form)
        return fitted(converted, self._model or "", self._address.server, asks_for_thinking=True)

    def why_not(self, capability: Capability) -> str | None:
        if capability in ("blocks", "export"):
            return None
        if capability not in ("ask", "edit"):
            return "a saved conversation has no live session to change; write the result to a file with -o"
        if self._address is None:
            return "no model to ask: pass --endpoint URL --model NAME, or --provider"
        if not self._model:
            return "the file names no model: pass --model NAME"
        if self._address.official and not self._address.has_credentials:
            return f"no key for {self._address.host}: set {self._address.provider.key_variables[0]}"
        unaskable = asking.why_not_ask(self.conversation)
        return unaskable or (asking.why_not_edit(self.conversation) if capability == "edit" else None)

    def why_not_try(self, treatment: Treatment) -> str | None:
        return self.why_not("edit") or applying.why_not(self._as_sent, treatment)

    def blocks(self) -> Sequence[Block]:
        return self.conversation.blocks

    def ask(self, question: Question, cancel: threading.Event | None = None) -> Reply:
        self.require("ask" if question.view in (WHOLE, CLEAN) else "edit")
        model = question.model or self._model
        assert model
        return self._negotiation.ask(
            partial(self._request, model, question),
            partial(self._send, question.timeout or DEFAULT_TIMEOUT, cancel),
            is_trial=bool(question.treatment),
        )

    def export(self, view: View, rules: str = "", model: str | None = None) -> Export:
        changed = self.conversation.apply(view).instructed(rules).arranged()
        if model:
            changed = replace(changed, params=changed.params | {"model": model})
        return Export(changed.blocks, partial(files.save, changed))

    def close(self) -> None:
        with self._lock:
            client, self._client = self._client, None
        if client:
            client.close()

    def _request(self, model: str, question: Question, server: Server) -> _Request:
        assert self._address
        address, context = self._address.for_server(server), self.conversation
        form = address.provider.form
        if form is not context.form:
            # Block indices do not survive conversion, so the view is applied on the way.
            context = context.to(form, question.view)
            question = structs.replace(question, view=WHOLE)
        # A replay shows what the saved request would get, so only a bare list of messages gains thinking.
        asks_for_thinking = question.text is not None or not context.params
        body = asking.request_for(fitted(context, model, server, asks_for_thinking), question, server)
        headers = dict(asking.PROBE_HEADERS)
        if form is ANTHROPIC:
            headers |= _beta_header(address, body)
        body = without(body, "betas", *(("model",) if form is GEMINI else ()))
        return _Request(address, address.url(model), headers, to_json(body))

    def _send(self, timeout: float, cancel: threading.Event | None, request: _Request) -> Reply:
        address = request.address
        status, headers, content = self._connect(address).post(
            request.url, request.body.encode(), request.headers, timeout, cancel
        )
        text = content.decode(errors="replace")
        answer = _parsed(text)
        if status == 200 and (error := obj(answer).get("error")):
            status = count(obj(error).get("code")) or 502  # Gateways report a late failure this way.
        if status in (401, 403) and not address.key and not address.extra_headers:
            raise Unavailable(f"{address.host} wants a key; set {OWN_KEY}")
        if status == 400 and address.provider.form is CHAT and "/v1/responses" in text:
            raise Unavailable(
                f"{address.host} takes tools with reasoning only through Responses; pass --provider openai"
            )
        if status != 200:
            raise failure(address.host, status, _parsed(address.redacted(text)), headers)
        if not obj(answer):
            shown = one_line(address.redacted(text), 120)
            raise Unavailable(f"{address.host} did not answer as a model API does: {shown}")
        reply = read_reply(address.provider.form.name, obj(answer))
        return self._repeats.checked(reply, digest(request.body), headers)

    def _connect(self, address: Address) -> "Client":
        from .endpoint_client import Client

        with self._lock:
            self._client = self._client or Client(address)
            return self._client


def _beta_header(address: Address, body: Json) -> dict[str, str]:
    own = address.extra_headers.get("anthropic-beta", "")
    betas = ",".join(betas_of(body, own))
    if not (betas.isascii() and betas.isprintable()):
        raise InputError("`betas` holds characters that no beta's name has")
    return {"anthropic-beta": betas} if betas else {}


def _parsed(text: str) -> object:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text
