"""What the user typed. A rule can be worded any way, so all of it is carried, and then looked for."""

import re
from collections.abc import Iterable

from ..conversation.briefs import unpacked
from ..core.markdown import is_live
from ..core.subject import Subject
from ..core.text import printable

_ASSENT = re.compile(
    r"(?:y(?:es)?|no?|ok(?:ay)?|thanks|thank you|continue|go on|go ahead|proceed)\W*", re.IGNORECASE
)


def typed(subject: Subject) -> list[str]:
    """In order, without bare assent. A repeated text stands where it was last said, unless it opened."""
    said = [part.strip() for text in subject.typed() for part in unpacked(text)]
    said = [text for text in said if text and not _ASSENT.fullmatch(text)]
    return list(dict.fromkeys([*said[:1], *reversed(dict.fromkeys(reversed(said)))]))


def missing(texts: Iterable[str], context: Iterable[str]) -> list[str]:
    """Those that are not in the context word for word; white space aside."""
    whole = _words("\n".join(context))
    return [text for text in texts if _words(text) not in whole]


def listed(texts: Iterable[str]) -> str:
    """As Markdown, with no mark put inside any text."""
    items: list[str] = []
    for text in texts:
        fence = "~" * max([4, *(len(run) + 1 for run in re.findall("~+", text))])
        items.append(f"{fence}\n{text}\n{fence}" if "\n" in text or is_live(text) else f"- {text}")
    return "\n".join(items)


def _words(text: str) -> str:
    return " ".join(printable(text).split())
