"""What is left of a block without a model: lines chosen from it, never new words."""

import re
from collections.abc import Collection, Iterable, Iterator

from ..conversation.data import as_object, to_json, with_texts
from ..core.subject import Block
from ..core.text import digest, one_line, sentences, short_count
from . import structured

_STUB = "[compacted "
CHECKPOINT = "<checkpoint>"
_LINE = 200
_MOST_FACTS = 800  # characters
_MOST_FIELDS = 1600
_MOST_CHECKPOINT = 2000
_LONGEST_ARGUMENT = 400
_TELLING = re.compile(
    r"\b(?:error|exception|fail(?:ed|ure|s)?|fatal|panic|denied|not found|exit(?:ed)? (?:code|status|with))\b"
    r"|^E {3}|\w(?:Error|Exception)\b|\b\d+ (?:passed|tests?|errors?|warnings?)\b",
    re.IGNORECASE,
)
# A field on a line of its own, as in YAML, XML, a form or a printed object.
_FIELD = re.compile(
    r"""(?:- |\w*[(\[{]+)?["']?[^\W\d][\w .-]{0,30}["']?(?:: |":| ?= ?)\S.{0,80}|<(\w+)>[^<>]{1,80}</\1>"""
)
_CONCLUSION = re.compile(
    r"\b(?:so|therefore|thus|hence|conclu\w+|decid\w+|means|turns out|the (?:answer|cause|fix|plan) is|"
    r"next|ruled? out|does(?:n't| not) work)\b|因此|所以",
    re.IGNORECASE,
)
_DEFINITION = re.compile(
    r"\b(?:def|class|func|fn|function|type|interface|struct|enum|const|trait) (?:\([^()\n]{0,80}\) )?"
    r"([A-Za-z_]\w{3,60})(?= ?[(<:={\[]| struct\b| interface\b| extends\b)"
)
_TAGGED = re.compile(r"(\s*<([\w-]+)[^<>]{0,500}>\n?)(.*?)(\n?</\2>\s*)", re.DOTALL)
_WORD = re.compile(r"\w[\w./-]{1,80}\w")
_DISTINCTIVE = re.compile(r"[\d_./]|[a-z][A-Z]")
_PIECE_END = re.compile(r"""(?<=[.;])\s+|,\s*(?=["'{]|\w+=)|(?<=['"\d]) (?=\w+=)|\\n|(?<=>)(?=<\w)""")
_FILE_LOCATORS = ("file_path", "filePath", "path", "command", "cmd")
_LOCATORS = ("file_path", "filePath", "path", "url", "query", "pattern", "command", "cmd")
_ATTRIBUTE = re.compile(r"""\b(?:source|url|title|name|id)=["']([^"']{1,200})["']""")


def reference(block: Block) -> str:
    """The name under which its original can be recovered."""
    return digest(block.text, length=8)


def stub(block: Block, what: str) -> str:
    return f"{_STUB}{what}, {short_count(block.tokens)} tokens, original {reference(block)}]"


def is_stub(block: Block) -> bool:
    return _STUB in _untagged(block.text)[1][:20]


def names_in(text: str) -> set[str]:
    """Paths, identifiers and figures: words that tie one text to another."""
    return {word for word in _WORD.findall(text) if _DISTINCTIVE.search(word)}


def facts(block: Block, used_later: Collection[str]) -> str:
    """Data keeps its short fields, and any other output its telling lines."""
    # Output that an app pasted in tags keeps both of them, so that it is not taken for the user's words.
    opening, text, closing = _untagged(block.text)
    data = structured.parsed(text)
    kept = _key_lines(text, used_later) if data is None else [_short_fields(data, used_later)]
    what = "failed tool output" if block.failed else "tool output"
    return opening + "\n".join([stub(block, what), *kept]) + closing


def is_record(block: Block, call: Block | None) -> bool:
    """Whether a retrieved text is data from a service, as against a file that can be read again."""
    arguments = as_object(call.text) if call else {}
    from_file = any(name in arguments for name in _FILE_LOCATORS)
    return not from_file and structured.parsed(_untagged(block.text)[1]) is not None


