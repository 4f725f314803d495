"""`diagnose` on histories with signed thinking, against a server that rejects what the real APIs do."""

import json
import urllib.request

import pytest

from tests.rig.model import Reply, ScriptedModel, Thinker, ToolCall
from tests.rig.noise import FAINT_NOISE

MARKERS = ("HURRY UP", "BE QUICK")
OUTPUTS = ["built", MARKERS[0], "built", "built", MARKERS[1], "built"]


def post(url, body):
    with urllib.request.urlopen(urllib.request.Request(url, json.dumps(body).encode())) as answer:
        return json.load(answer)


def anthropic(model):
    body = {"model": "m", "max_tokens": 9000, "thinking": {"type": "adaptive"}, "messages": []}
    said = [{"type": "text", "text": "Build it."}]
    for output in [*OUTPUTS, None]:
        body["messages"].append({"role": "user", "content": said})
        content = post(f"{model.url}/v1/messages", body)["content"]
        body["messages"].append({"role": "assistant", "content": content})
        said = [{"type": "tool_result", "tool_use_id": content[-1].get("id"), "content": output}]
    return body


def responses(model):
    body = {"model": "m", "include": ["reasoning.encrypted_content"], "input": []}
    said = {"role": "user", "content": "Build it."}
    for output in [*OUTPUTS, None]:
        body["input"].append(said)
        body["input"] += post(f"{model.url}/v1/responses", body)["output"]
        said = {"type": "function_call_output", "call_id": body["input"][-1].get("call_id"), "output": output}
    return body


def gemini(model):
    body, said = {"contents": []}, {"text": "Build it."}
    for output in [*OUTPUTS, None]:
        body["contents"].append({"role": "user", "parts": [said]})
        answer = post(f"{model.url}/v1beta/models/m:generateContent", body)
        body["contents"].append(answer["candidates"][0]["content"])
        said = {"functionResponse": {"name": "bash", "response": {"output": output}}}
    return body


def is_signed(request):
    return any(item.kind == "thinking" and item.id for item in request.items)


@pytest.mark.parametrize(
    ("record", "summary"), [(anthropic, "Build."), (responses, "Build."), (gemini, "Build."), (gemini, "")]
)
def test_two_culprits_are_named_and_no_request_is_rejected(cli, tmp_path, settings, record, summary):
    def work(request):
        calls = [ToolCall("bash", {"command": "make"})] if request.number <= len(OUTPUTS) else []
        return Reply("" if calls else "Done.", reasoning=summary, reasoning_tokens=50, tool_calls=calls)

    with ScriptedModel(work, strict=True) as model:
        (tmp_path / "chat.json").write_text(json.dumps(record(model)))
        model.behaviour = Thinker(marker=MARKERS, noise=FAINT_NOISE, shows_text=False)
        route = ("--endpoint", model.url, "--provider", record.__name__, "--model", "m")
        code, out, err = cli("diagnose", tmp_path / "chat.json", *route, "--yes", "--json")
    assert (code, model.rejected) == (1, []), err
    found = json.loads(out)
    assert [[marker for marker in MARKERS if marker in b["preview"]] for b in found["blocks"]] == [
        [marker] for marker in MARKERS
    ]
    whole = [request for request in model.requests if b"Done." in request.raw]
    edited = [request for request in whole if not all(marker in request.text for marker in MARKERS)]
    # The provider refuses signed thinking that follows an edit, and it rejected nothing.
    assert (any(map(is_signed, whole)), len(edited) > 8) == (True, True)
