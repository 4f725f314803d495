"""What a tool call did, and which context source its result is, from its name and arguments."""

import re
import shlex
from collections.abc import Mapping
from functools import lru_cache
from typing import Any, Literal, cast

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from ..core.records import Command, Name, PlanStep, Report, ToolKind, ToolUse
from ..core.sources import Source
from . import plans, programs, writers
from .arguments import leading_words
from .cosmetic import is_cosmetic
from .run_reports import HEAD, echoed_script, hides_hook_results, report_in
from .runners import PACKAGE_MANAGERS, UNREADABLE, hides_programs, names, role_of, runs_tests
from .shell import Effects, Step, Write, analyse, resolve
from .tool_names import POLLS, classify, loads_skill, mcp_server

# pending: no result yet. running: the tool answered, and left its command running in the background.
# failed: it was tried, and reported an error. denied: a rule, a hook or the CLI kept it from running.
# refused: the user rejected it, or interrupted it.
Status = Literal["pending", "running", "ok", "failed", "denied", "refused"]

_PATH_KEYS = (
    *("file_path", "filePath", "path", "absolute_path"),
    *("notebook_path", "filename", "file", "target_file"),
)
_PATCH_KEYS = ("input", "patch", "patchText", "diff", "command")
_TELLING_KINDS = ("read", "edit", "run", "agent")
_FOLDER_KEYS = ("workdir", "cwd", "dir_path", "directory")
_READING_AGENTS = ("explore", "plan", "explorer", "claude-code-guide")
_NOTE_FILE = re.compile(r"(?:^|/)(?:notes?|todo|plan|scratch\w*|memory|progress)\.(?:md|txt)$|/memory/", re.I)
_FOR_READING = programs.READERS | names("wc sort uniq cut echo pwd")
_FOR_SEARCHING = _FOR_READING | programs.SEARCHERS
_NO_EFFECTS = Effects()
_AGENT_KEYS = ("subagent_type", "agent_type", "agent_name")
_PUSHED = re.compile(r"^To \S+\n.{0,200} -> ([\w./-]+)", re.MULTILINE)
_NAME = re.compile(r"[\w.:@/-]{1,80}")  # Anything else may be prose, which is never stored.


class Request(Struct, frozen=True, array_like=True, gc=False):
    """A tool call whose outcome is not yet known. It holds no text, so it may be stored."""

    name: str
    kind: ToolKind
    source: Source
    effects: Effects
    needs_output: bool = False  # A test runner's summary may be in it, which `settle` reads.
    background: bool = False  # It asks that its command be left running.
    cosmetic: bool = False
    only_tests: bool = False  # One test command does all its work, so the output is that command's.
    via: Name | None = None
    plan: tuple[PlanStep, ...] = ()


def source_of(tool_name: str, arguments: object) -> Source:
    """The source that this tool's result counts as. `arguments` is a mapping, JSON text or plain text."""
    return request(tool_name, arguments).source


def tool_use(
    session: str, id: str, time: float, name: str, arguments: object, status: Status, thread: str = ""
) -> ToolUse:
    return settle(request(name, arguments), session, id, time, status, thread)


def needs_arguments(name: str) -> bool:
    """Whether `request` reads this tool's arguments. A reader need not decode any other's."""
    return classify(name)[0] in _TELLING_KINDS or loads_skill(name) or plans.is_plan_tool(name)


def request(name: str, arguments: object, folder: str = "") -> Request:
    """`folder` is where the tool ran, if that is not the session's folder."""
    asked = _request(name, arguments, folder)
    if server := mcp_server(name):
        return replace(asked, via=server)
    return asked


def plain_name(text: str, otherwise: str = "") -> str:
    return text if _NAME.fullmatch(text) else otherwise


def _request(name: str, arguments: object, folder: str) -> Request:
    kind, source = classify(name)
    if loads_skill(name):
        skill = _text(_mapping(arguments), ("skill", "name", "command"))
        return Request(name, kind, source, _NO_EFFECTS, via=("skill", plain_name(skill, name)))
    if plans.is_plan_tool(name):
        steps = plans.steps_in(name, _mapping(arguments))
        return Request(name, kind, source, _NO_EFFECTS, name == plans.ADDS_TASK, plan=steps)
    if kind not in _TELLING_KINDS:
        return Request(name, kind, source, _NO_EFFECTS, name in POLLS)
    values = _mapping(arguments)
    if kind == "run":
        return _shell_request(name, values, folder)
    if kind == "agent":
        agent = plain_name(_text(values, _AGENT_KEYS), name)
        only_reads = agent.lower() in _READING_AGENTS
        return Request(name, "search" if only_reads else kind, source, _NO_EFFECTS, via=("agent", agent))
    paths = _paths(values)
    if folder:
        paths = tuple([resolve(folder, path) for path in paths])
    if kind == "read" or values.get("command") == "view":
        return _read_request(name, paths)
    return _edit_request(name, values, paths, folder)


