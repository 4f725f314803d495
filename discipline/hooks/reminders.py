"""What the agent is told when a task starts and after a compaction."""

import time
from contextlib import suppress
from pathlib import Path

from ...agents.registry import ADAPTERS
from ...agents.transcript import HOOK_MARK
from ...core.errors import DriftscopeError
from ...core.paths import store_file
from ...core.settings import Limits, Settings
from ..preflight import CHECKLIST, duty_lines
from ..project import Project, find_project
from ..rules import listed
from . import notes
from .notes import Note
from .protocol import HookInput, HookSettings, post_write_command

_STATED_CHARACTERS = 4000  # Claude Code cuts a hook's text off at 10,000.
_CARRIED_BYTES = 2**20
_LONGEST_READ = 100 * 2**20  # of a transcript, within the hook's deadline


def at_start(agent: str, call: HookInput, note: Note, limits: Limits) -> str:
    if call.source == "compact":
        restated = _restated(find_project(note.folder), note)
        return _marked(_typed_rules(agent, call, limits), restated, _remedies(call, note))
    notes.forget_old()
    return ""


def at_prompt(agent: str, call: HookInput, note: Note, settings: Settings) -> str:
    if (call.prompt or "").lstrip().startswith(HOOK_MARK):
        return ""  # This is our own stop hook's text, and the same turn.
    transcript = call.transcript(agent)
    adapter = ADAPTERS[agent]
    path = (
        transcript.path if transcript and not adapter.one_file_for_all and transcript.path.exists() else None
    )
    size = path.stat().st_size if path else 0
    # A prompt may be typed in the middle of a turn, whose edits no stop has yet seen.
    settled, note.reviewed = note.reviewed and not note.owed, False
    if settled or note.offset is None or not 0 <= size - note.offset <= _CARRIED_BYTES:
        note.offset, note.since = size, time.time() - 5
    project = find_project(note.folder)
    mark = adapter.hooks.compaction_mark
    compacted = bool(mark and path and _has_mark(path, mark, note.searched))
    note.searched = size
    rules = _restated(project, note) if compacted else ""
    if settings.table(HookSettings).preflight and (duties := duty_lines(project, post_write_command())):
        rules = "\n".join([rules or "\n".join([*duties, *_owed(note)]), CHECKLIST])
    typed = _typed_rules(agent, call, settings.limits) if compacted else ""
    return _marked(typed, rules, _remedies(call, note))


def _typed_rules(agent: str, call: HookInput, limits: Limits) -> str:
    """All that stands, since the CLI may not have logged its summary yet."""
    import sqlite3

    from ...conversation.standing import reminder
    from ...core.subject import Said
    from ..standing import standing

    transcript = call.transcript(agent)
    adapter = ADAPTERS[agent]
    said = Said([], [])
    with suppress(OSError, sqlite3.Error, DriftscopeError):
        if transcript and (adapter.one_file_for_all or transcript.path.stat().st_size <= _LONGEST_READ):
            said = adapter.said(transcript.path, call.session_id, limits)
    return reminder(standing(call.session_id, said))


def _marked(*texts: str) -> str:
    text = "\n\n".join(text for text in texts if text)
    return text and f"{HOOK_MARK} {text}"


def _owed(note: Note) -> list[str]:
    return [f"Owed from an earlier turn, unless done since: {line}" for line in note.owed]


def _restated(project: Project, note: Note) -> str:
    from ..instructions import stated_rules

    own = listed(project.rules.rules)
    room = _STATED_CHARACTERS
    lines = [f"- {rule}" for rule in own]
    quoted = {*own, *(rule.text for rule in (*project.obligations(), *project.rules.never))}
    for name, rule in stated_rules(project.root) if project.root else ():
        if rule not in quoted and (room := room - len(rule)) >= 0:
            lines.append(f"- {rule} ({name})")
    lines += [*duty_lines(project, post_write_command()), *_owed(note)]
    return (
        "\n".join(["The context was compacted. These rules still hold, word for word:", *lines])
        if lines
        else ""
    )


def _has_mark(path: Path, mark: bytes, start: int) -> bool:
    with path.open("rb") as file:
        size = file.seek(0, 2)
        file.seek(min(max(start, size - _CARRIED_BYTES * 8), size))
        return mark in file.read()


def _remedies(call: HookInput, note: Note) -> str:
    """The prompt rules for this session, else for its folder, else for all; and the session's cue."""
    if not store_file().exists():
        return ""
    from ...core.document_kinds import CUE, PROMPT_RULES
    from ...core.store import Store

    try:
        with Store.open(read_only=True) as store:
            keys = (call.session_id, note.folder or "", call.cwd, "*")
            rules = next((text for key in keys if (text := store.documents.get(PROMPT_RULES, key))), "")
            return "\n\n".join(filter(None, (rules, store.documents.get(CUE, call.session_id))))
    except DriftscopeError:
        return ""
