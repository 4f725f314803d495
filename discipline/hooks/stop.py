"""At a stop: hands the turn's outstanding duties back to the agent, a bounded number of times."""

import time

from ...agents.recent import recent_session
from ...agents.transcript import HOOK_MARK
from ...conversation.claims import claims_tests_pass
from ...core.session import Session
from ...core.settings import Limits, Settings
from ...core.text import digest
from ..actions import Action, actions_of
from ..corrections import corrections_for
from ..patterns import is_code
from ..project import Project, find_project
from ..rules import listed
from ..unsupported import why_not_passing
from .notes import Note
from .protocol import HookInput, HookSettings, post_write_command

_FILES_NAMED = 10
_UNNOTED_SECONDS = 3600
_FLUSH_WAITS = (0.1, 0.2)


def reason_to_go_on(agent: str, call: HookInput, note: Note, settings: Settings) -> str:
    session = _session(agent, call, note, settings.limits)
    if session is None or (session.main_calls and session.main_calls[-1].stop in ("abandoned", "error")):
        return ""  # The user stopped it, or the provider did.
    project = find_project(note.folder)
    actions = actions_of(session, project)
    found = corrections_for(session, project, actions, note.waived)
    due = found.due + [fault for fault in found.faults if digest(fault) not in note.told]
    note.owed = tuple(found.owed)
    note.waived = tuple(dict.fromkeys(found.waived))
    note.told = tuple(map(digest, found.faults))
    note.reviewed = True
    this_turn = [action for action in actions if action.turn == session.turns]
    due += _held(project, this_turn)
    due += _unlogged(project, session, this_turn)
    if _claims_tests_pass(call, session) and (reason := why_not_passing(actions)):
        remedy = "Correct what you said" if "tests" in note.waived else "Run them, or correct what you said"
        due.append(f"You said that the tests pass, but {reason}. {remedy}.")
    if not due or not _may_send_back(call, session, note, settings.table(HookSettings)):
        return ""
    listing = "\n".join(f"- {line}" for line in due)
    return f"{HOOK_MARK} Do these before you finish:\n{listing}\nIf one cannot be done, say which and why."


def _session(agent: str, call: HookInput, note: Note, limits: Limits) -> Session | None:
    transcript = call.transcript(agent)
    if transcript is None or not transcript.path.exists():
        return None
    # With no note, only the transcript's end is read: that can miss an edit, but cannot invent a duty.
    since, waits = note.since or time.time() - _UNNOTED_SECONDS, list(_FLUSH_WAITS)
    while True:
        session = recent_session(
            transcript, call.session_id, note.folder or call.cwd, note.offset, since, limits
        )
        # The transcript is written in the background, and may be a moment behind the agent.
        last = next((use for use in reversed(session.tool_uses) if not use.thread), None)
        behind = last is not None and last.status == "pending" and time.time() - last.time < 60
        if not (behind and waits):
            return session
        time.sleep(waits.pop(0))


def _claims_tests_pass(call: HookInput, session: Session) -> bool:
    if call.last_assistant_message is not None:
        return claims_tests_pass(call.last_assistant_message)
    return any(last.claims_tests_pass for last in session.main_calls[-1:])


def _may_send_back(call: HookInput, session: Session, note: Note, settings: HookSettings) -> bool:
    """Again only if it did something last time. An agent that just stops again has given its answer."""
    turn = str(session.prompts[-1].time) if session.prompts else ""
    action = str(session.tool_uses[-1].time) if session.tool_uses else ""
    if turn != note.turn and not call.stop_hook_active:
        note.turn, note.returns = turn, 0
    unexplained = call.stop_hook_active and not note.returns  # Our count is lost, or another hook is at work.
    if unexplained or note.returns >= settings.returns or (note.returns and action == note.last_action):
        return False
    note.returns, note.last_action = note.returns + 1, action
    return True


def _unlogged(project: Project, session: Session, this_turn: list[Action]) -> list[str]:
    """Files that changed in this turn out of the ledger's sight, as through a script, and are not logged."""
    asked = {name for rule in project.rules.obligation or () for name in listed(rule.then.edits)}
    asked &= {project.changelog}
    if log := project.rules.post_write.log:
        asked.add(log)
    began = session.turn_starts[-1] if session.turns else session.started
    if not asked or not any(use.kind == "run" and use.time >= began for use in session.tool_uses):
        return []
    from ..worktree import covered_paths, find_unlogged

    seen = {action.path for action in this_turn}
    lines: list[str] = []
    for record in find_unlogged(project):
        paths = [c.path for c in record.changes if c.modified >= began and c.path not in seen]
        if record.record != project.rules.post_write.log and not covered_paths(project, record.record):
            paths = list(filter(is_code, paths))
        if paths and record.record in asked:
            more = f" and {len(paths) - _FILES_NAMED} more" if len(paths) > _FILES_NAMED else ""
            named = ", ".join(paths[:_FILES_NAMED])
            lines.append(f"Not in {record.record}, though changed in this turn: {named}{more}.")
    return lines


def _held(project: Project, actions: list[Action]) -> list[str]:
    """This turn's new files that have not passed their gate. A hook runs none of the gate's commands."""
    if not project.rules.gate or project.root is None:
        return []
    from ...core.store import Store
    from .. import checklist

    held: list[str] = []
    for path in sorted({a.path for a in actions if a.created and (project.root / a.path).is_file()}):
        gates = checklist.gates_for(project, path)
        faults = [fault for gate in gates for fault in checklist.faults(project, gate, path)]
        if not faults and any(gate.checks or gate.index for gate in gates):
            with Store.open() as store:
                passed = store.documents.get(checklist.PASSED, str(project.inside(path)))
            if passed != checklist.fingerprint(project, path):
                faults.append(f'must pass `{post_write_command()} "what changed"`')
        if faults:
            held.append(f"The new file {path} is held: it {'; it '.join(faults)}.")
    return held
