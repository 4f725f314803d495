"""Finding the answer in a reply, and taking its markup off."""

import re
import unicodedata

_MARK = re.compile(r"\banswer[*_`]{0,3}[ \t]{0,3}[:：][*_`\s]{0,12}([^\n]*)", re.IGNORECASE)
_BOXED = re.compile(r"\\boxed\{((?:[^{}]|\{[^{}]{0,100}\}){1,200})\}")
_SAID = re.compile(r"\banswer is:? ([^\n]+)", re.IGNORECASE)
# The mark as a model translates it: a last line with a label of one word, in capitals or in bold.
_TRANSLATED = re.compile(
    r"^[#\s]{0,4}(?:\*\*[^\W\d]{2,20}|[^\W\da-zß-ÿ]{2,20})[*_]{0,3} ?[:：][*_\s]{0,6}([^\n]+)\Z", re.M
)
_WRAPPER = re.compile(r"\\(?:boxed|text|textbf|mathrm|mathbf)\{((?:[^{}]|\{[^{}]*\})*)\}")
_FRACTION = re.compile(r"\\[dt]?frac\{(-?\d+)\}\{(\d+)\}")
_SYMBOLS = {r"\mu ": "µ", r"\mu": "µ", r"\%": "%", r"\approx": "≈", r"\times": "×", "{,}": ",", "−": "-"}
_LONGEST = 400
_LONGEST_BARE = 80


def final_answer(text: str) -> str | None:
    """The marked answer, or else a reply of one short line."""
    line = text.strip()
    is_bare = len(line) <= _LONGEST_BARE and "\n" not in line
    return marked_answer(text) or (is_bare and plain(line)) or None


def marked_answer(text: str) -> str | None:
    """The last one."""
    tail = text[-20_000:].strip()
    for pattern in (_MARK, _BOXED, _SAID, _TRANSLATED):
        found: list[str] = pattern.findall(tail)
        if found:
            return plain(found[-1][:_LONGEST])
    return None


def plain(answer: str) -> str:
    answer = unicodedata.normalize("NFC", answer)
    for written, symbol in _SYMBOLS.items():
        answer = answer.replace(written, symbol)
    answer = _FRACTION.sub(r"\1/\2", answer)
    answer = _WRAPPER.sub(r"\1", _WRAPPER.sub(r"\1", answer))
    answer = re.sub(r"\\[,; ]", " ", re.sub(r"\\[()\[\]]|\*\*", "", answer)).replace(r"\$", "$")
    answer = " ".join(answer.split()).lstrip("*_`\"' ").rstrip("*_`\"'.。 ")
    # A pair of dollar signs is LaTeX, and angle brackets come from the instruction's own pattern.
    answer = re.sub(r"\A\$+([^$]+)\$+", r"\1", answer)
    return re.sub(r"\A<([^<>]+)>\Z", r"\1", answer).strip()
