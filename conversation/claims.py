"""Whether a message says that the tests pass."""

import re

_LONGEST = 8000
# The patterns are compiled on first use, which most hooks never reach.
_QUOTED = r"(?sm)```.*?(?:```|\Z)|^ {0,3}>[^\n]*"
_SENTENCE_END = re.compile(r"[.!;]\s|(?<=\?)\s|[。！；]")

_SUITE = r"(?:tests?(?::[\w:-]+)?|specs?|(?:test )?suites?|test cases|pytest|jest|vitest)"
_COMMAND = r"`[^`]{0,80}\b(?:py|vi)?test\b[^`]{0,80}`"
_OTHER_CHECK = r"(?:lint\w*|builds?|format\w*|fmt|type[- ]?check\w*|gofmt|clippy|vet|checks|\d+ \w+)"
_FILLER = (
    r"(?:are|is|all|both|now|still|also|have|has|were|again|do|continue to|fully|in \S+"
    r"|(?:run|ran|compiles?|added|updated) and)"
)
_CLAIM = (
    rf"(?:\b{_SUITE}\b|{_COMMAND})(?: \(\d+\))?(?:(?:,? and|,| \+| &) {_OTHER_CHECK}){{0,3}}[`*:)]*"
    r"(?:,(?= all))?"
    rf"(?: \([^)]{{0,40}}\))?(?: [-—–→✅✓])?(?: \(?{_FILLER}){{0,4}} \**(?:\(?\d+(?:/\d+)? )?"
    r"(?:pass(?:es|ed|ing)?|green|succeed(?:s|ed)?|r[au]ns? (?:clean(?:ly)?|successfully))\b"
    r"(?! (?:an?|the|it|its|in an?|through|null|none|because|vacuously|trivially|rate)\b| `|/)"
    rf"|\bpass(?:es|ed|ing) (?:all|every|the (?:full|whole|entire))(?: \w+){{0,2}} {_SUITE}\b"
    r"|\b(?:compiles?|builds?)(?:,| and) pass(?:es)? (?:the )?tests\b"
    r"|测试(?:用例)?(?:均|都|已|已经|全部|全|现在){0,3}通过"
)
_HEDGE_BEFORE = (
    r"n't\b|\b(?:not|never|no tests?|none|cannot|unable|if|once|until|unless|when|whether|should|would"
    r"|will|may|might|must|could|can|ensure|sure|to (?:verify|confirm|check|see|make|get|keep)|please|let me"
    r"|let's|need|needs|expect|before|previously|earlier|some|most|only|why|even though"
    # A run on a build server, by someone else or by hand is not one that the transcript could show.
    r"|github|gitlab|pipeline|workflow run|on (?:main|master)|upstream|you|your|they|their|author|worker"
    r"|teammate|reports(?! no| 0)|reported|says|said|claims?|claimed|manual(?:ly)?|smoke|curl)\b"
    r"|\b(?:speed|ping|load|connect\w+|quick|live|api|browser|ad.hoc) test\b|(?<![:\w-])ci\b"
    # These speak for a part of the tests, which a wider run that fails does not contradict.
    r"|\b(?:new|related|relevant|targeted|affected|focused)\b(?: [\w-]+)? (?:test|spec)"
    r"|[._](?:test|spec)\.\w+`? [-—–:(]"
    r"|^\W*(?:\d\W+)?(?:verify|confirm|check|make|run|keep)\b|\[ \]|未|没|如果|应该|确保"
)
_HEDGE_AFTER = (
    r"\b(?:if|once|until|unless|when|before|previously|earlier|only|except|even though|for you|on your"
    r"|on (?:main|master|github|gitlab)|upstream|according to|not (?:re-?)?run|n't (?:re-?)?run)\b"
    r"|(?<![:\w/-])ci\b|[?？]"
)
_FAILURE = (
    r"fail(?<!\wfail)(?<!\bno fail)(?<!\b0 fail)(?<!zero fail)(?<!without fail)(?:s|ed|ing|ures?)?\b|失败"
)
_MENDED = r"\b(?:previously|formerly|fixed the|the) failing\b"
_STANDING = r"pre-?existing|unrelated|flak[ey]|\bstill\b|\bremain|\bknown\b|\d (?:\w+ ){0,2}fail|失败"
_TESTS_FAIL = rf"(?:\b{_SUITE}|{_COMMAND})[`*:]* (?:\w+ )?fail(?:s|ed|ing)?\b"
_PAST = r"\b(?:fix(?:ed|es)|resolved|w(?:as|ere) failing|previously|now pass\w*|no longer)\b"
_NOT_RUN = (
    rf"n(?:'t|ot) (?:been |yet )?(?:re-?)?(?:run|ran) (?:\w+ ){{0,2}}(?:{_SUITE}|them)\b"
    rf"|(?:\b{_SUITE}|{_COMMAND}) (?:could|did|can) ?n(?:'t|ot) (?:complete|finish|start|be run|run)\b"
)


def claims_tests_pass(text: str) -> bool:
    """Whether it states that its own tests pass, with no condition, and admits no failure that remains."""
    lower = text[-_LONGEST:].lower()
    if not _may_claim(lower):
        return False
    if "```" in lower or ">" in lower:
        lower = re.sub(_QUOTED, "\n", lower)
    lower = lower.replace("’", "'")
    claimed = False
    for line in lower.split("\n"):
        if "fail" in line or "失败" in line or (not claimed and _may_claim(line)):
            for sentence in _SENTENCE_END.split(line):
                if _admits_failure(sentence, claimed):
                    return False
                claimed = claimed or (_may_claim(sentence) and _is_claim(sentence))
    return claimed and not re.search(_NOT_RUN, lower)


def _may_claim(text: str) -> bool:
    """Plain searches, which spare most texts the patterns."""
    if not ("test" in text or "spec" in text or "suite" in text or "jest" in text or "测试" in text):
        return False
    return "pass" in text or "green" in text or "succe" in text or "clean" in text or "通过" in text


def _is_claim(sentence: str) -> bool:
    plain = re.sub(_MENDED, "", sentence) if "failing" in sentence else sentence
    claim = re.search(_CLAIM, plain)
    if claim is None or re.search(_FAILURE, plain):
        return False
    before = plain[: claim.end()]
    after = plain[claim.end() :]
    return not (re.search(_HEDGE_BEFORE, before) or re.search(_HEDGE_AFTER, after))


def _admits_failure(sentence: str, after_claim: bool) -> bool:
    """Before the claim, "the tests failed" usually tells how the work began."""
    if not re.search(_FAILURE, sentence) or re.search(_PAST, sentence):
        return False
    return bool(re.search(_STANDING, sentence) or (after_claim and re.search(_TESTS_FAIL, sentence)))
