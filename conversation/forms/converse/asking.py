"""A question's body."""

from ...data import Json, array, count, obj, objs, string, without
from ...model_names import is_claude
from ..question import Asking

CACHE_POINT = "cachePoint"
MODEL_FIELDS = "additionalModelRequestFields"
_THINKING_COUNT = "/usage/output_tokens_details"


def finished(body: Json, asking: Asking) -> Json:
    body = _without_hosted_tools(body)
    if asking.question.text is not None:
        body = _free_to_answer(body)
    config = obj(body.get("inferenceConfig"))
    own = count(config.get("maxTokens"))
    if not is_claude(string(body.get("model"))):
        limit = asking.output_limit(own)
        return body | {
            "inferenceConfig": without(config, "maxTokens") | ({"maxTokens": limit} if limit else {})
        }
    budget = count(obj(obj(body.get(MODEL_FIELDS)).get("thinking")).get("budget_tokens"))
    body["inferenceConfig"] = config | {"maxTokens": asking.claude_limit(own, budget)}
    body["additionalModelResponseFieldPaths"] = [_THINKING_COUNT]
    return _marked(body) if asking.question.text and asking.server.takes("cache mark") else body


def _without_hosted_tools(body: Json) -> Json:
    """This API has no switch for the tools that it runs itself. It refuses an empty list."""
    config = obj(body.get("toolConfig"))
    tools = [tool for tool in objs(config.get("tools")) if "systemTool" not in tool]
    has_own = any("toolSpec" in tool for tool in tools)
    return without(body, "toolConfig") | ({"toolConfig": config | {"tools": tools}} if has_own else {})


def _free_to_answer(body: Json) -> Json:
    shaping = {"toolConfig": "toolChoice", "outputConfig": "textFormat", "inferenceConfig": "stopSequences"}
    kept = {holder: without(obj(body.get(holder)), name) for holder, name in shaping.items()}
    return without(body, *shaping) | {holder: rest for holder, rest in kept.items() if rest}


def _marked(body: Json) -> Json:
    """With one cache point among the messages, just before the question, which is the last block."""
    messages = [
        message | {"content": [block for block in objs(message.get("content")) if CACHE_POINT not in block]}
        for message in objs(body["messages"])
    ]
    point = {CACHE_POINT: {"type": "default"}}
    system = array(body.get("system"))
    if len(messages[-1]["content"]) > 1:
        messages[-1]["content"].insert(-1, point)
    elif len(messages) > 1:
        messages[-2]["content"].append(point)
    elif system and CACHE_POINT not in obj(system[-1]):
        body = body | {"system": [*system, point]}
    return body | {"messages": messages}
