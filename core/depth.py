"""Depth proxies read from reasoning text, and how much of that text repeats itself.

A proxy counts the sentences that hold one of its phrases. The phrases are data: `phrases/*.toml`,
and a user's own in the `phrases` folder beside config.toml.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cache, lru_cache
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

from .paths import config_dir
from .records import Depth
from .settings import Table
from .text import digest
from .userfiles import convert, read_text, read_toml

_FENCED = re.compile(r"(```|~~~).*?(?:\1|\Z)", re.DOTALL)
_INLINE_CODE = re.compile(r"`[^`\n]*`")
_QUOTED = re.compile(r'"[^"\n]{0,400}"')
_WIDE_QUOTED = re.compile(r"“[^“”\n]{0,400}”|「[^「」\n]{0,400}」|『[^『』\n]{0,400}』")
_QUOTED_LINE = re.compile(r"\n {0,3}>[^\n]*")
# One character class first, so that the regex engine can skip to the next candidate.
_SENTENCE_END = re.compile(r"[.!?\n。！？](?:(?<![.!?])|\s)")
_CLAUSE_BREAKS = frozenset(".!?:;,\n(*-—…。！？：；，")
_SHORTEST_LOOP = 400
_TAIL = 48
_WORD = re.compile(r"[\u3040-\u9fff]|[^\W\d_\u3040-\u9fff]{2,}")
_FEWEST_WORDS = 3  # in which a phrase could go unseen
_READ_FOR_LANGUAGE = 600  # characters
# Of a thought's words. The phrases hold about half of those in an English one.
# Of 14,124 real thoughts in English, this leaves 163 unknown.
_KNOWN_SHARE = 0.2


class PhraseFile(Table, frozen=True):
    word_boundaries: bool = True
    hypotheses: tuple[str, ...] = ()
    self_checks: tuple[str, ...] = ()
    abandoned: tuple[str, ...] = ()
    references: tuple[str, ...] = ()
    words: tuple[str, ...] = ()  # common ones, where the phrases hold too few to tell the language by


class _Matcher(NamedTuple):
    pattern: re.Pattern[str]
    # phrase -> (which proxy, whether it must start a clause)
    meaning: dict[str, tuple[int, bool]]
    ascii_too: bool


class _Phrases(NamedTuple):
    matchers: list[_Matcher]
    vocabulary: frozenset[str]
    own: str


def measure(text: str) -> Depth | None:
    """The four proxies of this reasoning, or None if it is in a language that has no phrases.

    Code and quotations are not thinking, and do not count.
    """
    prose = _prose(text)
    counts = [0, 0, 0, 0]
    for pattern, meaning, ascii_too in _phrases().matchers:
        if not ascii_too and prose.isascii():
            continue
        counted_at = [-1, -1, -1, -1]
        for match in pattern.finditer(prose):
            proxy, starts_clause = meaning[match[1]]
            start = match.start(1)
            if starts_clause and prose[max(start - 4, 0) : start].rstrip(" \t")[-1:] not in _CLAUSE_BREAKS:
                continue
            if counted_at[proxy] < 0 or _SENTENCE_END.search(prose, counted_at[proxy], start):
                counts[proxy] += 1
            counted_at[proxy] = start
    return Depth(*counts) if any(counts) or _has_phrases_for(prose) else None


def own_phrases() -> str:
    """Stands for the user's phrase files. Empty if there are none."""
    return _phrases().own


def _has_phrases_for(prose: str) -> bool:
    """A language's phrases are made of its commonest words, so they also tell it from others."""
    words = _WORD.findall(prose, 0, _READ_FOR_LANGUAGE)
    known = sum(map(_phrases().vocabulary.__contains__, words))
    return len(words) < _FEWEST_WORDS or known >= _KNOWN_SHARE * len(words)


