"""An agent CLI's session as a Subject: asked through forks of a copy, changed by its own controls."""

import json
import os
import re
import shlex
import sqlite3
import sys
import tempfile
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from ..core import leftovers
from ..core.errors import Unavailable
from ..core.records import Presence, SessionInfo
from ..core.redaction import redact
from ..core.settings import DEFAULT_LIMITS
from ..core.sources import Source
from ..core.subject import Block, Capability, Profile, Question, Reply, Subject, View
from ..core.text import as_reminder, digest, printable
from ..core.treatment import CUE_NOTE, Treatment
from . import catalog
from .forking import launch
from .forking.base import LEAD_IN, ForkRequest, Site
from .forking.child import StopConditions
from .forking.origin import Origin
from .forking.priming import Primer
from .registry import ADAPTERS
from .tmux import Server
from .transcript import Transcript

ASK_SECONDS = 900
COMPACT_SECONDS = 900
QUIET_SECONDS = 20  # Idle for this long with nothing in its transcript, a CLI has declined to compact.
START_SECONDS = 90
_BRIEF_MARK = "BRIEF"
_LONGEST_BRIEF = 120_000  # Linux takes 128 KiB in one argument.
# A chosen option of a dialog about new hooks or a new folder. Only the user may answer that.
_TRUST_DIALOG = re.compile(r"(?m)^\W*\d\. (?:Trust all|Trust folder|Trust and continue|Yes, I trust)")
_HIDDEN = "The system hides this session's environment, so forks get ours: check the endpoint and login."


def open_subject(
    info: SessionInfo, presence: Presence | None, longest_line: int = DEFAULT_LIMITS.line_bytes
) -> "AgentSubject":
    if info.agent not in ADAPTERS or not info.path:
        raise Unavailable(f"{info.agent or 'this'} session has no transcript that could be forked")
    site = Site(
        info,
        Path(info.path),
        Origin.of(presence.pid if presence else None),
        ADAPTERS[info.agent].program,
        presence=lambda: catalog.running([info]).get(info.session),
        longest_line=longest_line,
    )
    return AgentSubject(site)


