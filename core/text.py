"""Making outside text safe to show, and sizing it."""

import hashlib
import re

_ESCAPE_SEQUENCE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]{0,2048}(?:\x07|\x1b\\))")
# C0 and C1 controls, bidirectional overrides, and surrogates, which cannot be encoded.
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_SENTENCE_END = r"(?<!e\.g\.)(?<!i\.e\.)(?<=[.?!])\s+|(?<=[。？！])|\n+"
CHARS_PER_TOKEN = 4


def printable(text: str) -> str:
    """The text without anything that a terminal would obey. Tabs and newlines stay."""
    return _CONTROL.sub("", _ESCAPE_SEQUENCE.sub("", text))


def one_line(text: str, limit: int = 200) -> str:
    """A printable preview of at most `limit` characters."""
    line = " ".join(printable(text[: limit * 8]).split())
    return line if len(line) <= limit else line[: limit - 1] + "…"


def sentences(text: str) -> list[str]:
    return [sentence for piece in re.split(_SENTENCE_END, text) if (sentence := piece.strip())]


def estimate_tokens(text: str) -> int:
    """Four ASCII characters a token; a wide script takes about one token a character."""
    if text.isascii():
        return -(-len(text) // CHARS_PER_TOKEN)
    wide = (len(text.encode("utf-8", "replace")) - len(text)) // 2
    return wide + -(-max(len(text) - wide, 0) // CHARS_PER_TOKEN)


def digest(*parts: str, length: int = 16) -> str:
    """A short stable id for these strings."""
    return hashlib.sha256("\x1f".join(parts).encode("utf-8", "replace")).hexdigest()[:length]


def short_count(count: float | None) -> str:
    """1234 as 1.2k. Unknown is a question mark, never zero."""
    if count is None:
        return "?"
    for size, suffix in ((1e9, "G"), (1e6, "M"), (1e3, "k")):
        if abs(count) >= size * 0.9995:
            scaled = count / size
            return f"{scaled:.1f}{suffix}" if abs(scaled) < 9.95 else f"{scaled:.0f}{suffix}"
    return f"{count:.0f}"


def short_duration(seconds: float) -> str:
    for size, suffix in ((86400, "d"), (3600, "h"), (60, "m")):
        if seconds >= size:
            return f"{int(seconds // size)}{suffix}"
    return f"{max(int(seconds), 0)}s"


def one_in(chance: float) -> str:
    """A p-value as odds, such as "1 in 5,000"."""
    if chance < 1e-6:
        return "under 1 in a million"
    return f"1 in {float(f'{1 / chance:.1g}'):,.0f}"


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def as_reminder(text: str) -> str:
    """Marked as the agent CLIs mark what the user did not type."""
    return f"<system-reminder>\n{text}\n</system-reminder>"
