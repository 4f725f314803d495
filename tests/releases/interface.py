"""Describes what a program or a script can rely on, in whichever release `import driftscope` gives.

A description is a flat mapping. A later release keeps a promise if it has the same entry.
"""

import argparse
import ast
import dataclasses
import enum
import inspect
import pkgutil
import typing
from pathlib import Path

import msgspec

from driftscope.cli.registry import COMMANDS, load
from driftscope.monitor.config.tables import TABLES
from driftscope.monitor.summaries.rows import State
from driftscope.otel import attributes

DOCUMENTED = {
    "driftscope.otel": "Request add_listener add_middleware flush hard instrument label record report "
    "session subject uninstrument",
    "driftscope.otel.instrumentor": "DriftscopeInstrumentor",
    "driftscope.audit.influence": "Directive InfluenceManifest InfluencePolicy InfluenceVerdict "
    "ReasoningInfluenceGuard ReasoningTrace Receipts Study verify",
    "driftscope.mitigation.middleware": "checkpoints prompt_rules routes",
    "driftscope.monitor.in_app": "ScheduledProbes",
    "driftscope.probes.schedule": "Schedule",
    "driftscope.cli.main": "main",
    # What the documented functions take and give.
    "driftscope.core.subject": "Reply Subject View",
    "driftscope.core.records": "Call Compaction Finding Measurement Mitigation ProbeResult Prompt "
    "SessionInfo ToolUse",
}
FINDING_KINDS = (
    "accuracy claim compaction_due diagnosis discipline drift falling format influence looping "
    "model_change pile_up reading_less rollback rules self_checks template_collapse"
)
_PLAIN = (str, int, float, bool, tuple, type(None))


def describe():
    entries = {}
    for part in (_python_names(), _commands(), _settings(), _vocabulary()):
        entries.update(part)
    return entries


def _python_names():
    for module, names in DOCUMENTED.items():
        for name in names.split():
            yield from _python_name(f"{module}:{name}")


def _python_name(name):
    value = pkgutil.resolve_name(name)
    yield f"python {name}", True
    if typing.get_origin(value) is typing.Literal:
        for choice in typing.get_args(value):
            yield f"python {name} may be {choice}", True
        return
    if isinstance(value, enum.EnumType):
        for member in value:
            yield f"python {name}.{member.name}", member.value
        return
    yield from _parameters(name, value)
    if not inspect.isclass(value):
        return
    for member in _members(value):
        yield f"python {name}.{member}", True
        if inspect.isroutine(getattr(value, member, None)):
            yield from _parameters(f"{name}.{member}", getattr(value, member))


def _members(kind):
    names = set()
    for base in kind.__mro__:
        if base.__module__.startswith("driftscope"):
            names.update(vars(base), inspect.get_annotations(base), _set_by_init(base))
    return sorted(name for name in names if not name.startswith("_"))


def _set_by_init(kind):
    if dataclasses.is_dataclass(kind) or "__init__" not in vars(kind):
        return []
    nodes = ast.walk(ast.parse(inspect.getsource(kind)))
    stored = [node for node in nodes if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store)]
    return [node.attr for node in stored if ast.unparse(node.value) == "self"]


def _parameters(name, function):
    """The set of required ones is an entry too, so that a new parameter must have a default."""
    required = []
    for position, parameter in enumerate(inspect.signature(function).parameters.values()):
        entry = f"python {name}({parameter.name})"
        yield entry, True
        if parameter.kind is parameter.POSITIONAL_OR_KEYWORD:
            yield f"{entry} position", position
        if isinstance(parameter.default, _PLAIN):
            yield f"{entry} default", repr(parameter.default)
        variadic = parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
        if parameter.default is parameter.empty and not variadic:
            required.append(parameter.name)
    yield f"python {name} requires", sorted(required)


def _commands():
    for name in ("monitor", *COMMANDS):
        parser = argparse.ArgumentParser(add_help=False)
        load(name).configure(parser)
        yield from _arguments(f"command {name}", parser)


def _is_needed(action):
    """Pythons differ in whether they call `*` and the remainder required, but parse them alike."""
    return action.nargs == argparse.REMAINDER or (action.required and action.nargs != "*")


def _arguments(command, parser):
    positional = [action for action in parser._actions if not action.option_strings]
    needed = [action for action in parser._actions if _is_needed(action)]
    yield f"{command} requires", sorted(action.dest for action in needed)
    for action in parser._actions:
        for name in action.option_strings or [f"argument {positional.index(action) + 1}"]:
            yield f"{command} {name} takes", str(action.nargs if action.nargs is not None else 1)
            for choice in action.choices or ():
                yield f"{command} {name} may be {choice}", True
        if isinstance(action, argparse._SubParsersAction):
            for name, inner in action.choices.items():
                yield from _arguments(f"{command} {name}", inner)


def _settings():
    for table, name in TABLES.items():
        yield from _keys(f"setting {table}", pkgutil.resolve_name(f"driftscope.{name}"))
    yield from _keys("rules file", pkgutil.resolve_name("driftscope.discipline.rules:RulesFile"))


def _keys(prefix, shape):
    if typing.get_origin(shape) is typing.Literal:
        for choice in typing.get_args(shape):
            yield f"{prefix} may be {choice}", True
    elif inspect.isclass(shape) and issubclass(shape, msgspec.Struct):
        for field in msgspec.structs.fields(shape):
            yield f"{prefix}.{field.encode_name}", True
            yield from _keys(f"{prefix}.{field.encode_name}", field.type)
    else:
        for inner in typing.get_args(shape):
            yield from _keys(prefix, inner)


def _vocabulary():
    for state in typing.get_args(State):
        yield f"state {state}", True
    for name, value in vars(attributes).items():
        for text in value if isinstance(value, tuple) else [value]:
            if name.isupper() and isinstance(text, str):
                yield f"attribute {text}", True
    # Kinds and variables are declared in no one place, so the source is searched for them.
    texts = _texts_in_source()
    for kind in FINDING_KINDS.split():
        yield f"finding kind {kind}", kind in texts
    for text in texts:
        if text.startswith("DRIFTSCOPE_") and text.isidentifier():
            yield f"variable {text}", True


def _texts_in_source():
    root = Path(attributes.__file__).parents[1]
    texts = set()
    for package in root.glob("*/__init__.py"):
        if package.parent.name in ("bench", "tests"):
            continue
        for path in package.parent.rglob("*.py"):
            nodes = ast.walk(ast.parse(path.read_text()))
            texts.update(node.value for node in nodes if isinstance(node, ast.Constant))
    return {text for text in texts if isinstance(text, str)}