def repetition(text: str) -> float | None:
    """The share of the reasoning that only repeats itself, or None if it is too short to tell."""
    prose = _prose(text)
    if len(prose) < _SHORTEST_LOOP:
        return None
    return round(max(_repeated_sentences(prose), _repeated_ending(prose)) / len(prose), 2)


def _repeated_sentences(prose: str) -> int:
    sentences = prose.replace("\n", ". ").replace("。", ". ").split(". ")
    if len(set(sentences)) >= len(sentences) - 1:
        return 0
    return sum((len(sentence) + 1) * (n - 1) for sentence, n in Counter(sentences).items() if sentence)


def _repeated_ending(prose: str) -> int:
    """Catches a loop with no punctuation, which runs on to the end of the text."""
    before = prose.rfind(prose[-_TAIL:], 0, -1)
    if before < 0:
        return 0
    period = len(prose) - _TAIL - before
    period *= -(-_TAIL // period)
    return (prose.count(prose[-period:]) - 1) * period


@lru_cache(maxsize=1)
def _prose(text: str) -> str:
    prose = "\n" + text.lower()
    if "```" in prose or "~~~" in prose:
        prose = _FENCED.sub("\n", prose)
    if "`" in prose:
        prose = _INLINE_CODE.sub("_", prose)
    if '"' in prose:
        prose = _QUOTED.sub("_", prose)
    if ">" in prose:
        prose = _QUOTED_LINE.sub("\n", prose)
    if not prose.isascii():
        prose = _WIDE_QUOTED.sub("_", prose).replace("’", "'")
    return prose


@cache
def _phrases() -> _Phrases:
    own = sorted((config_dir() / "phrases").glob("*.toml"))
    paths = [*sorted(Path(__file__).with_name("phrases").glob("*.toml")), *own]
    files = [convert(read_toml(path), PhraseFile, path) for path in paths]
    matchers = _matchers(files)
    texts = [phrase for matcher in matchers for phrase in matcher.meaning]
    texts += [word.lower() for file in files for word in file.words]
    vocabulary = frozenset(_WORD.findall(" ".join(texts)))
    return _Phrases(matchers, vocabulary, digest(*map(read_text, own)) if own else "")


def _matchers(files: list[PhraseFile]) -> list[_Matcher]:
    spaced = _meanings(file for file in files if file.word_boundaries)
    unspaced = _meanings(file for file in files if not file.word_boundaries)
    return [
        # Starting with a character class, not \b, lets the regex engine skip from word to word.
        _Matcher(re.compile(rf"[ \n\t(*—…]({_trie(spaced)})(?!(?<=\w)[\w(=])"), spaced, True),
        _Matcher(re.compile(f"({_trie(unspaced)})"), unspaced, any(map(str.isascii, unspaced))),
    ]


def _meanings(files: Iterable[PhraseFile]) -> dict[str, tuple[int, bool]]:
    return {
        phrase: (proxy, template.startswith("^"))
        for file in files
        for proxy, name in enumerate(Depth.__struct_fields__)
        for template in getattr(file, name)
        for phrase in _expand(template.removeprefix("^").lower())
        if phrase
    }


def _expand(template: str) -> Iterator[str]:
    parts = re.split(r"\{(.*?)\}", template)
    return map("".join, product(*(part.split("|") if n % 2 else [part] for n, part in enumerate(parts))))


def _trie(phrases: Iterable[str]) -> str:
    """One regex for all phrases that tries each character once, and prefers the longest."""
    root: dict[str, Any] = {}
    for phrase in phrases:
        node = root
        for character in phrase:
            node = node.setdefault(character, {})
        node[""] = {}
    return _branches(root)


def _branches(node: dict[str, Any]) -> str:
    options = [re.escape(character) + _branches(rest) for character, rest in node.items() if character]
    if "" in node:
        return f"(?:{'|'.join(options)}|)" if options else ""
    return options[0] if len(options) == 1 else f"(?:{'|'.join(options)})"
