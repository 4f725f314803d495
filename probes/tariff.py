"""What driftscope's own calls are taken to cost. A hosted model always has a price, so a cap always holds."""

import ipaddress
import re
from functools import lru_cache
from typing import Literal, NamedTuple

from ..core.prices import Rates, Usage, listed_rates, price_at
from ..core.subject import Profile
from .settings import OwnPrice, ProbeSettings

Basis = Literal["list", "set", "assumed", "none"]
_MAKERS = ("anthropic", "openai", "google", "deepseek", "x-ai", "mistral")
_USUAL_FAMILY = {"anthropic": "claude-opus", "google": "gemini-pro", "gcp.gemini": "gemini-pro"}
_ANY_FAMILY = "gpt"
# The table has no prices for these services. They are the most that a maker has asked for them.
_TIER_FACTORS = {"fast": 6.0, "priority": 2.5, None: 1.0}
_WRITE_FACTOR = 1.25
_HOUR_WRITE_FACTOR = 2.0
# Models with these words in their names cost many times the rest of their family.
_SPECIAL = frozenset(("pro", "cyber", "image", "audio", "realtime", "tts", "live", "research", "search"))
_USUAL_CALL = Usage(100_000, 2000)


class Tariff(NamedTuple):
    rates: tuple[Rates, ...]
    basis: Basis
    note: str  # completes "Cost: ~$1 …"
    factor: float = 1.0
    hour_cache: bool = False

    def of(self, usage: Usage) -> float | None:
        dollars = price_at(self.rates, usage)
        return None if dollars is None else dollars * self.factor

    def warm(self, context: int, question: int, output: int) -> float | None:
        return self.of(Usage(context + question, output, context, question, question * self.hour_cache))

    def cold(self, context: int, question: int, output: int) -> float | None:
        """A miss is billed as a write, which costs more than plain input."""
        read = context + question
        return self.of(Usage(read, output, 0, read, read * self.hour_cache))


def tariff_of(profile: Profile, settings: ProbeSettings, model: str | None = None) -> Tariff:
    """Of `model`, by default the Subject's own, on the Subject's route."""
    name = model or profile.model or ""
    if own := settings.prices.get(name):
        return Tariff((_own_rates(own),), "set", "at the price that you set", hour_cache=profile.hour_cache)
    factor = _TIER_FACTORS[profile.tier]
    surcharge = f", times {factor:g} for the {profile.tier} tier" if profile.tier else ""
    if rates := listed_rates(name):
        basis: Basis = "assumed" if profile.tier else "list"
        return Tariff(rates, basis, f"at list price{surcharge}", factor, profile.hour_cache)
    stand_in = _dearest_like(name)
    if stand_in is None and _is_hosted(profile):
        stand_in = _dearest_like(_USUAL_FAMILY.get(profile.provider or "", _ANY_FAMILY))
    if stand_in is None:
        return Tariff((), "none", "")
    note = f"at the price of {stand_in}{surcharge}, as this model has none"
    return Tariff(listed_rates(stand_in), "assumed", note, factor, profile.hour_cache)


def _own_rates(own: OwnPrice) -> Rates:
    written = own.input * _WRITE_FACTOR if own.cache_write is None else own.cache_write
    return Rates(
        above=-1,
        input=own.input,
        output=own.output,
        cache_read=own.input if own.cache_read is None else own.cache_read,
        cache_write=written,
        hour_cache_write=max(written, own.input * _HOUR_WRITE_FACTOR),
    )


def _is_hosted(profile: Profile) -> bool:
    if profile.server is None:
        return profile.provider is not None
    host = profile.server.rpartition(":")[0]
    try:
        return ipaddress.ip_address(host).is_global
    except ValueError:
        return "." in host and not host.endswith((".local", ".internal", ".lan"))


def _words(name: str) -> frozenset[str]:
    return frozenset(re.findall(r"[a-z]{2,}", name.lower()))


def _generation(name: str) -> int | None:
    number = re.search(r"(?<![\d.])\d(?!\d)", name)
    return int(number[0]) if number else None


@lru_cache(maxsize=64)
def _dearest_like(name: str) -> str | None:
    """The dearest listed model of its family: with the most words of its name, and no older if any is."""
    from genai_prices.data_snapshot import get_snapshot

    words = _words(name)
    allowed = words | {"pro"} if "gemini" in words else words
    listed = [model.id for maker in get_snapshot().providers if maker.id in _MAKERS for model in maker.models]
    family = [id for id in listed if id.partition("-")[0] in words and _words(id) & _SPECIAL <= allowed]

    def nearness(id: str) -> tuple[int, int, float]:
        generation = _generation(id) or 0
        dollars = price_at(listed_rates(id), _USUAL_CALL) or 0
        return len(_words(id) & words), min(generation, _generation(name) or generation), dollars

    return max(family, key=nearness, default=None)
