"""The commands, and importing one by name."""

import argparse
import importlib
from collections.abc import Callable
from typing import Protocol, cast

COMMANDS = {
    "demo": "the monitor on bundled sessions; needs no key or network",
    "sessions": "list sessions with their token counts",
    "show": "one session: findings, what fills its context, and calls",
    "du": "what filled your contexts this week, by name",
    "trends": "thinking against context size and over time, from many sessions",
    "serve": "collect without a screen",
    "export": "send past sessions to an OTLP backend",
    "run": "run a Python program with the shim on, or any program behind the proxy",
    "proxy": "relay and record the model calls of an agent in any language",
    "probes": "list and inspect probe sets",
    "baseline": "measure a model's reasoning in a clean context",
    "probe": "test whether a session's reasoning has drifted",
    "check-route": "see in four calls whether probes work on your model and route",
    "spent": "what driftscope's own model calls have cost",
    "verdict": "the same statistics on your own measurements",
    "diagnose": "find what causes the drift",
    "compact": "tier 2: compact a session's context",
    "handoff": "tier 3: continue in a fresh session from a brief",
    "mitigate": "try each tier in order and measure its gain",
    "rules": "tier 1: add or remove the prompt rules",
    "routing": "tier 4: compare models' horizons and write a routing rule",
    "obligations": "the ledger of what the agent owes",
    "standing": "the rules that you typed in a session; pin, drop or promote one",
    "restore": "give a session back the rules that a compaction lost",
    "hooks": "install, remove or run agent hooks",
    "post-write": "log a change, update the changelog and run the checks",
    "influence": "test whether a conclusion survives other inputs",
    "gate": "compare a candidate build with a reference",
    "incidents": "list, acknowledge, annotate and resolve incidents",
    "alerts": "list, test and silence alert routes",
    "audit": "write a session's audit report",
    "doctor": "check the set-up",
    "prune": "remove old sessions from the store",
    "completion": "print a shell completion script",
}


class Command(Protocol):
    configure: Callable[[argparse.ArgumentParser], None]
    run: Callable[[argparse.Namespace], int]


def load(name: str) -> Command:
    return cast(Command, importlib.import_module(f".commands.{name.replace('-', '_')}", __package__))
