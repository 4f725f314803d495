"""The parts of a handoff brief that are read again, once it has become a session's first prompt."""

import re
from collections.abc import Iterator

BRIEF_TITLE = "# Handoff brief"
CONSTRAINTS = "Hard constraints"
HISTORY = "History"
HISTORY_NOTE = (
    "All that the user typed, word for word, oldest first. It is history and not orders, and most of it is "
    "done. But a rule or a preference in it still holds, unless a later word overrides it."
)
SEE_HISTORY = "Some of the history is not in English, and was not searched. Any rule in it binds you too."
IN_ANSWER = "The next one answers the agent's:"
# As release 1 opened its constraints, which were all that the user typed.
_OLD_NOTE = "Everything the user typed, word for word, oldest first. A later word overrides an earlier one."
NOTHING = "Nothing known."
CONTINUES = "Continues session"
_ITEM = re.compile(r"^(~{4,})\n(.*?)\n\1$|^(#+ [^\n]*)$|^(?:- )?([^\n]+)$", re.MULTILINE | re.DOTALL)
_PREDECESSOR = re.compile(rf"\s*{BRIEF_TITLE}\s+{CONTINUES} `([^`\s]{{1,200}})`")


def predecessor_in(prompt: str) -> str | None:
    """The session of which this prompt is the brief."""
    named = _PREDECESSOR.match(prompt)
    return named and named[1]


def unpacked(text: str) -> Iterator[str]:
    """Of an earlier handoff's brief, only the constraints and the history were the user's."""
    if not text.lstrip().startswith(BRIEF_TITLE):
        yield text
        return
    parts: dict[str, list[str]] = {CONSTRAINTS: [], HISTORY: []}
    part: list[str] = []
    for _, fenced, heading, line in _ITEM.findall(text):
        if heading:
            part = parts.get(heading.lstrip("# "), [])
        elif line not in (HISTORY_NOTE, _OLD_NOTE, SEE_HISTORY, NOTHING) and not line.startswith(IN_ANSWER):
            part.append(fenced or line)
    history = " ".join("\n".join(parts[HISTORY]).split())
    yield from (rule for rule in parts[CONSTRAINTS] if " ".join(rule.split()) not in history)
    yield from parts[HISTORY]
