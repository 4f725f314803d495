"""What to tell the user before anything is spent: dollars, minutes, and the worst that can happen."""

import math

from msgspec import Struct

from ..conversation.forms.question import enough_for
from ..core.subject import Profile
from ..core.text import plural, short_count
from .cost import QUESTION_TOKENS, TYPICAL_OUTPUT, Caps
from .settings import ProbeSettings
from .tariff import Tariff, tariff_of

_TOKENS_A_SECOND = 50  # where the model's own speed is not yet known
_SECONDS_TO_START = 3
_IN_CONTEXT_AT_ONCE = 2  # Their number is kept down, so that none is paid for after the verdict.


class Estimate(Struct, frozen=True, kw_only=True):
    profile: Profile
    settings: ProbeSettings
    caps: Caps
    in_context_calls: int
    clean_calls: int
    output_tokens: int = TYPICAL_OUTPUT  # of one call
    uncached_calls: int = 1  # those in context whose prefix no earlier call shares
    seconds_a_call: float | None = None

    @property
    def calls(self) -> int:
        return self.in_context_calls + self.clean_calls

    @property
    def tariff(self) -> Tariff:
        return tariff_of(self.profile, self.settings)

    @property
    def input_tokens(self) -> int:
        context, fixed = self._sizes()
        return self.in_context_calls * context + self.clean_calls * fixed + self.calls * QUESTION_TOKENS

    @property
    def minutes(self) -> float:
        each = self.seconds_a_call or _SECONDS_TO_START + self.output_tokens / _TOKENS_A_SECOND
        at_once = self.settings.concurrency
        waves = self.in_context_calls / min(at_once, _IN_CONTEXT_AT_ONCE) + self.clean_calls / at_once
        return max(waves, 1) * each / 60

    def dollars(self, cached: bool = True) -> float | None:
        tariff = self.tariff
        if not tariff.rates:
            return None
        context, fixed = self._sizes()
        total = 0.0
        arms = ((context, self.in_context_calls, self.uncached_calls), (fixed, self.clean_calls, 1))
        for size, calls, uncached in arms:
            primings = min(uncached, calls) * self.profile.primes
            cold = min(uncached, calls) if cached else calls + primings
            total += cold * (tariff.cold(size, QUESTION_TOKENS, self.output_tokens) or 0)
            total += (calls + primings - cold) * (tariff.warm(size, QUESTION_TOKENS, self.output_tokens) or 0)
        return total

    def worst_dollars(self) -> float | None:
        """Every call misses the cache and writes to its limit, also those under way when a cap is reached."""
        context, _ = self._sizes()
        longest = self.settings.max_tokens or enough_for(self.profile.effort)
        dearest = self.tariff.cold(context, QUESTION_TOKENS, longest)
        if dearest is None:
            return None
        return min(self.caps.calls * dearest, self.caps.dollars + self.settings.concurrency * dearest)

    def lines(self) -> tuple[str, ...]:
        profile = self.profile
        effort = f", effort {profile.effort}" if profile.effort else ""
        size = f", context {short_count(profile.context_tokens)} tokens" if self.in_context_calls else ""
        written = short_count(self.calls * self.output_tokens)
        lines = [
            f"Target: {profile.label}, model {profile.model or 'unknown'}{effort}{size}",
            f"About {plural(self.calls, 'call')} ({self.in_context_calls} in context, {self.clean_calls} "
            f"clean) in ~{plural(math.ceil(self.minutes), 'minute')}: "
            f"~{short_count(self.input_tokens)} tokens in, ~{written} out",
            *self.cost_lines(self.dollars(), self.dollars(cached=False)),
        ]
        if profile.subscription:
            lines.append(f"On a subscription this draws on your plan's quota{self._as_turns()}.")
        if profile.caveat:
            lines.append(profile.caveat)
        return tuple(lines)

    def cost_lines(self, dollars: float | None, uncached: float | None) -> list[str]:
        caps = self.caps
        limits = f"{caps.calls:,} calls or {short_count(self.settings.most_tokens(caps))} tokens"
        if dollars is None:
            return [
                f"Cost: unknown, as this model has no price; [probes.prices] sets one. Stops at {limits}."
            ]
        lines = [
            f"Cost: ~${dollars:,.2f} {self.tariff.note}; ~${uncached:,.2f} if every call misses the cache",
            f"Stops at ${caps.dollars:,.2f}, {limits}. At worst, with the calls then under way, "
            f"${self.worst_dollars():,.2f}.",
        ]
        if dollars > caps.dollars:
            lines.append("That cap is below the estimate, so it will likely stop early; see --max-dollars.")
        return lines

    def _as_turns(self) -> str:
        if not self.in_context_calls:
            return ""
        context, _ = self._sizes()
        calls = math.ceil(self.input_tokens / (context + QUESTION_TOKENS))
        return f", about as much as {plural(calls, 'more call')} of the session would"

    def _sizes(self) -> tuple[int, int]:
        fixed = self.profile.fixed_tokens or 0
        return self.profile.context_tokens or fixed, fixed
