"""What a message says about tests, and what a test runner's output says."""

import re

_SENTENCE_END = re.compile(r"[.!;]\s|[\n。！；]")
_CODE = re.compile(r"```.*?(?:```|\Z)|^ {0,3}>[^\n]*", re.DOTALL | re.MULTILINE)
_OUTCOME = re.compile("pass|green|succe|clean|通过")
_SUITE = r"(?:tests?|specs?|(?:test )?suite|test cases|pytest|jest|vitest)"
_FILLER = r"(?:are|is|all|now|still|also|have|has|were|again|do|continue to|run and|ran and|fully|in \S+)"
_CLAIM = re.compile(
    rf"\b{_SUITE}\b[`*:)]*(?: \([^)]{{0,40}}\))?(?: {_FILLER}){{0,4}} \**(?:\d+(?:/\d+)? )?"
    r"(?:pass(?:es|ed|ing)?|green|succeed(?:s|ed)?|r[au]ns? (?:clean(?:ly)?|successfully))\b"
    r"(?! (?:an?|the|it|its|in an?|through|null|none)\b)"
    rf"|\bpass(?:es|ed|ing) (?:all|every|the (?:full|whole|entire))(?: \w+){{0,2}} {_SUITE}\b"
    r"|测试(?:用例)?(?:均|都|已|已经|全部|全|现在){0,3}通过"
)
_HEDGE = re.compile(
    r"n't\b|\b(?:not|never|no tests?|none|cannot|unable|if|once|until|unless|when|whether|should|would"
    r"|will|may|might|must|could|ensure|sure|to (?:verify|confirm|check|see|make|get)|please|let me|let's"
    r"|need|needs|expect|before|previously|some|most|only|except)\b"
    r"|[?？]|未|没|如果|应该|确保"
)
_FAILURES = re.compile(r"(?<!\bno )(?<!\b0 )(?<!zero )(?<!without )\bfail(?:s|ed|ing|ures?)?\b|失败")
_FIXED = re.compile(r"\b(?:previously|formerly|fixed the|the) failing\b")
_LONGEST = 8000

# Starting with a literal lets the regex engine skip ahead.
_COUNTED = re.compile(r" (?<=\d )(fail|error|pass)(?:ed|ing|ures?|s)?\b")
_FAILED = ("\nFAIL", "\n--- FAIL", "test result: FAILED", "BUILD FAIL", "no tests ran", "\nnot ok ")
_PASSED = ("\nOK", "\nok ", "\nok\t", "test result: ok", " 0 failures", "\n# fail 0", "BUILD SUCCESS")


def claims_tests_pass(text: str) -> bool:
    """Whether the text states, with no condition or admitted failure, that tests pass."""
    lower = text[-_LONGEST:].lower()
    if not ("pass" in lower or "green" in lower or "succe" in lower or "clean" in lower or "通过" in lower):
        return False
    if "```" in lower or ">" in lower:
        lower = _CODE.sub("\n", lower)
    for sentence in _SENTENCE_END.split(lower.replace("? ", "?\n").replace("’", "'")):
        if _OUTCOME.search(sentence) and _CLAIM.search(sentence):
            plain = _FIXED.sub("", sentence)
            if not _HEDGE.search(plain) and not _FAILURES.search(plain):
                return True
    return False


def run_passed(output: str) -> bool | None:
    """The verdict in a test runner's closing lines, for when a pipe has hidden its exit status."""
    tail = "\n" + output[-1000:]
    counted = {match[1] for match in _COUNTED.finditer(tail) if not _is_zero(tail, match.start())}
    if counted - {"pass"} or any(sign in tail for sign in _FAILED):
        return False
    return True if counted or any(sign in tail for sign in _PASSED) else None


def _is_zero(text: str, end: int) -> bool:
    return text[end - 1] == "0" and not text[end - 2].isdigit()
