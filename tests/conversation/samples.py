"""One agent's history in each provider's form, made by talking to the scripted model."""

import json

import httpx

from driftscope.conversation.forms.base import Part, Tool
from driftscope.conversation.forms.catalog import FORMS
from driftscope.conversation.model import Conversation
from tests.rig.incoming import Request
from tests.rig.model import Reply, ScriptedModel, ToolCall, in_turn

SAVED_FORMS = ("chat", "responses", "anthropic", "gemini")  # those that a file may be in
PATHS = {
    "chat": "/v1/chat/completions",
    "responses": "/v1/responses",
    "anthropic": "/v1/messages",
    "gemini": "/v1beta/models/m:generateContent",
    "converse": "/model/m/converse",
    "interactions": "/v1beta/interactions",
}
TOOLS = [Tool(name, "", {"type": "object"}) for name in ("bash", "read_file", "write_file")]
PROMPTS = (
    "Fix the parser.\n<system-reminder>Keep the log.</system-reminder>",
    "<document>Tabs are four wide.</document>\nNow the changelog.",
)
REPLIES = (
    Reply(
        "Looking.",
        reasoning="Maybe the lexer. Let me check.",
        tool_calls=[ToolCall("read_file", {"path": "src/p.py"}), ToolCall("bash", {"command": "pytest"})],
    ),
    Reply("", reasoning="Patch it.", tool_calls=[ToolCall("write_file", {"path": "src/p.py"})]),
    Reply("Fixed.", reasoning="That is all."),
    Reply("Written.", reasoning="One line will do."),
)


def history(name):
    form = FORMS[name]
    params, messages = form.instruct({"model": "m"} | form.settings(TOOLS, "high"), [], "Be careful.")
    with ScriptedModel(in_turn(*REPLIES), strict=True) as model, httpx.Client(verify=False) as http:
        url = model.url + PATHS[name]
        for prompt in PROMPTS:
            following = [Part("user", "text", prompt)]
            while following:
                messages = messages + form.build(following)
                answer = form.answer(http.post(url, json=params | {form.key: messages}).json())
                messages = messages + answer.messages
                following = [
                    Part(
                        "tool",
                        "tool_result",
                        f"{p.tool_name} said ok",
                        tool_name=p.tool_name,
                        call_id=p.call_id,
                    )
                    for p in answer.parts
                    if p.kind == "tool_call"
                ]
    assert not model.rejected
    return Conversation(form, messages, params)


def as_received(form, body):
    """The request as the scripted model reads it, which is without the product's readers."""
    return Request(form.name, "/m", {}, b"", json.loads(json.dumps(body)))
