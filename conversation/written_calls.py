"""A tool call that a small model wrote as text, without the tags that its server looks for."""

import re

from .data import as_object, to_json

_WRITTEN = re.compile(r'"name":\s{0,9}"([\w.-]{1,64})",\s{0,9}"arguments":\s{0,9}(\{[^{}]{0,2000}\})')


def written_call(text: str) -> tuple[str, str] | None:
    """The name and the JSON arguments of the first one. Many apps for open models run it."""
    found = _WRITTEN.search(text)
    return (found[1], found[2]) if found else None


def call_in_short(name: str | None, arguments: str) -> int:
    """Equal for two writings of one call."""
    return hash((name, to_json(sorted(as_object(arguments).items()))))