class AgentSubject(Subject):
    def __init__(self, site: Site) -> None:
        self._site = site
        self._adapter = ADAPTERS[site.info.agent or ""]
        self._driver = self._adapter.driver()
        self._closed = threading.Event()
        self._shortfall: str | None = None
        self._scratch = leftovers.fork_folder()
        try:
            self._fork = self._driver.fork(site, self._scratch.path)
        except (OSError, sqlite3.Error) as error:
            self.close()
            raise Unavailable(f"could not copy {site.path}: {error}") from error
        self._snapshot = self._fork.snapshot
        self._primer = Primer(self._run_fork)
        self._controls = self._driver.controls(
            site, lambda: self._driver.snapshot(site.path, site.info.session, site.longest_line)
        )

    def profile(self) -> Profile:
        info = self._site.info
        snapshot = self._snapshot
        route = (self._site.origin.env.get(name, "") for name in self._adapter.endpoint_variables)
        return Profile(
            kind="agent",
            label=f"{self._adapter.title} session {info.session[: self._adapter.shown_id_length]}",
            session=info.session,
            model=snapshot.model,
            provider=snapshot.provider,
            effort=snapshot.effort,
            fingerprint=digest(
                self._adapter.program,
                info.version or "",
                info.cwd or "",
                snapshot.fixed_prompt,
                LEAD_IN,
                *route,
            ),
            context_tokens=snapshot.context_tokens,
            fixed_tokens=snapshot.fixed_tokens,
            cwd=info.cwd,
            subscription=snapshot.subscription,
            hour_cache=snapshot.hour_cache,
            tier=snapshot.tier,
            primes=self._fork.needs_priming(snapshot.model),
            caveat=_HIDDEN if self._site.origin.hidden else "",
            tool_domain="code",
            fresh_start="in a new tmux window, with no wider permissions",
        )

    def why_not(self, capability: Capability) -> str | None:
        title = self._adapter.title
        try:
            match capability:
                case "ask" | "edit":
                    self._site.origin.program(self._adapter.program)
                    if not self._snapshot.model:
                        return "the session has had no reply yet"
                    return self._fork.why_not()
                case "compact":
                    self._controls.check_compact()
                case "tell":
                    self._controls.ready_pane()
                case "steer" if not self._controls.steerable():
                    return "this CLI takes no instructions for it"
                case "fresh":
                    self._prepare_successor("")
                    self._check_nothing_typed()
                case "replace" | "export":
                    return f"{title} keeps its own context; it can only be asked to compact it"
                case "treat":
                    return f"{title} makes its own requests; only a note reaches it, through hooks"
                case "rules":
                    return f"{title} makes its own requests; rules reach it through hooks or a file"
                case _:
                    pass
        except Unavailable as error:
            return str(error)
        return None

    def why_not_try(self, treatment: Treatment) -> str | None:
        title = self._adapter.title
        if treatment.effort:
            return (
                f"a level that is set from outside {title} could become its default; raise it there yourself"
            )
        if treatment != Treatment(cue="note"):
            return f"{title} makes its own requests"
        return self.why_not("ask")

    def blocks(self) -> Sequence[Block]:
        return self._snapshot.blocks

    def typed(self) -> list[str]:
        return self._snapshot.typed

    def open_steps(self) -> list[str]:
        return self._snapshot.todo.open_steps()

    def approved_plan(self) -> str:
        return self._snapshot.plan

    def reopened(self) -> "AgentSubject":
        return AgentSubject(self._site)

    def ask(self, question: Question, cancel: threading.Event | None = None) -> Reply:
        self.require("ask")
        prompt, view = (question.text, question.view) if question.text else self._last_prompt(question.view)
        if question.rules:
            # Where the hooks put them: beside the prompt, so that the cached prefix holds.
            prompt = f"{as_reminder(question.rules)}\n\n{prompt}"
        if question.treatment.cue:
            prompt = f"{prompt}\n\n{as_reminder(CUE_NOTE)}"
        if prompt.lstrip().startswith(("/", "!")):
            prompt = f"Question: {prompt}"  # The CLI would run it as a command.
        stop = StopConditions(question.timeout or ASK_SECONDS, [self._closed, *filter(None, [cancel])])
        model = question.model or self._snapshot.model
        request = ForkRequest(prompt, self._snapshot.edit(view), model, stop)
        if self._fork.needs_priming(model):
            return self._primer.ask(request)
        return self._run_fork(request)

    def _run_fork(self, request: ForkRequest) -> Reply:
        try:
            with tempfile.TemporaryDirectory(dir=self._scratch.path, ignore_cleanup_errors=True) as folder:
                return self._fork.ask(request, Path(folder))
        except (OSError, sqlite3.Error) as error:
            raise Unavailable(f"could not prepare a fork: {error}") from error

    def _last_prompt(self, view: View) -> tuple[str, View]:
        """A CLI sends nothing without a prompt, so the view's last one is taken out and asked again."""
        kept = [b for b in self.blocks()[: view.until] if b.index not in view.drop]
        said = [block for block in kept if block.source not in (Source.REMINDER, Source.FIXED)]
        if view.append or not said or said[-1].source is not Source.USER:
            return "Continue.", view
        return view.rewrite.get(said[-1].index, said[-1].text), replace(view, until=said[-1].index)

    def compact(self, instructions: str) -> None:
        transcript = Transcript(self._site.info.agent or "", self._site.path)
        seen, before = catalog.stamp(transcript), self._controls.read().compactions
        self._controls.compact(instructions)
        started = active = time.monotonic()
        while (now := time.monotonic()) - active < QUIET_SECONDS and now - started < COMPACT_SECONDS:
            if self._closed.wait(0.25):
                break
            if self._controls.busy():
                active = now
            elif (stamp := catalog.stamp(transcript)) != seen:
                if self._controls.read().compactions > before:
                    return
                seen = stamp
        raise Unavailable(
            f"{self._adapter.title} was asked to compact, but its transcript shows no compaction"
        )

    def tell(self, message: str) -> None:
        self._controls.tell(message)

    def compact_by_hand(self, instructions: str) -> str:
        return self._controls.paste(instructions)

    def start_fresh(self, brief: Path) -> str | None:
        # The user may have edited it, and others on the machine can read a command line.
        text = redact(printable(brief.read_text(encoding="utf-8-sig"))).strip()
        if len(text.encode()) > _LONGEST_BRIEF:
            raise Unavailable(f"{brief} is over {_LONGEST_BRIEF:,} bytes, more than a command line holds")
        server, beside, command = self._prepare_successor(text)
        known, order = self._controls.neighbours(), self._scratch.path / "successor.json"
        order.write_text(
            json.dumps({"command": command, "cwd": self._site.info.cwd, "pid": self._site.origin.pid})
        )
        pane = server.open_window(
            beside, "handoff", [sys.executable, "-P", "-m", launch.__name__, str(order)]
        )
        deadline = time.monotonic() + START_SECONDS
        while time.monotonic() < deadline and not self._closed.wait(0.25):
            for session, path in self._controls.neighbours().items():
                if session not in known and any(
                    text[:200] in t
                    for t in self._driver.snapshot(path, session, self._site.longest_line).typed
                ):
                    return session
            if _TRUST_DIALOG.search(pane.visible_text()):
                self._shortfall = f"{self._adapter.title} asks in the tmux window 'handoff' what you trust"
                break
        return None

    def shortfall(self) -> str | None:
        return self._shortfall

    def fresh_by_hand(self, brief: Path) -> str | None:
        try:
            self._check_nothing_typed()
            command = shlex.join(self._successor(_BRIEF_MARK))
        except Unavailable:
            return None
        reading = f'"$(cat {shlex.quote(str(brief))})"'
        # The mark ends the last word, which needs no quotes.
        return f"cd {shlex.quote(str(self._site.folder))} && {command.removesuffix(_BRIEF_MARK)}{reading}"

    def _check_nothing_typed(self) -> None:
        """A new session gets only the brief, so what was typed after this copy was taken would be lost."""
        try:
            typed_by_now = self._controls.read().typed
        except (OSError, sqlite3.Error) as error:
            raise Unavailable(f"could not read {self._site.path}: {error}") from error
        if typed_by_now != self.typed():
            raise Unavailable("more was typed after this brief was written")

    def _successor(self, brief: str) -> list[str]:
        if reason := self._controls.busy():
            raise Unavailable(f"{reason}; two agents must not edit one tree")
        if self._site.folder is None:
            raise Unavailable(f"its folder {self._site.info.cwd} is gone")
        return [self._site.origin.program(self._adapter.program), *self._controls.successor(brief)]

    def _prepare_successor(self, brief: str) -> tuple[Server, str, list[str]]:
        command = self._successor(brief)
        if self._site.origin.hidden:
            with suppress(Unavailable):
                pane = self._controls.pane()
                return pane.server, pane.id, command
        for env in (self._site.origin.env, os.environ):
            if (server := Server.of(env)) and "TMUX_PANE" in env:
                return server, env["TMUX_PANE"], command
        raise Unavailable("neither the session nor driftscope runs in tmux, so no window can be opened")

    def close(self) -> None:
        self._closed.set()
        self._scratch.remove()
