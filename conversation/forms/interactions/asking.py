"""A question's body."""

from ...data import Json, count, obj, objs, without
from ..question import Asking


def finished(body: Json, asking: Asking) -> Json:
    own = obj(body.get("generation_config"))
    config = without(own, "max_output_tokens")
    if limit := asking.output_limit(count(own.get("max_output_tokens"))):
        config["max_output_tokens"] = limit
    if asking.question.text is not None:
        config = without(config, "stop_sequences", "tool_choice")
    if type(config.get("seed")) is int:
        config["seed"] += asking.question.sample
    # The provider itself would run any other tool, and act in the environment.
    functions = [tool for tool in objs(body.get("tools")) if tool.get("type") == "function"]
    body = without(body, "tools", "environment") | {"generation_config": config, "store": False}
    return body | {"tools": functions} if functions else body
