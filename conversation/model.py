"""A conversation in one provider's form: read as blocks, changed by a View, or put in another form."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from itertools import groupby
from typing import Literal

from ..core.sources import Source
from ..core.subject import WHOLE, Block, View
from ..core.text import as_reminder, digest, estimate_tokens
from . import views
from .attribution import Labels
from .blocks import BlockReader, LocatedBlock
from .data import Json, objs, string, to_json, without
from .forms.base import Edit, Form, Part, Tool, paragraphs
from .forms.catalog import CHAT, GEMINI, RESPONSES, form_of
from .model_names import hides_thinking

Layout = Literal["body", "array", "lines"]


@dataclass(frozen=True)
class Conversation:
    """Never changed in place. Messages that a method leaves alone are shared with its result."""

    form: Form
    messages: list[Json]
    params: Json = field(default_factory=Json)  # the rest of the request: model, system prompt, tools
    layout: Layout = "body"  # how its file was laid out
    labels: Labels | None = field(default=None, compare=False)

    @classmethod
    def of(cls, request: Json | Sequence[Json], form: Form | None = None) -> "Conversation":
        """From a request body or a list of messages. The form is told from the content if not given."""
        if not isinstance(request, dict):
            return cls(form or form_of(request, {}), list(request), layout="array")
        if form is None and "messages" not in request:
            form = GEMINI if "contents" in request else RESPONSES
        key = form.key if form else "messages"
        given, params = request.get(key), without(request, key)
        form = form or form_of(objs(given), params)
        return cls(form, objs(form.messages_in(given)), params)

    def body(self) -> Json:
        return self.params | {self.form.key: self.messages}

    @cached_property
    def entries(self) -> list[LocatedBlock]:
        reader, system = BlockReader(self.form, self.labels), self.form.system(self.params)
        opening = [reader.system(system)] if system else []
        return opening + [entry for message in self.messages for entry in reader.read(message)]

    @cached_property
    def blocks(self) -> list[Block]:
        """A system prompt kept outside the messages comes first, with message index -1."""
        return [entry.block for entry in self.entries]

    @property
    def model(self) -> str | None:
        return string(self.params.get("model")) or None

    @property
    def has_open_model(self) -> bool:
        """Whether it goes, in the Chat form, to a model that is not known to hide its reasoning."""
        return self.form is CHAT and not hides_thinking(self.model or "")

    @property
    def ends_in_prompt(self) -> bool:
        return bool(self.messages) and all(part.role == "user" for part in self.form.parts(self.messages[-1]))

    @property
    def effort(self) -> str | None:
        """Of the next reply. A message may have changed the request's own."""
        changes = filter(None, map(self.form.effort_set_by, reversed(self.messages)))
        return next(changes, None) or self.form.effort(self.params)

    @property
    def system(self) -> str:
        return paragraphs(*(block.text for block in self.blocks if block.source is Source.FIXED))

    @cached_property
    def offered_tools(self) -> list[Json]:
        return self.form.offered_tools(self.params, self.messages)

    @cached_property
    def tool_definitions(self) -> str:
        return to_json(self.offered_tools) if self.offered_tools else ""

    @property
    def tokens(self) -> int:
        """Estimated, with the tool definitions."""
        return sum(block.tokens for block in self.blocks) + estimate_tokens(self.tool_definitions)

    @property
    def fixed_tokens(self) -> int:
        return estimate_tokens(self.system) + estimate_tokens(self.tool_definitions)

    @cached_property
    def id(self) -> str:
        """A session id that follows from the content."""
        return "conv-" + digest(to_json(self.body()), length=12)

    def apply(self, view: View) -> "Conversation":
        """The conversation as the view shows it. Changes of effort or tools stay, even in the clean view."""
        if view == WHOLE:
            return self
        plan = views.plan(self.entries, view)
        by_message: defaultdict[int, list[LocatedBlock]] = defaultdict(list)
        for entry in self.entries:
            by_message[entry.block.message_index].append(entry)
        messages: list[Json] = []
        for index, message in enumerate(self.messages):
            entries = by_message[index]
            kept = self._edited(message, entries, plan) if entries else None
            if kept := kept or self.form.settings_in(message):
                messages.append(kept)
        return replace(self, messages=messages).followed_by(*(text for pair in view.append for text in pair))

    def _edited(self, message: Json, entries: Sequence[LocatedBlock], plan: views.ViewEdits) -> Json | None:
        edits = list(_edits(entries, plan.changes))
        voided = entries[0].block.index >= plan.voided_from and entries[0].block.role == "assistant"
        return self.form.edit(message, edits, voided) if edits or voided else message

    def followed_by(self, *texts: str) -> "Conversation":
        """With these messages added, from the user and the assistant in turn."""
        if not texts:
            return self
        parts = [Part("assistant" if n % 2 else "user", "text", text) for n, text in enumerate(texts) if text]
        return replace(self, messages=self.paired().messages + self.form.build(parts))

    def unsigned(self) -> "Conversation":
        """Without signed thinking, which is bound to all that came before it."""
        return self.apply(View(drop=frozenset(block.index for block in self.blocks if block.signed)))

    def instructed(self, text: str) -> "Conversation":
        """With these standing instructions, which void any signed thinking."""
        return self.unsigned().with_instructions(text) if text else self

    def with_instructions(self, text: str) -> "Conversation":
        """An open model's template may ask for thinking only where there is no system message.

        So there the text follows the first prompt, and no system message is made for it.
        """
        if not text:
            return self
        first = self.messages[0] if self.messages else {}
        if self.has_open_model and first.get("role") == "user" and isinstance(first.get("content"), str):
            opening = f"{first['content']}\n\n{as_reminder(text)}"
            return replace(self, messages=[first | {"content": opening}, *self.messages[1:]])
        return self.with_system_text(text)

    def with_system_text(self, text: str) -> "Conversation":
        params, messages = self.form.instruct(self.params, self.messages, text)
        return replace(self, params=params, messages=messages)

    def paired(self) -> "Conversation":
        """With a result for every tool call, and every result without a call as plain text."""
        answered = {entry.call.index for entry in self.entries if entry.call}
        open_calls = [
            e for e in self.entries if e.block.kind == "tool_call" and e.block.index not in answered
        ]
        orphans = [e for e in self.entries if e.block.role == "tool" and e.call is None]
        if not open_calls and not orphans:
            return self
        if orphans:
            rebuilt = self._rebuilt(self.form, self.params)
            settings = filter(None, map(self.form.settings_in, self.messages))
            return replace(rebuilt, messages=[*settings, *rebuilt.messages])
        return self.apply(View(drop=frozenset(entry.block.index for entry in open_calls)))

    def arranged(self) -> "Conversation":
        """Valid for its API after edits. This comes last, as the rules depend on what follows a message."""
        return replace(self, messages=self.form.arranged(self.params, self.messages))

    def to(self, form: Form, view: View = WHOLE) -> "Conversation":
        """A view in another provider's form. Tools and effort cross over; thinking and the rest do not."""
        if form is self.form:
            return self.apply(view)
        # From the whole conversation, so that every view is offered the same tools.
        tools = self.form.tools(self.params | {"tools": self.offered_tools})
        params = form.settings(tools or self._tools_used(), self.effort)
        return self.apply(view)._rebuilt(form, ({"model": self.model} if self.model else {}) | params)

    def _rebuilt(self, form: Form, params: Json) -> "Conversation":
        messages = form.build(list(self._portable_parts(form)))
        if self.system and not form.system(params):
            params, messages = form.instruct(params, messages, self.system)
        return replace(self, form=form, messages=messages, params=params)

    def _portable_parts(self, form: Form) -> Iterator[Part]:
        answered = {entry.call.index for entry in self.entries if entry.call}
        for _, run in groupby(self.entries, lambda entry: id(entry.part)):
            entries = list(run)
            block, part, call = entries[0]
            text = "".join(entry.block.text for entry in entries if entry.block.kind != "thinking")
            if block.source is Source.FIXED or part.kind == "thinking":
                continue
            if not part.opaque and (call or block.index in answered):
                name, id_ = block.tool_name, block.tool_call_id
                yield Part(part.role, part.kind, text, tool_name=name, call_id=id_, failed=part.failed)
            elif text.strip() and part.kind != "tool_call":
                kept = part.role == "assistant" or (part.role == "system" and form in (CHAT, RESPONSES))
                yield Part(part.role if kept else "user", "media" if part.url else "text", text, url=part.url)

    def _tools_used(self) -> list[Tool]:
        """Some APIs refuse tool calls in the history unless those tools are offered."""
        names = {e.block.tool_name for e in self.entries if e.part.kind == "tool_call" and not e.part.opaque}
        return [Tool(name, "", {"type": "object", "properties": {}}) for name in sorted(filter(None, names))]


def _edits(entries: Sequence[LocatedBlock], changes: views.Changes) -> Iterator[Edit]:
    for _, run in groupby(entries, lambda entry: id(entry.part)):
        pieces = list(run)
        if any(piece.block.index in changes for piece in pieces):
            texts = [changes.get(piece.block.index, piece.block.text) or "" for piece in pieces]
            text = reduce(_join, texts)
            yield pieces[0].part, text if text.strip() else None


def _join(before: str, after: str) -> str:
    touching = before[-1:].strip() and after[:1].strip()
    return f"{before}\n{after}" if touching else before + after
