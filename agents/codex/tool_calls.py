"""Codex's tool calls: as the model asked for them, and as the items that newer versions log when they end."""

import re
from urllib.parse import unquote

from ...conversation import tools
from ...conversation.shell import Effects, Write
from ...conversation.tools import Request, Status
from ...core.sources import Source
from .log_format import Item, Payload, text_of, value_of

_EXIT = re.compile(r'(?:^Exit code: |^Process exited with code |"exit_code": ?)(-?\d+)', re.MULTILINE)
_STILL_RUNNING = re.compile(r"^Process running with session ID (\d+)", re.MULTILINE)
_REFUSED = re.compile(
    r"rejected|aborted by user|blocked by|not permitted|unsupported call|failed to parse", re.I
)
_FAILED = re.compile(r"verification failed|^(?:error|execution error|failed)\b", re.IGNORECASE)
_HEAD = 400


def asked(payload: Payload) -> Request:
    if payload.type == "local_shell_call":
        return tools.request("shell", value_of(payload.action))
    name = payload.name or payload.type.removesuffix("_call")
    telling = tools.classify(name)[0] in ("read", "edit", "run")
    return tools.request(name, value_of(payload.arguments or payload.input) if telling else None)


def polled_process(payload: Payload) -> str | None:
    """The process that a `write_stdin` call waits on."""
    found = (
        re.search(r'"session_id": ?"?(\d+)', text_of(payload.arguments))
        if payload.name == "write_stdin"
        else None
    )
    return found[1] if found else None


def still_running(output: str) -> str | None:
    found = _STILL_RUNNING.search(output, 0, _HEAD)
    return found[1] if found else None


def outcome(output: str) -> Status:
    # The oldest form is a JSON object, with the exit code after the output.
    code = _EXIT.search(output[-_HEAD:] if output.startswith("{") else output[:_HEAD])
    if code:
        return "ok" if code[1] == "0" else "failed"
    head = output[:120]
    return "denied" if _REFUSED.search(head) else "failed" if _FAILED.search(head) else "ok"


def finished(item: Item, session_folder: str | None) -> tuple[Request, Status] | None:
    """A command or a patch, from its closing item or event."""
    failed = item.status == "failed" or item.success is False or bool(item.exit_code)
    status: Status = "denied" if item.status == "declined" else "failed" if failed else "ok"
    if item.changes:
        writes = [
            Write(path, change.type == "add" or bool(change.add)) for path, change in item.changes.items()
        ]
        writes += [Write(change.move_path, True) for change in item.changes.values() if change.move_path]
        return Request("apply_patch", "edit", Source.TOOL, Effects(writes=tuple(writes))), status
    if item.command:
        folder = unquote(item.cwd[7:]) if item.cwd and item.cwd.startswith("file://") else item.cwd
        place = folder if folder and folder != session_folder else ""
        return tools.request("exec_command", {"command": item.command}, place), status
    return None
