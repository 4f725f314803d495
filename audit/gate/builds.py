"""A build file: an endpoint and a prompt, or the user's own harness."""

import json
import os
import shlex
from dataclasses import dataclass, replace
from pathlib import Path

from ...conversation import files
from ...conversation.data import obj, objs, without
from ...conversation.forms.base import Tool
from ...conversation.forms.catalog import ANTHROPIC, CHAT, GEMINI, RESPONSES
from ...conversation.model import Conversation
from ...core.errors import InputError
from ...core.settings import Limits, Table
from ...core.sources import Source
from ...core.subject import Subject
from ...core.userfiles import convert, read_text, read_toml
from ...probes import endpoint
from ...probes.endpoint_address import address_of
from .harness import HarnessSubject
from .workers import Workers


class _File(Table, frozen=True):
    endpoint: str | None = None
    model: str | None = None
    provider: str | None = None
    system_prompt: str | None = None
    system_prompt_file: str | None = None
    conversation: str | list[str] | None = None
    command: str | list[str] | None = None
    keep_running: bool = False
    effort: str | None = None
    tools: str | None = None  # a JSON file


@dataclass(frozen=True)
class Build:
    path: Path
    endpoint: str | None
    model: str | None
    provider: str | None
    system_prompt: str | None
    conversation: Conversation | None
    command: tuple[str, ...]
    named_files: tuple[Path, ...] = ()
    effort: str | None = None
    tools: tuple[Tool, ...] | None = None  # None leaves those of the conversation
    workers: Workers | None = None  # of a harness that keeps running

    def open(self, context: Conversation) -> Subject:
        """This build, with the context before each question."""
        if self.system_prompt is not None:
            context = _without_system(context)
        if self.system_prompt:
            context = context.unsigned().with_system_text(self.system_prompt)
        if self.effort or self.tools is not None:
            context = self._with_settings(context)
        if self.command:
            return HarnessSubject(self.command, self.path, self.model, context.to(CHAT), self.workers)
        subject = endpoint.open_subject(context, self.endpoint, self.model, self.provider)
        subject.require("ask")
        return subject

    def _with_settings(self, context: Conversation) -> Conversation:
        form = context.form
        tools = form.tools(context.params) if self.tools is None else self.tools
        params = without(context.params, "tools") | form.settings(tools, self.effort or context.effort)
        return replace(context, params=params)


def read_build(path: Path, limits: Limits) -> Build:
    """Paths in the file are relative to it."""
    file = convert({key.lower(): value for key, value in read_toml(path).items()}, _File, path)
    if file.command and (file.endpoint or file.provider):
        raise InputError("give `command` or an endpoint, not both", path)
    if not file.command and not (file.model and (file.endpoint or file.provider)):
        raise InputError("a build needs `endpoint` (or `provider`) and `model`, or else `command`", path)
    if file.keep_running and not file.command:
        raise InputError("`keep_running` is for a `command`", path)
    if file.system_prompt is not None and file.system_prompt_file:
        raise InputError("give `system_prompt` or `system_prompt_file`, not both", path)
    try:
        command = shlex.split(file.command) if isinstance(file.command, str) else file.command or ()
    except ValueError as error:
        raise InputError(f"command: {error}", path) from error
    if file.command and not command:
        raise InputError("command: it is empty", path)
    try:
        address_of(file.endpoint, file.provider)
    except InputError as error:
        raise InputError(error.cause, path) from error  # There are two builds, so say which.

    def beside(name: str) -> Path:
        if "\0" in name:
            raise InputError(f"{name!r} is not a file name", path)
        return path.parent / os.path.expanduser(name)  # noqa: PTH111 - pathlib raises on an unknown user

    names = [file.conversation] if isinstance(file.conversation, str) else file.conversation or []
    return Build(
        path,
        file.endpoint,
        file.model or None,
        file.provider,
        read_text(beside(file.system_prompt_file)) if file.system_prompt_file else file.system_prompt,
        _joined([files.load(beside(name), limits) for name in names]),
        tuple(command),
        tuple(map(beside, filter(None, (*names, file.system_prompt_file, file.tools)))),
        file.effort,
        _tools_in(beside(file.tools)) if file.tools else None,
        Workers(command, path.parent) if file.keep_running else None,
    )


def _tools_in(path: Path) -> tuple[Tool, ...]:
    """A list of definitions in any provider's form, or a request body that holds one."""
    try:
        given = json.loads(read_text(path))
    except json.JSONDecodeError as error:
        raise InputError(f"not JSON: {error.msg}", path, error.lineno) from error
    listed = objs(obj(given).get("tools") or given)
    # Anthropic's reader takes any entry with a name, so it comes last.
    for form in (CHAT, GEMINI, RESPONSES, ANTHROPIC):
        tools = form.tools({"tools": listed})
        if all(tool.name for tool in tools) and (tools or given == []):
            return tuple(tools)
    raise InputError("expected a list of tool definitions, as in a request's `tools`", path)


def _joined(recordings: list[Conversation]) -> Conversation | None:
    """One after another, under the first one's system prompt and tools."""
    if len(recordings) < 2:
        return recordings[0] if recordings else None
    first, *rest = recordings
    later = [message for each in rest for message in _without_system(each).to(first.form).paired().messages]
    return Conversation(first.form, first.paired().messages + later, first.params)


def _without_system(conversation: Conversation) -> Conversation:
    fixed = {block.message_index for block in conversation.blocks if block.source is Source.FIXED}
    keys = ("system", "instructions", "systemInstruction", "system_instruction")
    return Conversation(
        conversation.form,
        [message for n, message in enumerate(conversation.messages) if n not in fixed],
        {key: value for key, value in conversation.params.items() if key not in keys},
    )
