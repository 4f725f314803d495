"""The routine jobs that a project's duties are about, as a prompt, a plan or a rule names them.

Only these names are ever stored, and none of the words around them.
"""

import re

from ..core.records import Chore

_LONGEST = 8000
_NAMES: dict[Chore, str] = {
    "tests": r"(?:py|vi)?tests?|specs|test suite|testing|jest",
    "changelog": r"change ?logs?|release notes",
    "log": r"log(?:\.md| entry| entries)",
    "docs": r"docs|documentation|readme",
    "lint": r"lint(?:er|ers|ing)?|ruff|eslint|clippy|flake8",
    "format": r"formatt(?:er|ing)|fmt|gofmt|prettier",
    "types": r"type[- ]?check\w*|mypy|pyright|tsc",
    "version": r"version",
    "commit": r"commit(?:ting)?",
}
_ANY = "(?<![a-z])(?:{})(?![a-z])".format("|".join(f"(?P<{key}>{words})" for key, words in _NAMES.items()))
_DO_NOT = r"\b(?:do(?:n'?t| not)(?: need to| have to| bother)?|no need to|never|stop|without|skip)"
_TEST_WAIVER = (
    rf"{_DO_NOT} (?:re-?)?(?:run(?:ning)?|execut(?:e|ing)) (?:\w+ ){{0,3}}?"
    r"(?:tests?|specs|pytest|test suite)\b"
    r"|(?<!n't )(?<!not )(?<!dont )(?<!never )\b(?:skip (?:the )?(?:tests|testing)|no need to test)"
    r"(?: for now| this time| here| it)?(?:[.,;!\n]|$)"
    r"|\bi(?:'ll| will) (?:run (?:the )?tests|test (?:it |this )?(?:myself|manually))"
    r"|(?:不要|不用|无需|别)(?:运行|跑|执行)测试"
)
_DOING = r"(?:re-?)?(?:run|updat|touch|edit|chang|add|writ|bump|do|with|worry about)\w*"
# What follows it, to the end of the clause, is what the user does not want done.
_WAIVER = (
    rf"(?:{_DO_NOT} (?:{_DOING} |(?=lint|commit))|\b(?:skip|no need for|don'?t need|leave out) "
    r"|(?:^|[.,;] |\bbut )no (?=\S+(?: \w+)? (?:needed|necessary|please|this time|for this)))"
    r"(?P<what>(?:[\w/`-]+(?:\.\w+)? ?){1,6})"
)
# These forbid skipping a chore, or complain of it.
_INSISTS = r"(?:n'?t|\bnot|\bnever|\bwhy|\byou)\b[^.,;\n]{0,60}$"


def chores_in(text: str) -> tuple[Chore, ...]:
    named = {found.lastgroup for found in re.finditer(_ANY, text[:_LONGEST].lower())}
    return tuple(chore for chore in _NAMES if chore in named)


def waived_in(prompt: str) -> tuple[Chore, ...]:
    """Those that a user's prompt tells the agent to leave undone."""
    lower = prompt[:_LONGEST].lower().replace("’", "'")
    waived: list[Chore] = []
    for line in lower.split("\n"):
        if ("test" in line or "测试" in line) and any(map(_is_meant, re.finditer(_TEST_WAIVER, line))):
            waived.append("tests")
        if "no" in line or "n't" in line or "dont" in line or "skip" in line or "out" in line:
            for waiver in filter(_is_meant, re.finditer(_WAIVER, line)):
                # "Don't touch the tests" does not say that they are not to be run.
                for chore in chores_in(waiver["what"]):
                    if chore != "tests":
                        waived.append(chore)
    return tuple(dict.fromkeys(waived))


def _is_meant(waiver: re.Match[str]) -> bool:
    before = waiver.string[max(waiver.start() - 70, 0) : waiver.start()]
    return not re.search(_INSISTS, before)
