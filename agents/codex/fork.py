"""Asks a copy of a Codex session, as an ephemeral thread of a private `codex app-server`.

It keeps the session's cache key. Its request begins as the session's only for models that carry their tools
in the history, as the default model does. It sees AGENTS.md as the session last read it, and a notice that
it has no environment or sub-agents.
"""

from collections.abc import Callable, Iterator
from pathlib import Path

from ...conversation.data import Json, array, count, obj, string, to_json
from ...conversation.model_names import caches_at_breakpoints
from ...core.errors import Unavailable
from ...core.subject import Reply
from ..forking.base import COMPACTED, Fork, ForkRequest, Site
from ..forking.child import Child
from ..forking.failures import failure
from ..forking.snapshot import write_rows
from .snapshot import CodexSnapshot

_OFF = (
    *(
        f"features.{name}=false"
        for name in ("hooks", "apps", "plugins", "goals", "memories", "image_generation")
    ),
    *(f'otel.{name}="none"' for name in ("exporter", "trace_exporter", "metrics_exporter")),
    'web_search="disabled"',
    "agents.enabled=false",
    "notify=[]",
)
_PASSIVE_ITEMS = ("userMessage", "reasoning", "agentMessage")


class Rpc:
    """The app server's JSON-RPC, over any transport."""

    def __init__(
        self, send: Callable[[Json], None], messages: Iterator[Json], ended: Callable[[], Exception]
    ) -> None:
        self._send, self.messages, self._ended = send, messages, ended
        client = {"name": "driftscope", "version": "1"}
        self.call("initialize", clientInfo=client, capabilities={"experimentalApi": True})
        send({"method": "initialized"})

    def request(self, method: str, **params: object) -> None:
        self._send({"id": method, "method": method, "params": params})

    def call(self, method: str, **params: object) -> Json:
        self.request(method, **params)
        for message in self.messages:
            if message.get("id") == method and "method" not in message:
                if "error" in message:
                    raise Unavailable(f"codex: {method}: {obj(message['error']).get('message')}")
                return obj(message.get("result"))
        raise self._ended()


class CodexFork(Fork):
    def __init__(self, site: Site, scratch: Path) -> None:
        super().__init__(site, scratch)
        self.snapshot = self._rollout = CodexSnapshot(site.path, site.info.session, site.longest_line)

    def needs_priming(self, model: str | None) -> bool:
        """Codex passes on no breakpoint. A deployment's name says nothing, but its billed writes do."""
        return caches_at_breakpoints(model) or (self._rollout.wrote_cache and model == self.snapshot.model)

    def ask(self, asking: ForkRequest, scratch: Path) -> Reply:
        origin = self.site.origin
        copy = write_rows(scratch / "rollout.jsonl", self._rollout.edited(asking.edit, asking.led_in))
        command = [origin.program(self.program), "app-server", *origin.options({"-c": 1, "--config": 1})]
        command += [word for setting in _OFF for word in ("-c", setting)]
        with Child(command, self.cwd, origin.fork_env({}), asking.stop) as child:
            rpc = Rpc(child.send, child.messages(), child.ended_early)
            servers = obj(obj(rpc.call("config/read", cwd=str(self.cwd)).get("config")).get("mcp_servers"))
            forked = rpc.call(
                "thread/fork",
                threadId=self.site.info.session,
                path=str(copy),
                cwd=str(self.cwd),
                model=asking.model,
                modelProvider=self._rollout.meta.get("model_provider"),
                ephemeral=True,
                excludeTurns=True,
                sandbox="read-only",
                approvalPolicy="never",
                config={"mcp_servers": {name: {"enabled": False} for name in servers}},
            )
            rpc.request(
                "turn/start",
                threadId=obj(forked.get("thread")).get("id"),
                input=[{"type": "text", "text": asking.prompt}] if asking.prompt else [],
                effort=self.snapshot.effort,
                serviceTierForTurn=self._rollout.service_tier,
                environments=[],  # With none, there is nowhere for a command or a patch to run.
            )
            if reply := _first_reply(child, asking.model):
                return reply
            raise child.ended_early()


def _first_reply(child: Child, model: str | None) -> Reply | None:
    """Calls of its script tool are not announced; they show as a turn that goes on after one response."""
    items: list[Json] = []
    usage: Json | None = None
    for message in child.messages():
        method, params = message.get("method"), obj(message.get("params"))
        item, error = obj(params.get("item")), obj(message.get("error") or params.get("error"))
        if item.get("type") == "contextCompaction":
            return COMPACTED
        if error and method in (None, "error"):
            if not params.get("willRetry"):
                child.let_exit()
            return _failed(error)
        if method == "item/started" and (usage is not None or item.get("type") not in _PASSIVE_ITEMS):
            return _reply(items, usage or {}, model, finished=False)
        if method == "item/completed":
            items.append(item)
        elif method == "thread/tokenUsage/updated" and items:
            if usage is not None:
                return _reply(items, usage, model, finished=False)
            usage = obj(obj(params.get("tokenUsage")).get("last"))
        elif method == "turn/completed":
            child.let_exit()
            error = obj(obj(params.get("turn")).get("error"))
            return _failed(error) if error else _reply(items, usage or {}, model, finished=True)
    return None


def _failed(error: Json) -> Reply:
    said = " ".join(string(error.get(name)) for name in ("message", "additionalDetails")).strip()
    if "max_output_tokens" in said:
        return Reply(status="truncated", detail="the reply ended with max_output_tokens")
    if "content_filter" in said or string(error.get("codexErrorInfo")).endswith(
        ("Policy", "PolicyViolation")
    ):
        return Reply(status="refused", detail=said)
    raise failure("codex", f"{said} {to_json(error.get('codexErrorInfo') or '')}")


def _reply(items: list[Json], usage: Json, model: str | None, finished: bool) -> Reply:
    thinking = [item for item in items if item.get("type") == "reasoning"]
    whole, summary = (
        [string(t) for i in thinking for t in array(i.get(key))] for key in ("content", "summary")
    )
    text = "\n".join(string(item.get("text")) for item in items if item.get("type") == "agentMessage")
    tokens = count(usage.get("reasoningOutputTokens"))
    if thinking and not tokens:  # Codex writes 0 where the server gave no count.
        tokens = None
    status = "tool_call" if not finished else "complete" if text.strip() else "failed"
    return Reply(
        status=status,
        text=text,
        reasoning="\n\n".join(whole or summary),
        visibility="full" if whole else "summary" if summary else "hidden",
        reasoning_tokens=tokens,
        basis="unknown" if tokens is None else "reported",
        input_tokens=count(usage.get("inputTokens")),
        cache_read_tokens=count(usage.get("cachedInputTokens")),
        cache_write_tokens=count(usage.get("cacheWriteInputTokens")),
        output_tokens=count(usage.get("outputTokens")),
        model=model,
        detail={"tool_call": "the reply asked for a tool", "failed": "the reply holds no answer"}.get(
            status, ""
        ),
    )
