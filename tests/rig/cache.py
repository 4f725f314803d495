"""The providers' prompt caches, by the rules in their guides and SDKs.

| Provider | Writes | Reads |
|---|---|---|
| Claude, anywhere | At each `cache_control` mark, of at most four | An entry up to 20 blocks before a mark |
| OpenAI, from GPT-5.6 | At the last user or tool message, and at each `prompt_cache_breakpoint` | Any entry |
| Earlier OpenAI models, other servers | Every prefix | Any entry, in steps of 128 tokens |
| Gemini | Every prefix | Any entry |

Prefixes end where a block does. One that is under the model's minimum size is not written.
"""

import json
import re
from typing import NamedTuple

_MOST_MARKS = 4
_LOOK_BACK = 20
_STEP = 128
_LIFETIMES = {"5m": 300, "30m": 1800, "1h": 3600, "12h": 43_200}
_USUAL_MINIMUM = 1024
_MINIMUMS = {
    r"claude-opus-5": 512,
    r"claude-opus-4-7": 2048,
    r"claude-(opus-4-[56]|haiku-4-5)|gemini.*pro": 4096,
}


class Mark(NamedTuple):
    at: int  # an index of the request's `prefixes`
    lifetime: str


class PromptCache:
    """Its clock moves only in `wait`, so that a slow machine expires nothing."""

    def __init__(self):
        self._now = 0
        self._entries = {}  # by key: when it was last used, and the seconds that it lives from then

    def wait(self, seconds):
        self._now += seconds

    def use(self, request):
        """Reads and writes for one call. Returns the tokens read, and those billed as written."""
        if _is_claude(request):
            marks = _anthropic_marks(request)
            reachable = {at for mark in marks for at in range(max(mark.at - _LOOK_BACK, 0), mark.at + 1)}
            return self._at_marks(request, marks, reachable)
        everywhere = range(len(request.prefixes))
        if has_breakpoints(request):
            marks = _openai_marks(request)
            return self._at_marks(request, marks, everywhere if marks else ())
        read, _ = self._at_marks(request, [Mark(at, "5m") for at in everywhere], everywhere)
        return (read if request.api in ("gemini", "interactions") else read // _STEP * _STEP), 0

    def _at_marks(self, request, marks, reachable):
        keys = _keys(request)
        sizes = [size for _, size in request.prefixes]
        hit = max((at for at in reachable if self._holds(keys[at])), default=None)
        read = 0
        if hit is not None:
            read = sizes[hit]
            self._entries[keys[hit]] = (self._now, self._entries[keys[hit]][1])
        cached = read
        minimum = _minimum(request.model)
        for mark in marks:
            if sizes[mark.at] >= minimum:
                self._entries[keys[mark.at]] = (self._now, _LIFETIMES[mark.lifetime])
                cached = max(cached, sizes[mark.at])
        return read, cached - read

    def _holds(self, key):
        used, lifetime = self._entries.get(key, (0, 0))
        return self._now < used + lifetime


def refusal(request):
    """Why Anthropic would answer these marks with a 400, or None."""
    if not _is_claude(request):
        return None
    lifetimes = [_LIFETIMES[mark.lifetime] for mark in _anthropic_marks(request)]
    if len(lifetimes) > _MOST_MARKS:
        return f"a request takes at most {_MOST_MARKS} blocks with cache_control"
    if lifetimes != sorted(lifetimes, reverse=True):
        return "cache_control: a longer ttl may not follow a shorter one"
    return None


def written_for_an_hour(request, read, written):
    """Those of the tokens written that come before the last one-hour mark."""
    ends = [request.prefixes[mark.at][1] for mark in _anthropic_marks(request) if mark.lifetime == "1h"]
    return min(max(max(ends, default=0) - read, 0), written)


def _is_claude(request):
    return request.api in ("anthropic", "converse") or "claude" in request.model


def has_breakpoints(request):
    version = re.match(r"gpt-(\d+)(?:\.(\d+))?", request.model)
    return bool(version) and (int(version[1]), int(version[2] or 0)) >= (5, 6)


def _anthropic_marks(request):
    controls = [(0, tool.get("cache_control")) for tool in request.tool_definitions]
    controls += [(at, item.cache_mark) for at, item in enumerate(request.items, 1)]
    marks = [Mark(at, control.get("ttl", "5m")) for at, control in controls if control]
    if automatic := request.body.get("cache_control"):
        last = Mark(len(request.items), automatic.get("ttl", "5m"))
        if last not in marks:
            marks.append(last)
    return marks


def _openai_marks(request):
    options = request.body.get("prompt_cache_options") or {}
    numbered = list(enumerate(request.items, 1))
    places = [at for at, item in numbered if item.cache_mark]
    if options.get("mode") != "explicit":
        places += [at for at, item in numbered if item.role in ("user", "tool")][-1:]
    return [Mark(at, options.get("ttl", "30m")) for at in places[-_MOST_MARKS:]]


def _keys(request):
    """One for each prefix. At Anthropic, these settings void what is cached of the messages."""
    settings = ""
    if request.api == "anthropic":
        thinking = request.body.get("thinking") or {}
        choice = request.body.get("tool_choice") or {"type": "auto"}
        effort = request.top_level_effort
        settings = json.dumps([choice, thinking.get("type"), thinking.get("budget_tokens"), effort])
    in_messages = [False, *(item.message >= 0 for item in request.items)]
    return [
        digest + settings if voidable else digest
        for (digest, _), voidable in zip(request.prefixes, in_messages, strict=True)
    ]


def _minimum(model):
    return next((size for name, size in _MINIMUMS.items() if re.search(name, model)), _USUAL_MINIMUM)
