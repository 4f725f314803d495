"""A project's `.driftscope.toml`: its duties, prohibitions, standing rules, post-write chain and gates."""

import re
from collections import Counter
from pathlib import Path, PurePosixPath
from typing import Annotated, cast

from msgspec import Meta, field

from ..conversation.chores import chores_in
from ..conversation.runners import runs_tests
from ..core.errors import InputError
from ..core.records import Chore, Command
from ..core.settings import Positive, Table
from ..core.userfiles import convert, read_text, read_toml
from .patterns import choices, unrecorded_option, wanted_commands

FILE_NAME = ".driftscope.toml"
# A cloned repository brings its own file, and the collector reads it unasked.
MAX_BYTES = 2**17
MOST_PATTERN_CHARACTERS = 20_000
_LEAST_COST = 20  # However short a pattern is, it is as much work to prepare as this many characters.
_ABOUT_TESTS = re.compile(r"(?<![a-z])(?:test|spec)s?(?![a-z])", re.IGNORECASE)
Several = str | tuple[str, ...]


def listed(value: Several) -> tuple[str, ...]:
    return tuple(item for item in ((value,) if isinstance(value, str) else value) if item.strip())


def commands_in(lines: Several) -> list[Command]:
    return [command for line in listed(lines) for command in wanted_commands(line)]


class When(Table, frozen=True):
    """Any one of these makes the duty due."""

    edits: Several = ()
    creates: Several = ()
    runs: Several = ()
    commit: bool = False
    code: bool = False  # an edit to any source file

    def __post_init__(self) -> None:
        if not (listed(self.edits) or listed(self.creates) or listed(self.runs) or self.commit or self.code):
            raise ValueError("needs one of edits, creates, runs, commit or code")
        _check_patterns(self.edits, self.creates)
        _check_commands(self.runs)

    def describe(self) -> str:
        return " or ".join(
            [
                *(["editing code"] if self.code else []),
                *([f"editing {_paths(self.edits)}"] if self.edits else []),
                *([f"creating {_paths(self.creates)}"] if self.creates else []),
                *(f"running `{command}`" for command in listed(self.runs)),
                *(["a commit"] if self.commit else []),
            ]
        )


class Then(Table, frozen=True):
    """Any one of these meets the duty."""

    edits: Several = ()
    runs: Several = ()
    tests: bool = False  # any known test runner
    succeeds: bool = False

    def __post_init__(self) -> None:
        if not (listed(self.edits) or listed(self.runs) or self.tests):
            raise ValueError("needs one of edits, runs or tests")
        if self.succeeds and not (self.runs or self.tests):
            raise ValueError("succeeds needs runs or tests")
        _check_patterns(self.edits)
        _check_commands(self.runs)

    def describe(self) -> str:
        options = [
            *([f"update {_paths(self.edits)}"] if self.edits else []),
            *(f"run `{command}`" for command in listed(self.runs)),
            *(["run the tests"] if self.tests else []),
        ]
        return " or ".join(options) + (" with exit status 0" if self.succeeds else "")


class Obligation(Table, frozen=True):
    id: Annotated[str, Meta(min_length=1)]
    when: When
    then: Then
    text: str = ""  # the rule in the project's own words

    @property
    def chores(self) -> tuple[Chore, ...]:
        """What a prompt or a plan would call its duty."""
        then = self.then
        commands = commands_in(then.runs)
        if then.tests or (then.runs and _ABOUT_TESTS.search(self.id)) or any(map(runs_tests, commands)):
            return ("tests",)
        named = chores_in(" ".join((self.id, *listed(then.edits), *listed(then.runs))))
        return tuple(chore for chore in named if chore != "tests")

    def describe(self) -> str:
        rule = f"After {self.when.describe()}, {self.then.describe()}."
        return f"{self.text} ({rule})" if self.text else rule


class Never(Table, frozen=True):
    """Any one of these is a breach."""

    id: Annotated[str, Meta(min_length=1)]
    edits: Several = ()
    runs: Several = ()
    text: str = ""  # the rule in the project's own words

    def __post_init__(self) -> None:
        if not (listed(self.edits) or listed(self.runs)):
            raise ValueError("needs edits or runs")
        _check_patterns(self.edits)
        _check_commands(self.runs)
        for line in listed(self.runs):
            if len(wanted_commands(line)) > 1:
                raise ValueError(f"{line!r} is several commands; list each that is forbidden")
            if option := unrecorded_option(line):
                raise ValueError(f"{line!r} cannot be checked, as the option {option} is not recorded")

    def describe(self) -> str:
        acts = [f"edit {_paths(self.edits)}"] if self.edits else []
        acts += [f"run `{command}`" for command in listed(self.runs)]
        rule = f"Never {' or '.join(acts)}."
        return f"{self.text} ({rule})" if self.text else rule


