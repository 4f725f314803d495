"""What a brief leads with: what failed, what the user refused, and what comes next."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from ..core.records import ToolUse
from ..core.redaction import excerpt
from ..core.session import Session
from ..discipline.state import Discipline
from ..discipline.worktree import git
from .progress import Check


def lines(
    session: Session, ledger: Discipline, checks: Sequence[Check], steps: Sequence[str], is_answered: bool
) -> Iterator[str]:
    yield from (f"Failing: {line}" for line, failed in checks if failed)
    claim = next(reversed(ledger.claims), None)
    passed = [use.time for use in session.tool_uses if use.report == "passed"]
    if claim and not claim.corrected and max(passed, default=0) < claim.time:
        yield f"Do not rely on turn {max(claim.turn, 1)}, which says that the tests pass: {claim.reason}."
    # An earlier refusal was mostly an interruption, which the prompts after it have settled.
    if ends_in_refusal(session):
        act = _act(session.tool_uses[-1])
        yield f"Refused by the user in turn {session.turns}: {act}. Ask before trying it again."
        yield "Next: ask the user how to go on."
    elif not is_answered:
        yield "Next: the latest request, which has had no answer."
    elif steps and _keeps_its_list(session):
        yield f"Next, by the agent's own list: {steps[0]}"
    else:
        yield "Next: the latest request was answered. Settle what fails or is owed, then ask the user."


def _keeps_its_list(session: Session) -> bool:
    """Agents often finish the work and leave the list as it was."""
    return any(use.plan and session.turn_at(use.time) == session.turns for use in session.tool_uses)


def ends_in_refusal(session: Session) -> bool:
    """Whether the user refused the last thing that the agent tried, and has said nothing since."""
    last = session.tool_uses[-1] if session.tool_uses else None
    return last is not None and last.refused and session.turn_at(last.time) == session.turns


def _act(use: ToolUse) -> str:
    commands = [" ".join((each.program, *each.words)) for each in use.commands if not each.wraps]
    return f"`{excerpt(', '.join(commands), 120)}`" if commands else f"a use of {use.name}"


def place(session: Session, logged_branch: str | None) -> Iterator[str]:
    """The folder as it is now, where it is on this machine."""
    folder = session.info.cwd
    if not folder:
        return
    yield f"Folder: {folder}"
    root = Path(folder)
    is_here = session.info.local_folder and root.is_dir()
    branch = git(root, "branch", "--show-current") if is_here else None
    if name := (branch or "").strip() or logged_branch:
        yield f"Branch: {name}"
    changed = (
        git(root, "diff-index", "--shortstat", "--no-ext-diff", "--no-textconv", "HEAD") if branch else None
    )
    if changed is not None:
        yield f"Uncommitted, in tracked files: {changed.strip() or 'nothing'}"
