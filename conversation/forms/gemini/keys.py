"""Keys in the REST spelling, or in the Python SDK's."""

import re
from functools import cache
from typing import Any

from ...data import Json, without


@cache
def snake(name: str) -> str:
    return re.sub("[A-Z]", lambda match: f"_{match[0].lower()}", name)


def pick(source: Json, name: str) -> Any:
    value = source.get(name)
    return source.get(snake(name)) if value is None else value


def omit(source: Json, *names: str) -> Json:
    return without(source, *names, *map(snake, names))


def put(source: Json, name: str, value: object) -> Json:
    return omit(source, name) | {name: value}
