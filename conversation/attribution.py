"""Which source a piece of a message belongs to: by its role, the tags around it, or an app's label."""

import re
import threading
from collections.abc import Iterator
from fnmatch import fnmatchcase

from ..core.sources import Source
from ..core.text import estimate_tokens
from .forms.base import MEDIA_TOKENS, Part
from .tools import source_of

Segment = tuple[str, Source]

_TAGS = {
    Source.REMINDER: "system_reminder reminder environment_context user_instructions system_notice",
    Source.DOCUMENT: "document documents doc docs retrieved_document retrieved_documents retrieved_context "
    "search_result search_results passage passages",
    Source.SUBAGENT: "subagent sub_agent subagent_summary subagent_result subagent_report "
    "subagent_notification task_notification",
    Source.NOTES: "scratchpad notes memory memories checkpoint",
    Source.TOOL: "tool_response tool_result tool_output function_results observation",
    Source.THINKING: "think thinking",
}
_SOURCE_OF_TAG = {tag: source for source, tags in _TAGS.items() for tag in tags.split()}
_OPENING = re.compile(rf"<({'|'.join(_SOURCE_OF_TAG).replace('_', '[_-]')})(?:\s[^<>]{{0,500}})?>")
_BY_ROLE = {"system": Source.REMINDER, "user": Source.USER, "assistant": Source.AGENT, "tool": Source.TOOL}
_SHORTEST_EMBEDDED = 16


class Labels:
    """Texts that an app has named, found again inside its messages. The oldest are forgotten first."""

    def __init__(self, most_texts: int = 512, most_characters: int = 16 * 2**20) -> None:
        self._sources: dict[str, Source] = {}
        self.tools: tuple[tuple[str, Source], ...] = ()  # patterns of names, and what those tools return
        self._characters = 0
        self._most = most_texts, most_characters
        self._lock = threading.Lock()

    def after_fork(self) -> None:
        """The thread that held the lock does not exist in the child."""
        self._lock = threading.Lock()

    def add(self, text: str, source: Source) -> None:
        if not text.strip():
            return
        with self._lock:
            if self._sources.pop(text, None) is None:
                self._characters += len(text)
            self._sources[text] = source
            while len(self._sources) > self._most[0] or self._characters > self._most[1]:
                oldest = next(iter(self._sources))
                self._characters -= len(oldest)
                del self._sources[oldest]

    def spans(self, text: str) -> list[tuple[int, int, Source]]:
        if not self._sources:
            return []
        if source := self._sources.get(text):
            return [(0, len(text), source)]
        return [
            (start, start + len(label), source)
            for label, source in self._sources.copy().items()
            if len(label) >= _SHORTEST_EMBEDDED and (start := text.find(label)) >= 0
        ]


def segments(part: Part, default: Source | None = None, labels: Labels | None = None) -> list[Segment]:
    """The part's text, cut where its source changes. The pieces join to the whole text."""
    text = part.text
    source = part.source or default or (Source.THINKING if part.kind == "thinking" else _BY_ROLE[part.role])
    spans = labels.spans(text) if labels else []
    if part.kind != "text" or part.opaque or part.source or source is Source.FIXED:
        mostly = [found for start, end, found in spans if (end - start) * 2 > len(text)]
        return [(text, mostly[0] if mostly and part.kind == "tool_result" else source)]
    if "<" in text:
        spans += _tagged(text, part.role == "assistant")
    return _cut(text, spans, source) if spans else [(text, source)]


def source_of_result(tool_name: str | None, arguments: str, labels: Labels | None) -> Source:
    for pattern, source in labels.tools if labels else ():
        if fnmatchcase(tool_name or "", pattern):
            return source
    return source_of(tool_name or "", arguments)


def tokens_of(part: Part, text: str) -> int:
    return estimate_tokens(text) + part.media * MEDIA_TOKENS


def _tagged(text: str, by_agent: bool) -> Iterator[tuple[int, int, Source]]:
    position, unclosed = 0, set[str]()
    while match := _OPENING.search(text, position):
        tag, position = match[1], match.end()
        source = _SOURCE_OF_TAG[tag.replace("-", "_")]
        # A tag in the middle of a sentence is being talked about.
        before = text[max(match.start() - 8, 0) : match.start()].rstrip(" \t")[-1:]
        if (
            tag in unclosed
            or before not in ("", "\n", ">", ":")
            or (source is Source.THINKING and not by_agent)
        ):
            continue
        end = text.find(f"</{tag}>", position)
        if end < 0:
            unclosed.add(tag)
        else:
            position = end + len(tag) + 3
            yield match.start(), position, source


def _cut(text: str, spans: list[tuple[int, int, Source]], around: Source) -> list[Segment]:
    """White space between spans joins a neighbour, so that it does not pass for a prompt."""
    pieces: list[Segment] = []
    position = 0
    for start, end, source in sorted(spans, key=lambda span: (span[0], -span[1])):
        if start < position:
            continue
        if text[position:start].strip():
            pieces.append((text[position:start], around))
            position = start
        pieces.append((text[position:end], source))
        position = end
    if text[position:].strip():
        return [*pieces, (text[position:], around)]
    return [*pieces[:-1], (pieces[-1][0] + text[position:], pieces[-1][1])]
