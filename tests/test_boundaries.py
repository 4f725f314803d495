"""What the rest of the source may not know: which kind of Subject it has, and which agent CLIs there are."""

import ast
import re
from functools import cache
from pathlib import Path

import pytest

from driftscope.agents.registry import ADAPTERS

ROOT = Path(__file__).parent.parent
PACKAGES = [link.name for link in (ROOT / "src" / "driftscope").iterdir() if link.is_symlink()]
# These open a Subject that another module defines.
OPENERS = {
    "audit/gate/builds.py": {"HarnessSubject"},
    "monitor/actions/targets.py": {"BehindProxySubject"},
    "monitor/demo/player.py": {"SimulatedSubject", "TapedSubject"},
    "otel/shim/server.py": {"LocalSubject"},
}
MAY_SHOW_THE_KIND = ("probes/route_check.py",)
MAY_NAME_ANY_CLI = ("agents/registry.py", "otel/ingest/agent_clis.py", "monitor/demo/stories.py")
NAMES_OF_OTHER_THINGS = {
    "agents/reasoning.py": {"codex"},  # a family of models
    "conversation/tools.py": {"claude-code-guide"},  # a sub-agent that only reads, in any saved conversation
}
NAME_FIELDS = {ast.Name: "id", ast.Attribute: "attr", ast.arg: "arg", ast.ImportFrom: "module"}
NAME_FIELDS |= dict.fromkeys((ast.alias, ast.ClassDef, ast.FunctionDef, ast.AsyncFunctionDef), "name")


@cache
def source():
    paths = (path for package in PACKAGES for path in (ROOT / package).rglob("*.py"))
    return {path.relative_to(ROOT).as_posix(): ast.parse(path.read_text()) for path in paths}


@cache
def subject_classes():
    """The file of each subclass of Subject, by its name."""
    return {
        node.name: file
        for file, tree in source().items()
        for node in tree.body
        if isinstance(node, ast.ClassDef)
        and any(ast.unparse(base).endswith("Subject") for base in node.bases)
    }


def identifier(node):
    """The name that this very node uses or defines, if any."""
    field = NAME_FIELDS.get(type(node))
    return field and getattr(node, field)


def asks_a_subjects_kind(node):
    match node:
        case ast.Attribute(attr="kind", value=owner):
            return "profile" in ast.unparse(owner).lower()
        case ast.Attribute(attr="__class__", value=owner):
            return ast.unparse(owner).endswith("subject")
        case ast.Compare(left=ast.Attribute(attr="kind"), comparators=[other]):
            return "'app'" in ast.unparse(other)
        case ast.Call(func=ast.Name("isinstance" | "issubclass"), args=[_, classes]):
            return re.search(r"\wSubject\b", ast.unparse(classes)) is not None
        case ast.Call(func=ast.Name("getattr" | "hasattr" | "type" | "vars"), args=[owner, *_]):
            return re.search(r"(subject|profile)(\(\))?$", ast.unparse(owner)) is not None
        case ast.MatchClass(cls=kind):
            return ast.unparse(kind).endswith("Subject")
    return False


def kind_questions(file, tree):
    """The lines that tell one kind of Subject from another."""
    foreign = {name for name, home in subject_classes().items() if home != file} - OPENERS.get(file, set())
    return [
        f"{file}:{node.lineno}"
        for node in ast.walk(tree)
        if (asks_a_subjects_kind(node) and file not in MAY_SHOW_THE_KIND) or identifier(node) in foreign
    ]


@cache
def cli_patterns():
    """For each CLI's folder, a pattern for its names, variables and files.

    A bare `claude` or `gemini` is not in it, since that names a model or an API.
    """
    patterns = {}
    for adapter in ADAPTERS.values():
        folder = "agents/" + type(adapter).__module__.split(".")[-2] + "/"
        names = [re.sub("[- ]", "[-_ ]?", name) for name in (adapter.name, adapter.title)]
        files = [name for name in adapter.instruction_files if name != "AGENTS.md"]
        own = [f".{adapter.program}/", *files, *(v for v in adapter.home_variables if "XDG" not in v)]
        patterns[folder] = re.compile("|".join([*names, *map(re.escape, own)]), re.IGNORECASE)
    return patterns


def cli_names(file, tree):
    """The names and strings, docstrings aside, that speak of a CLI outside its own folder."""
    if file in MAY_NAME_ANY_CLI:
        return []
    patterns = [pattern for folder, pattern in cli_patterns().items() if not file.startswith(folder)]
    nodes = list(ast.walk(tree))
    docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
    texts = set(filter(None, map(identifier, nodes)))
    constants = (node.value for node in nodes if isinstance(node, ast.Constant) and node not in docstrings)
    texts |= {str(value) for value in constants if isinstance(value, str | bytes)}
    texts -= NAMES_OF_OTHER_THINGS.get(file, set())
    return [f"{file}: {text}" for text in texts if any(pattern.search(text) for pattern in patterns)]


def test_nothing_asks_which_kind_of_subject_it_has():
    assert {"AgentSubject", "AttachedSubject", "EndpointSubject"} <= subject_classes().keys()
    assert [line for file, tree in source().items() for line in kind_questions(file, tree)] == []


def test_no_agent_cli_is_named_outside_its_folder():
    assert [text for file, tree in source().items() for text in cli_names(file, tree)] == []


@pytest.mark.parametrize(
    "code",
    [
        "from ..agents.subjects import AgentSubject",
        "kind = endpoint.EndpointSubject",
        "isinstance(it, HarnessSubject)",
        "match it:\n  case HarnessSubject(): pass",
        "subject.profile().kind",
        "known.kind in ('app', 'agent')",
        "getattr(subject, 'conversation', None)",
        "hasattr(self._subject, 'controls')",
        "type(run.setup.subject).__name__",
        "subject.__class__",
    ],
)
def test_a_planted_question_about_the_kind_is_found_even_in_an_opener(code):
    assert kind_questions("audit/gate/builds.py", ast.parse(code))


@pytest.mark.parametrize(
    "code",
    [
        "if agent == 'opencode': pass",
        "note = f'restart Claude Code {now}'",
        "def is_gemini_cli(): pass",
        "from ..gemini.cli import GeminiCli",
        "home / '.claude/settings.json'",
        "os.environ['CLAUDE_CONFIG_DIR']",
        "mark = b'GEMINI.md'",
    ],
)
def test_a_planted_name_is_found_even_in_another_clis_folder(code):
    assert cli_names("agents/codex/reader.py", ast.parse(code))
