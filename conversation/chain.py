"""A hash chain over the inputs of one call. The shim and the influence manifest reach the same head."""

import hashlib
from collections.abc import Iterable
from functools import reduce

from ..core.subject import Block

START = "0" * 64


def sha256(text: str) -> str:
    return hashlib.sha256(text.encode("utf-8", "surrogatepass")).hexdigest()


def link(previous: str, role: str, kind: str, content_hash: str) -> str:
    return sha256(f"{previous}\n{role}\n{kind}\n{content_hash}")


def head(blocks: Iterable[Block]) -> str:
    return reduce(lambda last, block: link(last, block.role, block.kind, sha256(block.text)), blocks, START)
