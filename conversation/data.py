"""Tolerant access to JSON from outside, and SDK objects as plain JSON."""

import json
from collections.abc import Callable, Mapping
from typing import Any, cast

import msgspec

Json = dict[str, Any]
MOST_TOKENS = 10**9
_SCALARS: frozenset[object] = frozenset((str, int, float, bool, type(None)))
_encode = msgspec.json.Encoder(enc_hook=str).encode


def obj(value: object) -> Json:
    # No `cast`: the call would double the cost of the commonest function.
    return value if isinstance(value, dict) else {}  # pyright: ignore[reportUnknownVariableType]


def array(value: object) -> list[Any]:
    return value if isinstance(value, list) else []  # pyright: ignore[reportUnknownVariableType]


def objs(value: object) -> list[Json]:
    """One object for each item, so that positions hold; an item of another type reads as empty."""
    return [obj(item) for item in array(value)] if value else []


def string(value: object) -> str:
    return value if isinstance(value, str) else ""


def count(value: object) -> int | None:
    """A token count, which some gateways send as text. An absurd one is unknown."""
    if value is None or (type(value) is int and 0 <= value <= MOST_TOKENS):
        return value
    if isinstance(value, str) and len(value) < 12 and value.isascii() and value.isdigit():
        value = int(value)
    if isinstance(value, int | float) and not isinstance(value, bool) and 0 <= value <= MOST_TOKENS:
        return int(value)
    return None


def to_json(value: object) -> str:
    try:
        return _encode(value).decode()
    except (UnicodeEncodeError, TypeError, OverflowError):
        return json.dumps(value, default=str)


def as_text(value: object) -> str:
    return value if isinstance(value, str) else "" if value is None else to_json(value)


def as_object(text: str) -> Json:
    """A tool call's arguments. Text that is no JSON object is wrapped, since some APIs take nothing else."""
    try:
        value = json.loads(text or "{}")
    except (ValueError, RecursionError):
        return {"input": text}
    return cast(Json, value) if isinstance(value, dict) else {"input": text}


def without(source: Json, *names: str) -> Json:
    return {name: value for name, value in source.items() if name not in names}


def plain(value: Any) -> Any:
    """A copy in which an SDK's objects are the JSON that it would send for them. Strings are shared."""
    kind: object = value.__class__
    if kind is dict:
        return {k: v if v.__class__ in _SCALARS else plain(v) for k, v in value.items()}
    if kind is list or kind is tuple:
        return [plain(item) for item in value]
    if kind in _SCALARS or isinstance(value, type):
        return cast(Any, value)
    if hasattr(kind, "model_dump"):
        hidden = getattr(value, "__api_exclude__", None)
        return value.model_dump(
            mode="json", exclude_unset=True, by_alias=True, exclude=hidden, warnings=False
        )
    return plain(dict(cast(Mapping[str, Any], value))) if isinstance(value, Mapping) else value


def with_texts(value: object, change: Callable[[str], str]) -> object:
    """The same data, with each text in it changed. Keys stay."""
    if isinstance(value, dict):
        return {name: with_texts(item, change) for name, item in cast(Json, value).items()}
    if isinstance(value, list):
        return [with_texts(item, change) for item in cast(list[Any], value)]
    return change(value) if isinstance(value, str) else value
