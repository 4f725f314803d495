"""The latest stretch of one session, for a hook, which has no time to read it all."""

from pathlib import Path

from msgspec.structs import replace

from ..core.records import Event, SessionInfo, ToolUse
from ..core.session import Session, merge_all
from . import reasoning
from .catalog import companions
from .lines import read_from
from .transcript import CLAUDE_CODE, CODEX, OPENCODE, Transcript

TAIL_BYTES = 2**19


def recent_session(transcript: Transcript, id: str, cwd: str, offset: int | None, since: float) -> Session:
    """From `offset` (for OpenCode, the time `since`), or the last `TAIL_BYTES`. Depth is not measured."""
    with reasoning.unmeasured():
        if transcript.agent == OPENCODE:
            from .opencode.reader import read_since

            events = read_since(transcript.path, id, since)
        else:
            events = _read(transcript, offset)
            start = min((event.time for event in events), default=since)
            for side in companions(transcript, since=start):
                uses = (event for event in _read(side, 0) if isinstance(event, ToolUse))
                events += [use for use in uses if use.time >= start]
    # A stretch may lack the row that names the session and its folder.
    own = [replace(event, session=id) for event in merge_all(events).values()]
    return Session(id, [SessionInfo(session=id, id=id, time=0, cwd=cwd), *own])


def _read(transcript: Transcript, offset: int | None) -> list[Event]:
    agent, path = transcript
    size = path.stat().st_size
    start = max(size - TAIL_BYTES, 0) if offset is None or offset > size else offset
    return _read_lines(agent, path, start)


def _read_lines(agent: str, path: Path, start: int) -> list[Event]:
    if agent == CLAUDE_CODE:
        from .claude_code import reader as claude

        return read_from(claude.ClaudeReader(path, claude.State()), start)
    if agent == CODEX:
        from .codex import reader as codex

        return read_from(codex.CodexReader(path, codex.State()), start)
    from .gemini import reader as gemini

    if path.suffix == ".json":
        return [event for batch in gemini.read_chat(path, b"", True) for event in batch.events]
    return read_from(gemini.GeminiReader(path, gemini.State()), start)