def _read_request(name: str, paths: tuple[str, ...]) -> Request:
    first = paths[0] if paths else ""
    is_note = ("/memory/" in first or first.endswith((".md", ".txt"))) and _NOTE_FILE.search(first)
    source = Source.NOTES if is_note else Source.DOCUMENT
    return Request(name, "read", source, Effects((), (), paths), _is_log(first))


def _is_log(path: str) -> bool:
    """Whether it may hold the output of an earlier command."""
    if path.endswith(".txt"):
        return "/tmp/" in path or "/tool-results/" in path
    return path.endswith((".log", ".out", ".output"))


def _edit_request(name: str, values: Mapping[str, Any], paths: tuple[str, ...], folder: str) -> Request:
    if not paths:
        patched = writers.patched(_text(values, _PATCH_KEYS))
        writes = tuple([Write(resolve(folder, path), added) for path, added in patched])
        return Request(name, "edit" if writes else "other", Source.TOOL, Effects((), writes))
    is_new = values.get("command") == "create" or "create" in name.lower()
    writes = tuple([Write(path, is_new) for path in paths])
    old = _text(values, ("old_string", "oldString", "old_str"))
    new = _text(values, ("new_string", "newString", "new_str")) if old else ""
    cosmetic = bool(old) and is_cosmetic(paths[0], old, new)
    return Request(name, "edit", Source.TOOL, Effects((), writes), cosmetic=cosmetic)


def settle(
    asked: Request,
    session: str,
    id: str,
    time: float,
    status: Status,
    thread: str = "",
    *,
    output: str = "",
    created: bool = False,
    claim: float = 0,
) -> ToolUse:
    """The record of a request with this outcome. `created` says that the tool reported a new file."""
    use = ToolUse(
        session=session, id=id, time=time, claim=claim, name=asked.name, kind=asked.kind, thread=thread
    )
    use.via = asked.via
    effects = asked.effects
    if status == "refused":
        use.refused = True
        status = "denied"
    elif status == "running" or (status == "ok" and asked.background):
        use.background = True
        effects = without_status(effects)
        status = "ok"
    use.status = status
    if status in ("pending", "denied"):
        use.commands = tuple([replace(step.command, after_edits=None) for step in effects.steps])
        return use
    succeeded = status == "ok"
    if succeeded:
        use.read = effects.reads
    if succeeded and asked.plan:
        use.plan = tuple([replace(step, key=step.key or plans.task_key(output)) for step in asked.plan])
        return use
    if effects.writes:
        done = effects.writes if succeeded else [write for write in effects.writes if write.despite_failure]
        use.edited = tuple([write.path for write in done])
        use.cosmetic = asked.cosmetic
        use.created = tuple([write.path for write in done if write.new or created])
    if output and asked.needs_output:
        use.report = report_in(output, asked.only_tests)
    if effects.steps:
        use.commands = _commands(effects, succeeded, use.report)
        if asked.needs_output and not use.report and use.commands[0].program in PACKAGE_MANAGERS:
            use.commands = _with_script(use.commands, output)
        if len(output) > HEAD and not use.report:
            use.commands = _with_hook(use.commands, output)
        if " -> " in output:
            use.commands = tuple([_with_pushed_branch(command, output) for command in use.commands])
    return use


def names_no_branch(command: Command) -> bool:
    """Whether it pushes whichever branch is checked out."""
    return command.program == "git" and command.words[:1] == ("push",) and len(command.words) <= 2


def pushing_to(command: Command, branch: str) -> Command:
    remote = command.words[1:2] or ("origin",)
    return replace(command, words=leading_words("git", ("push", *remote, branch)))


def _with_pushed_branch(command: Command, output: str) -> Command:
    """Git's report says where a plain `git push` went."""
    pushed = _PUSHED.search(output) if names_no_branch(command) else None
    return pushing_to(command, pushed[1]) if pushed else command


def _with_hook(commands: tuple[Command, ...], output: str) -> tuple[Command, ...]:
    """Puts after a commit the unknown program that its hook ran."""
    for number, command in enumerate(commands, 1):
        if command.program == "git" and command.words[:1] == ("commit",) and hides_hook_results(output):
            hook = Command(UNREADABLE, after_edits=command.after_edits)
            return *commands[:number], hook, *commands[number:]
    return commands


