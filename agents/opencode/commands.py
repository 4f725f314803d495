"""OpenCode logs a slash command as its filled-in template. This finds the arguments in one.

A command that is defined elsewhere than in a Markdown file, or has been changed since, is taken as typed.
"""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from ...core.errors import InputError
from ...core.userfiles import read_text

# A !`command` stands for any text, here as in a user's template.
_BUILT_IN = (
    "Create or update `AGENTS.md` for this repository.!`*`(honor these):$ARGUMENTS## How to investigate!`*`",
    "Please analyze this codebase and create an AGENTS.md file!`*`it's located in !`*`\n$ARGUMENTS",
    "Please analyze this codebase and create an AGENTS.md file!`*`",
    "You are a code reviewer. Your job is to review code changes!`*`Input:$ARGUMENTS\n---!`*`",
    "!`*`\nBase directory for this skill: !`*` are relative to this base directory.$ARGUMENTS",
)
_BLANK = re.compile(r"(\$ARGUMENTS|\$\d+|!`[^`]+`)")
_FRONT_MATTER = re.compile(r"\A---\n.*?\n---\n", re.DOTALL)
_LONGEST_TEMPLATE = 2**18
_LEAST_WORDING = 40  # A user could well type the words of a shorter template.


def templates(folder: str | None) -> list[str]:
    """The built-in commands, and those that the user and the project define as Markdown files."""
    settings = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")
    places = [settings / "opencode"]
    if folder:
        places.append(Path(folder) / ".opencode")
    found = list[str](_BUILT_IN)
    for place in places:
        with suppress(OSError, ValueError):
            for path in sorted(place.glob("command*/**/*.md")):
                found.append(_template_in(path))
    return [template for template in found if len(_BLANK.sub("", template)) >= _LEAST_WORDING]


def _template_in(path: Path) -> str:
    try:
        text = read_text(path, _LONGEST_TEMPLATE).replace("\r\n", "\n")
    except InputError:
        return ""
    template = _FRONT_MATTER.sub("", text).strip()
    # OpenCode appends the arguments to a template that has no place for them.
    return template if re.search(r"\$ARGUMENTS|\$\d", template) else f"{template}$ARGUMENTS"


def arguments_in(text: str, known: Sequence[str]) -> str | None:
    """None if the text is none of these templates."""
    for template in known:
        filled = _blanks(text, template)
        if filled is not None:
            numbered = " ".join(filled[name] for name in sorted(filled) if name.startswith("$"))
            return filled.get("$ARGUMENTS", numbered)
    return None


def _blanks(text: str, template: str) -> dict[str, str] | None:
    """What the text has in each of the template's blanks."""
    opening, *pieces = _BLANK.split(template)
    # The filled-in template was trimmed, so an empty last blank took the space before it along.
    opening = opening.rstrip()
    if not text.startswith(opening):
        return None
    position = len(opening)
    filled: dict[str, str] = {}
    for blank, wording in zip(pieces[::2], pieces[1::2], strict=True):
        wording = wording.rstrip() or wording
        end = text.find(wording, position) if wording else len(text)
        if end < 0:
            return None
        filled.setdefault(blank, text[position:end].strip())
        position = end + len(wording)
    return filled if position == len(text) else None
