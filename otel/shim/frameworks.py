"""The session and sub-agent that LangChain, LangGraph, the Agents SDK or Pydantic AI has for a call.

What the app says itself, with `session`, comes first. An agent that a tool runs is a sub-agent, and so is a
framework's own side call, such as for a summary.
"""

import sys
import uuid
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from ...conversation.data import Json, obj
from . import scope
from .patching import Method, Patches
from .safety import Shield
from .scope import Scope
from .tracker import new_id

# From the scope outside, and a method's own arguments, to the scope within it.
Within = Callable[..., Scope]
_SHORT_ID = 8
_LANGCHAIN_CONFIG = "langchain_core.runnables.config"
_reading = Shield("reading a framework's session")


def install(patches: Patches) -> None:
    def both(blocking: str, awaited: str, within: Within) -> dict[str, Callable[[Method], Method]]:
        return {blocking: partial(_scoped, within), awaited: partial(_scoped_async, within)}

    patches.on_import("langchain_core.tools.base", both("BaseTool.run", "BaseTool.arun", _in_langchain_tool))
    patches.on_import(
        "langchain_core.language_models.chat_models",
        both("BaseChatModel.generate", "BaseChatModel.agenerate", _in_langchain_model),
    )
    # Another package may well be called `agents`.
    runs = both("AgentRunner.run_streamed", "AgentRunner.run", _in_agents_run)
    patches.on_import("agents.run", runs, optional=True)


def placed(said: Scope) -> Scope:
    """With what the frameworks know of the call that is being made."""
    with _reading:
        if "pydantic_ai" in sys.modules:
            said = _in_pydantic_run(said)
        if said.session is None and not said.started_by and _LANGCHAIN_CONFIG in sys.modules:
            return said._replace(session=_langchain_thread())
    return said


def _scoped(within: Within, original: Method) -> Method:
    def method(*args: Any, **kwargs: Any) -> Any:
        with scope.entered(_inner(within, args, kwargs)):
            return original(*args, **kwargs)

    return method


def _scoped_async(within: Within, original: Method) -> Method:
    async def method(*args: Any, **kwargs: Any) -> Any:
        with scope.entered(_inner(within, args, kwargs)):
            return await original(*args, **kwargs)

    return method


def _inner(within: Within, args: tuple[Any, ...], kwargs: Json) -> Scope:
    outer = scope.current.get()
    with _reading:
        return within(outer, *args, **kwargs)
    return outer


def _sub_agent(outer: Scope, name: object, id: str, started_by: str) -> Scope:
    return outer._replace(thread=f"{name or 'agent'}:{id[-_SHORT_ID:]}", started_by=started_by)


def _langchain_thread() -> str | None:
    module = sys.modules.get(_LANGCHAIN_CONFIG)
    config = obj(module.var_child_runnable_config.get()) if module else {}
    return _thread_in(config.get("configurable")) or _thread_in(config.get("metadata"))


def _thread_in(values: object) -> str | None:
    id = obj(values).get("thread_id", obj(values).get("session_id"))
    return None if id in (None, "") else str(id)


def _in_langchain_tool(outer: Scope, /, tool: Any, *_: Any, **options: Any) -> Scope:
    """The session is fixed here, as the sub-agent may have a thread id of its own, or none."""
    outer = placed(outer)
    call_id = options.get("tool_call_id")
    if not (outer.session or call_id):
        return outer
    id = call_id or new_id()
    return _sub_agent(outer, tool.name, id, id)


def _in_langchain_model(outer: Scope, /, *_: Any, **options: Any) -> Scope:
    metadata = obj(options.get("metadata"))
    if outer.session is None and not outer.started_by:
        outer = outer._replace(session=_langchain_thread() or _thread_in(metadata))
    # LangChain's middleware marks its own calls.
    if outer.session and (source := metadata.get("lc_source")):
        return outer._replace(thread=str(source))
    return outer


def _in_agents_run(outer: Scope, /, _runner: Any, starting_agent: Any, *_: Any, **options: Any) -> Scope:
    run = new_id()
    if outer.run:
        return _sub_agent(outer, starting_agent.name, run, outer.run)._replace(run=run)
    if outer.session or outer.started_by:
        return outer._replace(run=run)
    return outer._replace(session=_agents_session(options), run=run)


def _agents_session(options: Json) -> str | None:
    id = None
    with suppress(ValueError):  # A session that OpenAI stores has no id until its first use.
        id = getattr(options.get("session"), "session_id", None)
    config = options.get("run_config")
    group = obj(config).get("group_id") or getattr(config, "group_id", None)
    traced = getattr(sys.modules["agents.tracing"].get_current_trace(), "group_id", None)
    id = id or options.get("conversation_id") or group or traced
    return str(id) if id else None


def _in_pydantic_run(said: Scope) -> Scope:
    contexts: Any = sys.modules.get("pydantic_ai._run_context")
    run = contexts and contexts.get_current_run_context()
    if not getattr(run, "conversation_id", None):
        return said
    tool_runs = getattr(contexts, "_TOOL_FUNCTION_RUN_CONTEXT", None)
    # The run whose tool is being called: another, or this very one if the tool calls a model itself.
    if caller := tool_runs and tool_runs.get():
        is_own = caller.run_id == run.run_id
        name = run.tool_name if is_own else getattr(run.agent, "name", None)
        id = (run.tool_call_id if is_own else None) or run.run_id
        return _sub_agent(said, name, id, caller.run_id)._replace(run="" if is_own else run.run_id)
    said = said._replace(run=run.run_id)
    if said.session or said.started_by:
        return said
    if _is_made_up(run.conversation_id):
        return said._replace(suggested=run.conversation_id)
    return said._replace(session=_langchain_thread() or run.conversation_id)


def _is_made_up(conversation_id: str) -> bool:
    """Pydantic AI draws a new one for each turn of an app that keeps the history in a form of its own."""
    with suppress(ValueError):
        return uuid.UUID(conversation_id).version == 7
    return False