def _short_fields(data: object, used_later: Collection[str]) -> str:
    def cut(text: str) -> str:
        return "\n".join([*(_key_lines(text, used_later) or [text[: _LINE // 2]]), "[cut]"])

    def wanted(text: str) -> bool:
        return bool(_TELLING.search(text)) or any(name in used_later for name in names_in(text))

    try:
        return to_json(structured.shortened(data, cut, wanted))
    except RecursionError:
        return "[nested too deeply to keep]"


def _key_lines(text: str, used_later: Collection[str]) -> list[str]:
    """Errors and results first, then lines that were referred to later, then how it began and ended."""
    lines = list(dict.fromkeys(_lines(text)))
    ends = {0, len(lines) - 2, len(lines) - 1}

    def worth(at: int) -> int:
        referred = any(name in used_later for name in names_in(lines[at]))
        return 3 * bool(_TELLING.search(lines[at])) + 2 * referred + 2 * (at in ends)

    ranked = sorted((-score, at) for at in range(len(lines)) if (score := worth(at)))
    chosen = _fitting(((at, lines[at]) for _, at in ranked), min(len(text) // 5, _MOST_FACTS))
    fields = [(at, line) for at, line in enumerate(lines) if _FIELD.fullmatch(line)]
    chosen |= _fitting(fields, _MOST_FIELDS)
    return [chosen[at] for at in sorted(chosen)]


def citation(block: Block, call: Block | None) -> str:
    """Where the document came from, so that it can be fetched again, and what it defines if it is code."""
    arguments = as_object(call.text) if call else {}
    places = [str(arguments[name]) for name in _LOCATORS if name in arguments]
    places += _ATTRIBUTE.findall(block.text[:500].partition(">")[0])
    heading = f"{stub(block, 'document')} {one_line(', '.join(places), 160)}".rstrip()
    names = dict.fromkeys(_DEFINITION.findall(block.text))
    outline = _fitting(enumerate(names), len(block.text) // 20).values()
    return f"{heading}\nIt defines {', '.join(outline)}" if outline else heading


def shortened_call(block: Block) -> str:
    """The same arguments, with long values such as a written file's text cut to their start."""

    def shorten(value: str) -> str:
        if len(value) > _LONGEST_ARGUMENT:
            return f"{value[: _LONGEST_ARGUMENT // 2]} {stub(block, 'argument')}"
        return value

    arguments = as_object(block.text)
    if arguments == {"input": block.text}:
        return shorten(block.text)
    return to_json(with_texts(arguments, shorten))


def checkpoint(reasoning: Iterable[str]) -> str:
    """The conclusions reached so far; where there are too many, the latest."""
    found: list[str] = []
    for text in reasoning:
        if text.lstrip().startswith(CHECKPOINT):
            found += [line[2:] for line in text.splitlines() if line.startswith("- ")]
        else:
            said = sentences(text)
            found += [sentence for sentence in said[:-1] if _CONCLUSION.search(sentence)][-3:] + said[-1:]
    lines = list(dict.fromkeys(f"- {one_line(sentence, _LINE)}" for sentence in found))
    latest = _fitting(reversed(list(enumerate(lines))), _MOST_CHECKPOINT)
    return as_checkpoint("\n".join(latest[at] for at in sorted(latest)))


def as_checkpoint(notes: str) -> str:
    return f"{CHECKPOINT}\nMy reasoning so far, to continue from:\n{notes}\n</checkpoint>"


def _untagged(text: str) -> tuple[str, str, str]:
    tagged = _TAGGED.fullmatch(text)
    return (tagged[1], tagged[3], tagged[4]) if tagged else ("", text, "")


def _lines(text: str) -> Iterator[str]:
    """A long line, as of JSON, is taken a field or a sentence at a time."""
    for line in text.splitlines():
        pieces = _PIECE_END.split(line) if len(line) > _LINE else [line]
        yield from (piece.strip()[:_LINE] for piece in pieces if piece.strip())


def _fitting(preferred: Iterable[tuple[int, str]], room: int) -> dict[int, str]:
    """The lines, by their places, that fit in this many characters."""
    kept: dict[int, str] = {}
    for at, line in preferred:
        if len(line) < room:
            kept[at] = line
            room -= len(line) + 1
    return kept
