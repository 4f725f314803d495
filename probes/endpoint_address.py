"""Where a saved conversation is sent, and which key may go with it."""

import os
from dataclasses import dataclass, field, replace
from urllib.parse import parse_qsl, quote, urlencode, urlsplit

from ..conversation.forms.base import Form
from ..conversation.forms.catalog import ANTHROPIC, CHAT, GEMINI, RESPONSES
from ..conversation.servers import Operator, Server, operator_of
from ..core.errors import InputError
from .endpoint_extras import OWN_QUERY, own_headers, own_query, redacted

OWN_KEY = "DRIFTSCOPE_API_KEY"


@dataclass(frozen=True)
class Provider:
    name: str
    form: Form
    url: str
    key_variables: tuple[str, ...]
    url_variable: str = ""
    operator: Operator | None = None  # of the server behind it, at whatever address


_OPENAI = ("https://api.openai.com/v1", ("OPENAI_API_KEY",), "OPENAI_BASE_URL")
PROVIDERS = {
    "openai": Provider("openai", RESPONSES, *_OPENAI, operator="openai"),
    "chat": Provider("openai", CHAT, *_OPENAI),
    "responses": Provider("openai", RESPONSES, *_OPENAI),
    "anthropic": Provider(
        "anthropic", ANTHROPIC, "https://api.anthropic.com", ("ANTHROPIC_API_KEY",), "ANTHROPIC_BASE_URL"
    ),
    "gemini": Provider(
        "gcp.gemini",
        GEMINI,
        "https://generativelanguage.googleapis.com",
        ("GEMINI_API_KEY", "GOOGLE_API_KEY"),
        "GOOGLE_GEMINI_BASE_URL",
    ),
    "deepseek": Provider("deepseek", CHAT, "https://api.deepseek.com/v1", ("DEEPSEEK_API_KEY",)),
    "openrouter": Provider(
        "openrouter", CHAT, "https://openrouter.ai/api/v1", ("OPENROUTER_API_KEY",), operator="openrouter"
    ),
}
_ALIASES = {"openai-chat": "chat", "openai-responses": "responses", "google": "gemini"}


@dataclass(frozen=True)
class Address:
    provider: Provider
    base: str
    key: str | None = field(repr=False)
    extra_headers: dict[str, str] = field(repr=False)
    query: dict[str, str] = field(repr=False)

    @property
    def host(self) -> str:
        return urlsplit(self.base).netloc

    @property
    def official(self) -> bool:
        return self.host == urlsplit(self.provider.url).netloc

    @property
    def loopback(self) -> bool:
        return urlsplit(self.base).hostname in ("localhost", "127.0.0.1", "::1")

    @property
    def server(self) -> Server:
        return Server(operator_of(urlsplit(self.base).hostname) or self.provider.operator)

    @property
    def has_credentials(self) -> bool:
        return bool(self.key or self.extra_headers or self.query)

    def for_server(self, server: Server) -> "Address":
        """`openai` may name a server that copies only OpenAI's Chat Completions."""
        if self.provider is PROVIDERS["openai"] and not server.takes("responses") and not self.official:
            return replace(self, provider=PROVIDERS["chat"])
        return self

    def redacted(self, text: str) -> str:
        text = redacted(redacted(text, self.extra_headers), self.query)
        return text.replace(self.key, "[key]") if self.key else text

    def url(self, model: str) -> str:
        return self.route(model) + (f"?{urlencode(self.query)}" if self.query else "")

    def route(self, model: str) -> str:
        form = self.provider.form
        if form is GEMINI:
            root = self.base if self.base.endswith(("/v1", "/v1beta", "/v1alpha")) else f"{self.base}/v1beta"
            return f"{root}/models/{quote(model.removeprefix('models/'), safe='')}:generateContent"
        if form is ANTHROPIC:
            return f"{self.base.removesuffix('/v1')}/v1/messages"
        root = self.base if urlsplit(self.base).path else f"{self.base}/v1"
        return f"{root}/responses" if form is RESPONSES else f"{root}/chat/completions"

    def headers(self) -> dict[str, str]:
        return self._api_headers() | self.extra_headers

    def _api_headers(self) -> dict[str, str]:
        form = self.provider.form
        if form is ANTHROPIC:
            return {"anthropic-version": "2023-06-01"} | ({"x-api-key": self.key} if self.key else {})
        if not self.key:
            return {}
        return {"x-goog-api-key": self.key} if form is GEMINI else {"authorization": f"Bearer {self.key}"}


def address_of(endpoint: str | None, provider: str | None) -> Address | None:
    """None if the user named neither."""
    if not endpoint and not provider:
        return None
    name = (provider or "chat").strip().lower()
    chosen = PROVIDERS.get(_ALIASES.get(name, name))
    if chosen is None:
        raise InputError(f"unknown provider {provider!r}; use {', '.join(PROVIDERS)}")
    url = endpoint or os.environ.get(chosen.url_variable) or chosen.url
    base = _base(url)
    if name == "openai" and "/chat/completions" in url:
        chosen = PROVIDERS["chat"]
    query = dict(parse_qsl(urlsplit(url.strip()).query)) | own_query()
    return Address(chosen, base, _key_for(base, chosen), own_headers(), query)


def _base(url: str) -> str:
    try:
        parts = urlsplit(url.strip())
        fits = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and url.isprintable()
    except ValueError as error:
        raise InputError(f"the endpoint is not a URL: {error}") from error
    # The endpoint is shown and stored, so it may hold nothing that could be a secret.
    if parts.username or not all(pair.startswith("api-version=") for pair in parts.query.split("&") if pair):
        raise InputError(
            "the endpoint takes no password, and no query but api-version; "
            f"put a key in {OWN_KEY}, or a query in {OWN_QUERY}"
        )
    if not fits:
        raise InputError(f"the endpoint {url!r} is not a URL such as http://127.0.0.1:8080/v1")
    base = f"{parts.scheme}://{parts.netloc}{parts.path}".rstrip("/")
    return base.removesuffix("/chat/completions").removesuffix("/responses").removesuffix("/messages")


def _key_for(base: str, chosen: Provider) -> str | None:
    """A provider's key goes only to its own host, or to the one its base URL variable names."""
    variables = [OWN_KEY]
    for provider in (chosen, *PROVIDERS.values()):
        own = (provider.url, os.environ.get(provider.url_variable, ""))
        if any(url.lower().split("/")[:3] == base.lower().split("/")[:3] for url in own):
            variables += provider.key_variables
    for variable in variables:
        if key := os.environ.get(variable, "").strip():
            if not (key.isascii() and key.isprintable()):
                raise InputError(f"{variable} holds characters that no key has")
            return key
    return None