def _with_script(commands: tuple[Command, ...], output: str) -> tuple[Command, ...]:
    """Puts after `npm run check` the programs that it showed it runs, which its name does not tell."""
    task = commands[0]
    if len(task.words) != 1 or role_of(task) != "unread":
        return commands
    steps = analyse(echoed_script(output, task.words[0])).steps
    inner = [replace(step.command, after_edits=task.after_edits) for step in steps]
    if not inner or any(map(runs_tests, inner)):
        return commands  # With no summary, its tests may not have been reached.
    return replace(task, wraps=True), *inner, *commands[1:]


def _commands(effects: Effects, succeeded: bool, report: Report | None) -> tuple[Command, ...]:
    steps = effects.steps
    # How many of the first n writes happened
    written = [0]
    for write in effects.writes:
        written.append(written[-1] + (succeeded or write.despite_failure))
    # Among several test commands, a summary does not say whose it is.
    testing = [step for step in steps if runs_tests(step.command)] if report else []
    commands: list[Command] = []
    for step in steps:
        command = step.command
        ok = None
        if step.passes_with_line if succeeded else step.fails_with_line:
            ok = succeeded
        if len(testing) == 1 and step is testing[0]:
            # A script may swallow the exit status of its tests. A runner's own is final.
            if ok is None or (ok and hides_programs(command)):
                ok = report == "passed"
            if step is steps[-1] and not succeeded:
                ok = False
        earlier = command.after_edits or 0
        after_edits = None if earlier == len(effects.writes) else written[earlier]
        commands.append(
            Command(command.program, command.words, ok, after_edits, command.wraps, command.options)
        )
    return tuple(commands)


def _shell_request(name: str, values: Mapping[str, Any], folder: str) -> Request:
    line = _text(values, ("command", "cmd", "script", "input")) or _sandbox_line(values)
    if not values.keys().isdisjoint(_FOLDER_KEYS) and (place := _text(values, _FOLDER_KEYS)):
        folder = resolve(folder, place)
    background = bool(values.get("run_in_background") or values.get("is_background"))
    read_line = _cached_line_request if len(line) < 400 else _line_request
    return read_line(name, line, folder, background)


def _sandbox_line(values: Mapping[str, Any]) -> str:
    """The shell code given to a tool that runs several languages, or several commands."""
    if str(values.get("language")).lower() in ("shell", *programs.SHELLS):
        return _text(values, ("code",))
    batch = values.get("commands")
    if not isinstance(batch, list):
        return ""
    lines = (_text(_mapping(entry), ("command", "input")) for entry in cast(list[object], batch))
    return "\n".join(lines).strip()


def _line_request(name: str, line: str, folder: str, background: bool) -> Request:
    effects = analyse(line, folder)
    if not line:
        program = "run_tests" if "test" in name.rpartition("__")[2].lower() else UNREADABLE
        effects = Effects((Step(Command(program), True, True),))
    used = {step.command.program for step in effects.steps}
    if used and used <= _FOR_SEARCHING and not effects.writes:
        shows_log = any(map(_is_log, line[:400].split(" ")))
        if effects.reads and used <= _FOR_READING:
            return Request(name, "read", Source.DOCUMENT, effects, shows_log, background)
        if used & programs.SEARCHERS:
            return Request(name, "search", Source.TOOL, effects, shows_log, background)
    roles = [role for step in effects.steps if (role := role_of(step.command)) != "inert"]
    pushes = "git" in used and any(names_no_branch(step.command) for step in effects.steps)
    watched = bool(roles) or pushes or any(map(_is_log, effects.reads))
    return Request(name, "run", Source.TOOL, effects, watched, background, only_tests=roles == ["tests"])


_cached_line_request = lru_cache(maxsize=1024)(_line_request)


def without_status(effects: Effects) -> Effects:
    """The effects of a line that was left running, or whose exit status was not recorded."""
    steps = tuple(Step(step.command, False, False) for step in effects.steps)
    return Effects(steps, effects.writes, effects.reads)


def _mapping(arguments: object) -> Mapping[str, Any]:
    if isinstance(arguments, (dict, Mapping)):
        return cast("Mapping[str, Any]", arguments)
    if isinstance(arguments, str):
        try:
            return msgspec.json.decode(arguments, type=dict[str, Any])
        except (msgspec.DecodeError, RecursionError, UnicodeError):
            return {"input": arguments}
    return {}


def _text(values: Mapping[str, Any], keys: tuple[str, ...]) -> str:
    for key in keys:
        value = values.get(key)
        if value is None:
            continue
        if isinstance(value, str):
            return value
        if isinstance(value, list):
            return shlex.join(map(str, cast(list[object], value)))
    return ""


def _paths(values: Mapping[str, Any]) -> tuple[str, ...]:
    for key in _PATH_KEYS:
        if (path := values.get(key)) and isinstance(path, str):
            return (path[:1024],)
    several = values.get("paths")
    if not isinstance(several, list):
        return ()
    return tuple(path for path in cast(list[object], several) if isinstance(path, str))
