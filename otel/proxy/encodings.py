"""Reading a copy of a compressed body. The bytes that are relayed stay as they came."""

import zlib
from collections.abc import Callable
from functools import partial
from typing import Any

import brotli
import pyzstd

Decode = Callable[[bytes], bytes]


class TooLarge(Exception):
    pass


def decoder(encoding: str, most_bytes: int) -> Decode:
    """It takes the body piece by piece. Raises TooLarge before one piece grows past `most_bytes`."""
    name = encoding.strip().lower()
    if name in ("", "identity"):
        return bytes
    if name in ("gzip", "deflate"):
        step = partial(zlib.decompressobj(zlib.MAX_WBITS | 32).decompress, max_length=most_bytes + 1)
    elif name == "zstd":
        step = partial(pyzstd.EndlessZstdDecompressor().decompress, max_length=most_bytes + 1)
    elif name == "br":
        library: Any = brotli
        step = partial(library.Decompressor().process, output_buffer_limit=most_bytes + 1)
    else:
        raise ValueError(f"the encoding {name!r} is unknown")

    def decode(piece: bytes) -> bytes:
        decoded = step(piece)
        if len(decoded) > most_bytes:
            raise TooLarge
        return decoded

    return decode
