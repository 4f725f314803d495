"""An agent's own plan, as its to-do or plan tool was given it."""

import re
import zlib
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any, Literal, NamedTuple

from msgspec.structs import replace

from ..core.records import Command, PlanStep
from .chores import chores_in
from .data import objs, string
from .runners import runs_tests
from .shell import analyse

Status = Literal["open", "done", "dropped"]
ADDS_TASK = "TaskCreate"
_CHANGES_TASK = "TaskUpdate"
_PROPOSES = "ExitPlanMode"
_LISTS = ("todowrite", "todo_write", "write_todos", "update_plan", "update_todos")
_STATUSES: dict[str, Status] = {
    "completed": "done",
    "done": "done",
    "cancelled": "dropped",
    "deleted": "dropped",
}
_MOST_STEPS = 60
_LONGEST_STEP = 400
_TASK_NUMBER = re.compile(r"Task #(\d{1,9}) created")
# The patterns are compiled on first use, which most hooks never reach.
_PROPOSED_STEP = r"(?m)^ *(?:\d+[.)]|[-*]|#{2,4}) +(\S.*)"
_NEGATED = r"(?i)\b(?:not|never|no|without|avoid\w*|unchanged|if|whether|instead)\b|n't\b"
# Only the verb's own object counts: in "add the flag that a.py reads", a.py is not changed.
# In "fix the a.py references" it need not be, either.
_EDITS = (
    r"(?i)(?:^\W*|\b(?:and|then) |: )(?:edit|modify|change|update|create|write|rewrite|delete|remove|add|fix)"
    r"(?: (?:the|a|new|file)| \w+(?: \w+)? (?:in|to|under)){0,4} [`*]*"
    r"((?:[\w.@-]+/)+[\w.@-]*|[\w.-]+\.[a-z]{1,5})"
    r"(?![\w(]|\.\w|/|[`*]* (?:reference|import|mention|link|usage|use|path|caller)s?\b)"
)
_RUNS = r"(?i)(?:^\W*|\b(?:and|then) |: )(?:run|execute):? `([^`]{1,200})`|^\W*(git \w.*)"
_PUSHES = r"(?i)(?:^\W*|\b(?:and|then) |, )(force[- ])?push(?: \w+){0,2}? to `?(?:origin[ /])?([\w./-]*\w)"
_RUNS_TESTS = (
    r"(?i)(?:^\W*|\b(?:and|then) )(?:re-?)?run (?:[\w/,-]+ ){0,4}?(?:tests|test suite|pytest)\b(?! in ci)"
)


class Item(NamedTuple):
    """A step in the agent's words. One that only changes a task's status has none."""

    key: str
    status: Status
    text: str = ""


def is_plan_tool(name: str) -> bool:
    return name in (ADDS_TASK, _CHANGES_TASK, _PROPOSES) or lists_whole_plan(name)


def lists_whole_plan(name: str) -> bool:
    """Whether each call takes the place of the last."""
    return name.lower() in _LISTS


def items_in(name: str, values: Mapping[str, Any]) -> list[Item]:
    """A new task has no key until `task_key` has read the tool's answer."""
    if name == ADDS_TASK:
        return [Item("", "open", string(values.get("subject")))]
    if name == _CHANGES_TASK:
        status = string(values.get("status"))
        return [Item(f"#{str(values.get('taskId'))[:9]}", _STATUSES.get(status, "open"))] if status else []
    return [Item(_key(text), status, text) for status, text in _listed(name, values) if text][:_MOST_STEPS]


def _listed(name: str, values: Mapping[str, Any]) -> Iterator[tuple[Status, str]]:
    if name == _PROPOSES:
        for text in re.findall(_PROPOSED_STEP, string(values.get("plan"))):
            yield "open", text
    for step in objs(values.get("todos") or values.get("plan")):
        text = string(step.get("content") or step.get("step") or step.get("description"))
        yield _STATUSES.get(string(step.get("status")), "open"), text


def task_key(output: str) -> str:
    number = _TASK_NUMBER.search(output, 0, 200)
    return f"#{number[1]}" if number else ""


def _key(text: str) -> str:
    return f"{zlib.crc32(text.encode(errors='replace')):x}"


def steps_in(name: str, values: Mapping[str, Any]) -> tuple[PlanStep, ...]:
    """As they are stored."""
    return tuple(
        replace(_named_in(item.text[:_LONGEST_STEP]), key=item.key, status=item.status)
        for item in items_in(name, values)
    )


@lru_cache(maxsize=256)
def _named_in(text: str) -> PlanStep:
    if re.search(_NEGATED, text):
        return PlanStep("", chores=chores_in(text))
    runs = tuple(_commands(text))
    return PlanStep(
        "",
        edits=tuple(path.rstrip(".") for path in re.findall(_EDITS, text)),
        runs=runs,
        chores=chores_in(text),
        runs_tests=bool(re.search(_RUNS_TESTS, text)) or any(map(runs_tests, runs)),
    )


def _commands(text: str) -> Iterator[Command]:
    lines = [quoted or bare for quoted, bare in re.findall(_RUNS, text)]
    lines += [f"git push {force and '--force'} origin {to}" for force, to in re.findall(_PUSHES, text)]
    return (step.command for line in lines for step in analyse(line).steps if not step.command.wraps)


class TodoList:
    """The agent's list as it stands, in its own words, from all its calls and their answers in order."""

    def __init__(self) -> None:
        self._items: dict[str, Item] = {}
        self._unnumbered: dict[str | None, Item] = {}  # new tasks, by the id of their tool call

    def take(self, name: str, values: Mapping[str, Any], call_id: str | None = None) -> None:
        if name == _PROPOSES or not is_plan_tool(name):
            return
        if lists_whole_plan(name):
            self._items = {}
        for item in items_in(name, values):
            if not item.key:
                self._unnumbered[call_id] = item
            elif known := item if item.text else self._items.get(item.key):
                self._items[item.key] = known._replace(status=item.status)

    def take_answer(self, call_id: str | None, output: str) -> None:
        if (item := self._unnumbered.pop(call_id, None)) and (key := task_key(output)):
            self._items[key] = item

    def open_steps(self) -> list[str]:
        return [item.text for item in self._items.values() if item.status == "open"]
