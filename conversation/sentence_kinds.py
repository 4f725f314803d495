"""What one sentence of a user's prompt is, by its wording. The patterns read English alone."""

import re
from typing import Literal

# unsure: it has the ring of a rule, but most such sentences are about the task in hand.
# lifts: it ends an earlier statement.
SentenceKind = Literal["rule", "decision", "task", "unsure", "lifts"]

_OPENS = r"(?:^|^but |[,;:(] *(?:but )?| - |\b(?:and|also|please|just|so|ok|okay|no|yes|yeah) )"
_NOT_AN_ORDER = (
    r"(?! (?:worry|know|think|see|understand|get|have|like|need|mind|care|bother|forget|remember)\b)"
)
_PLAIN_RULE = re.compile(
    rf"{_OPENS}(?:never|always|don'?t|do not|under no circumstances){_NOT_AN_ORDER} \w+(?<!ed)(?<![^s]s)\b"
    r"|\byou (?:must|should|are to|may) (?:always|never|not|only)\b|\byou mustn'?t\b"
    r"|\b(?:from now on|from here on|going forward|for the rest of (?:the|this)|until i (?:say|tell))\b"
    r"|\b(?:off[- ]limits|hands off|ground rules?)\b|^(?:\w+ )?rules?(?: \w+)?:"
)
_LOOSE_RULE = re.compile(
    rf"(?:^|: |\bplease |^also,? )avoid\b|{_OPENS}(?:stick (?:to|with)|prefer"
    r"|only (?:use|edit|touch|change|run)|stop \w+ing"
    r"|no more|remember|ask (?:me )?(?:before|first)|check with me|stay (?:out|away|on|in)"
    r"|(?:reply|answer|respond|write|speak|talk)(?: \w+){0,3} in (?!the\b|a\b)|leave .{1,60} (?:alone|as is)"
    r"|keep .{1,60} (?:as is|unchanged|untouched|short|small|stable|compatible|green|style)"
    r"|use \S+(?: \S+)? (?:for (?:all|every)|everywhere|not|never|only|rather than))\b"
    r"|\bplease (?:use|keep)\b|^use \S+(?: \S+)?(?:, not| for \w+\W*$| instead of)"
    r"|^no \w+(?: \w+)?(?:,? please)?\W*$(?<!problem)(?<!thanks)"
    r"|\b(?:whenever|every time|each time|any time|before|after) you\b|\b(?:before|after) (?:each|every)\b"
    r"|\bi (?:never|don'?t|do not|always) want\b|\bwe (?:never|always|only) (?:use|commit|push|merge)\b"
    r"|\b(?:must (?:not|never|always|stay|remain)|(?:has|have) to (?:stay|remain)|should never)\b"
    r"|\bkeep (?:each|every)\b|\b(?:wherever|whenever) (?:we can|possible)\b|\bas you go\b"
    r"|\b(?:no need for|(?:don'?t|do not) (?:need|care about|maintain)|\bno) backwards?[- ]compat"
    r"|\b(?:is|are) (?:forbidden|not allowed|banned|frozen|read-only)\b|^(?:all|every) .{1,60} must\b"
)
# An order about "it" is about the matter in hand, and means nothing apart from it.
_ONE_OFF = re.compile(
    r"\b(?:don'?t|do not|keep|leave|avoid) (?:\w+ )?(?:it|that|this|them|those|these)\b|, (?:but )?just\b"
)
_LASTING = re.compile(r"\b(?:never|always|again|ever|from now on|going forward)\b")
_DECISION = re.compile(
    r"\b(?:let'?s|we'?ll|i'?d|i'?ll|we'?re) (?:go(?:ing)? with|stick(?:ing)? with)\b(?! (?:option )?\w\b)"
    r"|\b(?:we|i)(?:'ve| have)? (?:decided|settled on|chose)\b|^decision:"
)
_LIFTS = re.compile(
    r"\b(?:forget|ignore|drop|scrap|scratch|never mind|no longer)\b.*\b(?:rule|said|about)\b"
    r"|\byou (?:can|may) now\b|\bnow you (?:can|may)\b|\bis (?:fine|ok|okay|allowed) (?:now|again)\b"
)
_FINISHES = re.compile(r"\b(?:is|are) (?:done|finished) now\b|\bi(?:'ve| have)? already (?:did|done)\b")
_PUT_OFF = re.compile(
    r"^(?:and |also,? )?(?:later(?: on)?|afterwards|eventually|at the end|at some point|to-?do)[,:]"
    r"|^(?:when|once) (?:you(?:'re| are)|we(?:'re| are)|(?:all )?that(?:'s| is)) (?:all )?(?:done|finished)\b"
    r"|\b(?:we|you) (?:will |'ll )?still (?:need|have) to\b|\b(?:don'?t|do not) forget to\b|\bremind me to\b"
    r"|^(?:we'?ll|we will|we need to|we should|let'?s) .{3,80} (?:later|afterwards)\W*$"
)
# A correction of the request in hand, or a feature's behaviour, is worded like a rule.
_ABOUT_THE_TASK = re.compile(r"^(?:if|but|can you|could you)\b|\b(?:for now|this time|yet|anymore)\b")
_TOOL_OUTPUT = re.compile(r"^\d+:\d+ |\.\w+:\d+:\d+")
_HAS_ITS_RING = re.compile(
    r"\b(?:not?|never|always|prefer\w*|avoid|keep|make sure|ensure|stick|each|every\w*|any\w*|only|must"
    r"|should|convention|pattern|style|rule|workflow|approach|use|using|without|instead|first|before|ignore"
    r"|remember|i(?:'d| would)? (?:like|want))\b|n'?t\b"
)


def kind_of(sentence: str, is_pasted: bool) -> SentenceKind | None:
    """A long text is mostly pasted, or the details of one task. There a rule must say that it lasts."""
    plain = sentence.lower().replace("’", "'").replace("*", "")
    if plain.endswith("?") or _TOOL_OUTPUT.search(plain):
        return None
    is_lasting = bool(_LASTING.search(plain)) and not plain.startswith(("if ", "but "))
    is_passing = not is_lasting and bool(_ONE_OFF.search(plain) or _ABOUT_THE_TASK.search(plain))
    if is_pasted:
        if _PLAIN_RULE.search(plain):
            return "rule" if is_lasting else "unsure"
        return "unsure" if _LOOSE_RULE.search(plain) or plain.startswith(("use ", "keep ")) else None
    if _LIFTS.search(plain) or _FINISHES.search(plain):
        return "lifts"
    if _PUT_OFF.search(plain):
        return "task"
    if not is_passing and (_PLAIN_RULE.search(plain) or _LOOSE_RULE.search(plain)):
        return "rule"
    if _DECISION.search(plain):
        return "decision"
    return "unsure" if _HAS_ITS_RING.search(plain) else None
