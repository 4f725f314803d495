"""A model call as an HTTP request: its form from its URL, and the request for a changed body."""

from functools import lru_cache
from typing import NamedTuple
from urllib.parse import SplitResult, unquote, urlsplit

from ...conversation.data import Json, objs, to_json, without
from ...conversation.forms.anthropic.betas import betas_of
from ...conversation.forms.base import Form
from ...conversation.forms.catalog import ANTHROPIC, form_at
from .exchange import Exchange
from .lines import Destination, Sender
from .runtime import Shim

BETA_HEADER = "anthropic-beta"
_PROVIDERS = {
    "azure.com": "azure.ai.openai",
    "amazonaws.com": "aws.bedrock",
    "aiplatform.googleapis.com": "gcp.vertex_ai",
    "generativelanguage.googleapis.com": "gcp.gemini",
    "deepseek.com": "deepseek",
    "openrouter.ai": "openrouter",
    "groq.com": "groq",
    "mistral.ai": "mistral_ai",
    "api.x.ai": "x_ai",
}


class Endpoint(NamedTuple):
    form: Form
    url: SplitResult

    @classmethod
    def at(cls, url: str) -> "Endpoint | None":
        """None unless model calls are posted there."""
        parts = urlsplit(url)
        form = form_at(parts.path)
        return form and cls(form, parts)

    def begin(self, shim: Shim, body: Json, sender: Sender | str, changeable: bool = True) -> Exchange:
        form = self.form
        params = without(body, form.key)
        named = form.path.search(self.url.path)
        if named and named.groupdict():
            params["model"] = unquote(named["model"])
        destination = destination_of(form, self.url.scheme, self.url.hostname or "", self.url.port)
        messages = form.messages_in(body.get(form.key))
        return Exchange(shim, destination, params, messages, sender, sent=not changeable)

    def request(self, body: Json) -> tuple[str, bytes]:
        """The URL and the content that send this body."""
        path, body = self.form.addressed(self.url.path, body)
        return self.url._replace(path=path).geturl(), to_json(body).encode()

    def unstreamed(self) -> "Endpoint":
        query = "&".join(pair for pair in self.url.query.split("&") if pair != "alt=sse")
        return self._replace(url=self.url._replace(path=self.form.unstreamed(self.url.path), query=query))


@lru_cache(maxsize=64)
def destination_of(form: Form, scheme: str, host: str, port: int | None) -> Destination:
    provider = next((name for ending, name in _PROVIDERS.items() if host.endswith(ending)), form.provider)
    return Destination(form, provider, host, port or (443 if scheme == "https" else 80))


def effort_beta(form: Form, body: Json, own: str) -> dict[str, str]:
    """An effort that we set by a message needs a beta, which the app's `own` header may not ask for."""
    if form is not ANTHROPIC:
        return {}
    setting = [message for message in objs(body.get(form.key)) if "output_config" in message]
    return {BETA_HEADER: ",".join(betas_of({form.key: setting}, own))} if setting else {}