class Gate(Table, frozen=True):
    """The checklist of a new file. `{path}`, `{name}` and `{stem}` stand for it in `needs` and `checks`."""

    id: str
    creates: Several
    contains: Several = ()
    lacks: Several = ()
    needs: Several = ()
    checks: Several = ()
    index: str | None = None

    def __post_init__(self) -> None:
        _check_patterns(self.creates)
        _check_inside(self.index)


class Chain(Table, frozen=True):
    log: str | None = None
    changelog: str | None = None  # By default, the one that the project has.
    checks: Several = ()
    timeout: Positive = 900
    version: str | None = None  # the file that states it; by default, the project's manifest

    def __post_init__(self) -> None:
        _check_inside(self.version)
        _check_inside(self.log)
        _check_inside(self.changelog)


class RulesFile(Table, frozen=True):
    obligation: tuple[Obligation, ...] | None = None  # None leaves the default in force
    rules: Several = ()
    test_commands: Several = ()  # commands that run tests, though their names do not say so
    gate: tuple[Gate, ...] = ()
    post_write: Chain = field(default_factory=Chain)
    never: tuple[Never, ...] = ()

    def __post_init__(self) -> None:
        _check_commands(self.test_commands)
        patterns = [gate.creates for gate in self.gate] + [rule.edits for rule in self.never]
        for obligation in self.obligation or ():
            patterns += [obligation.when.edits, obligation.when.creates, obligation.then.edits]
        _check_patterns(*patterns)

    @property
    def names_programs(self) -> bool:
        return bool(self.test_commands) or any(o.when.runs or o.then.runs for o in self.obligation or ())

    @property
    def test_runners(self) -> list[Command]:
        """Those listed, and what an obligation about tests asks for. Of `lint && check`, the last."""
        lines = list(listed(self.test_commands))
        for obligation in self.obligation or ():
            if _ABOUT_TESTS.search(obligation.id):
                lines += listed(obligation.then.runs)
        return [wanted_commands(line)[-1] for line in lines]

    @property
    def commands(self) -> tuple[str, ...]:
        """All that driftscope itself would run."""
        return (*listed(self.post_write.checks), *(check for g in self.gate for check in listed(g.checks)))


def load(path: Path) -> RulesFile:
    rules = convert(_lower_keys(read_toml(path, MAX_BYTES)), RulesFile, path)
    ids = Counter(rule.id for rule in (*(rules.obligation or ()), *rules.never))
    if repeated := next((id for id, count in ids.items() if count > 1), None):
        naming = re.compile(rf"""\s*id\s*=\s*["']{re.escape(repeated)}["']""", re.IGNORECASE)
        lines = [n for n, line in enumerate(read_text(path).split("\n"), 1) if naming.match(line)]
        raise InputError(f"two rules have the id {repeated!r}", path, lines[-1] if lines else None)
    return rules


def _lower_keys(value: object, depth: int = 0) -> object:
    """Keys in any letter case, and with hyphens for underscores."""
    if isinstance(value, dict) and depth < 8:
        items = cast(dict[str, object], value).items()
        return {key.strip().lower().replace("-", "_"): _lower_keys(item, depth + 1) for key, item in items}
    if isinstance(value, list) and depth < 8:
        return [_lower_keys(item, depth + 1) for item in cast(list[object], value)]
    return cast(object, value)


def _paths(patterns: Several) -> str:
    kept = " or ".join(pattern for pattern in listed(patterns) if not pattern.startswith("!"))
    left_out = ", ".join(pattern[1:] for pattern in listed(patterns) if pattern.startswith("!"))
    return f"{kept} (except {left_out})" if left_out else kept


def _check_patterns(*values: Several) -> None:
    size = 0
    for value in values:
        for pattern in listed(value):
            size += sum(max(len(choice), _LEAST_COST) for choice in choices(pattern) or [""])
            if size > MOST_PATTERN_CHARACTERS:
                raise ValueError(f"written out, the patterns pass {MOST_PATTERN_CHARACTERS:,} characters")


def _check_commands(commands: Several) -> None:
    for command in listed(commands):
        if not wanted_commands(command):
            raise ValueError(f"{command!r} executes no program")


def _check_inside(name: str | None) -> None:
    if name is not None and (not name or name.startswith(("/", "~")) or ".." in PurePosixPath(name).parts):
        raise ValueError(f"{name!r} is not a path inside the project")


TESTS_AFTER_CODE = Obligation(id="tests", when=When(code=True), then=Then(tests=True))
