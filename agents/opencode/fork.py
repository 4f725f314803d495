"""Asks an OpenCode session in a copy of its database, through `opencode run`.

Its system prompt holds the date. On a later day the first fork misses the session's cache, and the newest
Claude models may disregard the session's earlier thinking. `--pure` keeps hooks off, with all plug-ins.
"""

import shutil
import threading
from pathlib import Path

from ...conversation.data import Json, count, obj, objs, string, to_json
from ...conversation.forms.base import Answer, Part
from ...conversation.model_names import caches_at_breakpoints
from ...conversation.replies import reply_of
from ...core.subject import Reply
from ..forking.base import COMPACTED, LEAD_IN, Fork, ForkRequest, Site
from ..forking.child import Child, StopConditions
from ..forking.failures import failure
from ..forking.snapshot import json_object
from .copies import copy_session, why_only_readable
from .permissions import withhold_permissions
from .snapshot import OpenCodeSnapshot

_SWITCHED_OFF = ("AUTOCOMPACT", "PRUNE", "SHARE", "AUTOUPDATE")
_SUMMARISERS = ("claude", "gpt-5", "gpt-6", "gemini", "o3", "o4")


class OpenCodeFork(Fork):
    def __init__(self, site: Site, scratch: Path) -> None:
        super().__init__(site, scratch)
        self._obstacle = why_only_readable(site.path, site.info.session)
        self._whole = site.path
        if not self._obstacle:
            self._whole = copy_session(site.path, site.info.session, scratch / "opencode.db")
        self.snapshot = self._session = OpenCodeSnapshot(self._whole, site.info.session, site.longest_line)
        self._agents_rules: list[Json] | None = None
        self._lock = threading.Lock()

    def why_not(self) -> str | None:
        return self._obstacle

    def needs_priming(self, model: str | None) -> bool:
        """For Claude it marks the end of the context itself, but not for OpenAI's models."""
        return caches_at_breakpoints(model)

    def ask(self, asking: ForkRequest, scratch: Path) -> Reply:
        origin, session = self.site.origin, self._session
        database = Path(shutil.copyfile(self._whole, scratch / "opencode.db"))
        # The next prompt deletes all that follows an undo, and would take the lead-in with it.
        rewritten = not asking.edit.empty or (asking.led_in and session.has_undone)
        if rewritten:
            session.apply(asking.edit, database)
        if asking.led_in and asking.prompt:
            session.add_prompt(LEAD_IN, database)
        env = self._environment(database)
        withhold_permissions(database, self._rules_of_agent(env, asking.stop))
        command = [origin.program(self.program), "run", "--pure", "--format=json", "--thinking"]
        command += [f"--session={session.session}", f"--agent={session.agent}"]
        command += [f"--model={session.provider}/{asking.model}"]
        command += [f"--variant={session.effort}"] if session.effort else []
        with Child(command, self.cwd, env, asking.stop) as child:
            child.prompt(asking.prompt or LEAD_IN)
            reply = _first_reply(child, asking.model or "")
        before = 0 if rewritten else session.summaries
        return (
            COMPACTED
            if OpenCodeSnapshot(database, session.session, self.site.longest_line).summaries > before
            else reply
        )

    def _environment(self, database: Path) -> dict[str, str]:
        origin = self.site.origin
        given = json_object(origin.env.get("OPENCODE_CONFIG_CONTENT", "{}"))
        added = {f"OPENCODE_DISABLE_{name}": "1" for name in _SWITCHED_OFF}
        added["OPENCODE_DB"] = str(database)
        added["OPENCODE_CONFIG_CONTENT"] = to_json(given | {"snapshot": False, "share": "disabled"})
        return origin.fork_env(added)

    def _rules_of_agent(self, env: dict[str, str], stop: StopConditions) -> list[Json]:
        """As OpenCode merges them from its defaults and all settings files. It is asked once."""
        command = [self.site.origin.program(self.program), "debug", "agent", self._session.agent, "--pure"]
        with self._lock:
            if self._agents_rules is None:
                with Child(command, self.cwd, env, stop) as child:
                    printed = b"".join(child.lines())
                    child.let_exit()
                self._agents_rules = objs(json_object(printed).get("permission"))
            return self._agents_rules


def _first_reply(child: Child, model: str) -> Reply:
    parts: list[Part] = []
    for event in child.messages():
        kind, part = event.get("type"), obj(event.get("part"))
        if kind in ("text", "reasoning"):
            parts.append(
                Part("assistant", "text" if kind == "text" else "thinking", string(part.get("text")))
            )
        elif kind == "tool_use":
            arguments = to_json(obj(part.get("state")).get("input"))
            parts.append(Part("assistant", "tool_call", arguments, tool_name=string(part.get("tool"))))
        elif kind == "step_finish":
            if part.get("reason") == "stop":
                child.let_exit()
            return _reply(parts, part, model)
        elif kind == "error":
            details = obj(obj(event.get("error")).get("data"))
            raise failure("opencode", f"{details.get('message')} {details.get('statusCode', '')}")
    raise child.ended_early()


def _reply(parts: list[Part], step: Json, model: str) -> Reply:
    """OpenCode's counts are all disjoint, and a reasoning count that it was not given is 0."""
    tokens = obj(step.get("tokens"))
    read, written = (count(obj(tokens.get("cache")).get(name)) or 0 for name in ("read", "write"))
    reasoning = count(tokens.get("reasoning")) or 0
    answer = Answer(
        messages=[],
        parts=parts,
        finish=string(step.get("reason")).replace("-", "_"),
        model=model,
        input=(count(tokens.get("input")) or 0) + read + written,
        cache_read=read,
        cache_write=written,
        output=(count(tokens.get("output")) or 0) + reasoning,
        reasoning=reasoning or None,
        summarised=any(name in model for name in _SUMMARISERS),
        shows_thinking="claude" in model,
    )
    return reply_of(answer)
