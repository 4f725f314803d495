"""A question's body for Gemini generateContent."""

from ...data import Json, count, obj, objs, without
from ..question import Asking
from .keys import omit, pick, put


def finished(body: Json, asking: Asking) -> Json:
    question = asking.question
    config = obj(pick(body, "generationConfig"))
    limit = asking.output_limit(count(pick(config, "maxOutputTokens")))
    config = omit(config, "candidateCount", "maxOutputTokens")
    if limit:
        config["maxOutputTokens"] = limit
    if question.text is not None:
        config = omit(config, "responseMimeType", "responseSchema", "responseJsonSchema", "stopSequences")
        body = omit(body, "toolConfig")
    if type(config.get("seed")) is int:
        config["seed"] += question.sample
    # Gemini has no switch for the tools that it runs itself, so they are left out. It refuses an empty list.
    declared = [pick(tool, "functionDeclarations") for tool in objs(body.get("tools"))]
    tools = [{"functionDeclarations": functions} for functions in declared if functions]
    return put(without(body, "tools"), "generationConfig", config) | ({"tools": tools} if tools else {})
