"""The commands, and importing one by name."""

import argparse
import importlib
from collections.abc import Callable
from typing import Protocol, cast

COMMANDS_BY_JOB = {
    "start here": {
        "demo": "the monitor on bundled sessions; needs no key or network",
        "sessions": "list sessions with their state, tokens and cost",
        "show": "one session: findings, what fills its context, and calls",
        "probe": "test whether a session's reasoning has drifted",
        "mitigate": "try each remedy, and keep those that measurably help",
    },
    "look, for free": {
        "du": "what filled your contexts this week, by name",
        "trends": "thinking against context size and over time, from many sessions",
        "obligations": "the duties that the agent met, missed or still owes",
        "standing": "the rules that you typed in a session; pin, drop or promote one",
        "audit": "write a session's audit report",
        "spent": "what driftscope's own model calls have cost",
    },
    "measure": {
        "check-route": "see in four calls whether probes work on your model and route",
        "diagnose": "find what causes the drift",
        "influence": "test whether a conclusion survives other inputs",
        "baseline": "measure a model's reasoning in a clean context",
        "probes": "list and inspect probe sets",
        "verdict": "judge your own measurements for drift",
    },
    "fix and prevent": {
        "compact": "compact a session's context",
        "handoff": "continue in a fresh session from a brief",
        "restore": "give a session back the rules that a compaction lost",
        "rules": "add or remove prompt rules that ask for full reasoning",
        "routing": "find a model that drifts later, and write a routing rule",
        "hooks": "install, remove or run agent hooks",
        "post-write": "log a change, update the changelog and run the checks",
    },
    "your own agents, and teams": {
        "run": "run a Python program with the shim, or any behind the proxy",
        "proxy": "relay and record the model calls of an agent in any language",
        "serve": "collect without a screen",
        "export": "send past sessions to an OTLP backend",
        "alerts": "list, test and silence alert routes",
        "incidents": "list, acknowledge, annotate and resolve incidents",
        "gate": "compare a candidate build with a reference",
    },
    "upkeep": {
        "doctor": "check the set-up",
        "prune": "remove old sessions from the store",
        "completion": "print a shell completion script",
    },
}
COMMANDS = {name: summary for commands in COMMANDS_BY_JOB.values() for name, summary in commands.items()}


class Command(Protocol):
    configure: Callable[[argparse.ArgumentParser], None]
    run: Callable[[argparse.Namespace], int]


def load(name: str) -> Command:
    return cast(Command, importlib.import_module(f".commands.{name.replace('-', '_')}", __package__))
