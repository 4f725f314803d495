"""Which probe set fits a session. Maths says nothing of medicine."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from ..core.errors import InputError
from ..core.sources import Source
from ..core.subject import Block, Subject
from .reading.language import UNSPACED
from .set_files import canonical_domain
from .sets import ProbeSet, all_sets, open_set, set_for

_TERMS = {
    "math": "theorem lemma proof prove integral derivative polynomial equation equations integer integers "
    "prime modulo algebra geometry calculus matrix eigenvalue combinatorics divisor arithmetic math maths "
    "factorial",
    "code": "def function bug refactor compile pytest traceback exception commit repository repo import "
    "python javascript typescript git debug api npm src stacktrace lint tests module merge endpoint code",
    "logic": "puzzle riddle deduce deduction premise premises syllogism knave knaves contradiction entails "
    "satisfiable clue clues sudoku tautology logic fallacy",
    "data": "dataset dataframe csv sql regression median outlier outliers cohort pandas histogram "
    "correlation spreadsheet pivot quartile dashboard revenue retention churn statistics variance",
    "medical": "patient patients dose dosing dosage mg symptoms clinical renal creatinine prescription drug "
    "medication contraindication therapy infusion hypertension nurse physician diagnosis",
    "legal": "court statute plaintiff defendant clause tolling liability jurisdiction appeal counsel tort "
    "indemnity litigation lawsuit breach lease damages attorney contract",
}
_DOMAIN_OF = {term: domain for domain, terms in _TERMS.items() for term in terms.split()}
_WEIGHTS = {Source.USER: 3, Source.FIXED: 2}
_FEWEST_TERMS, _CHARACTERS_A_BLOCK, _BLOCKS = 3, 4000, 400
_GENERAL = "logic"
_LESSER_SHARE = 0.5  # of the leading domain's score, from which another is the session's too
# A set's own vocabulary: long words, or pairs of characters in a script without spaces.
_OWN_TERM = re.compile(rf"(?=([{UNSPACED}]{{2}}))|([^\W\d_{UNSPACED}]{{7,}})")
_MOST_OWN_TERMS, _FEWEST_OWN_TERMS, _OWN_SHARE = 60, 4, 0.1


class Match(NamedTuple):
    probe_set: ProbeSet
    basis: str  # how it was chosen, for people
    caveat: str = ""
    mismatched: bool = False  # No verdict may be given.


def infer_domains(blocks: Iterable[Block]) -> list[str]:
    """The built-in domains whose vocabulary is strong, the strongest first.

    A term counts once a block, and more from the user.
    """
    scores: Counter[str] = Counter()
    terms: set[str] = set()
    for block in list(blocks)[-_BLOCKS:]:
        found = set(re.findall(r"[a-z]+", block.text[:_CHARACTERS_A_BLOCK].lower())) & _DOMAIN_OF.keys()
        terms |= found
        for term in sorted(found):
            scores[_DOMAIN_OF[term]] += _WEIGHTS.get(block.source, 1)
    kinds = Counter(_DOMAIN_OF[term] for term in terms)
    least = _LESSER_SHARE * max(scores.values(), default=0)
    return [name for name, score in scores.most_common() if score >= least and kinds[name] >= _FEWEST_TERMS]


def domains_of(subject: Subject, sets: Iterable[ProbeSet]) -> list[str]:
    """What a session is about. A user's set fits by the words of its own prompts, in any language."""
    blocks = () if subject.why_not("blocks") else subject.blocks()
    tool_domain = subject.profile().tool_domain
    if tool_domain:
        blocks = [block for block in blocks if block.source not in (Source.FIXED, Source.REMINDER)]
    own = [each.domain for each in sets if each.fixed and _shares_words(each, blocks)]
    return list(dict.fromkeys([*own, *infer_domains(blocks)])) or ([tool_domain] if tool_domain else [])


def match_set(subject: Subject, probes: str | Path | None, domain: str | None) -> Match:
    """`domain` may list several, with commas."""
    chosen = open_set(probes) if probes else None
    if domains := _listed(domain):
        if chosen and chosen.domain not in domains:
            given = " and ".join(domains)
            caveat = f"No verdict: the session's domain is {given}, and these probes are {chosen.domain}."
            return Match(chosen, "as chosen", caveat, mismatched=True)
        chosen = chosen or set_for(domains[0])
        return Match(chosen, "as set", _uncovered(chosen, domains))
    if chosen:
        return Match(chosen, "as chosen", _uncovered(chosen, domains_of(subject, [chosen])))
    if inferred := domains_of(subject, all_sets()):
        chosen = set_for(inferred[0])
        return Match(chosen, "inferred", _uncovered(chosen, inferred))
    caveat = (
        f"The session's domain is unclear, so this speaks only of {_GENERAL}. "
        "Choose a set with s in the monitor's plan, or with --probes or --domain."
    )
    return Match(set_for(_GENERAL), "by default", caveat)


def named_set(probes: str | Path | None, domain: str | None) -> ProbeSet:
    """The set that `match_set` gives where one of these is named."""
    return open_set(probes) if probes else set_for(next(iter(_listed(domain)), _GENERAL))


def _listed(domain: str | None) -> list[str]:
    return [canonical_domain(name) for name in (domain or "").split(",") if name.strip()]


def match_remembered(subject: Subject, address: str) -> Match:
    """Another set stands in for one that can no longer be read, so that the user can still choose again."""
    try:
        return match_set(subject, address, None)._replace(basis="chosen for this project")
    except InputError as error:
        return match_set(subject, None, None)._replace(caveat=f"This project's set cannot be used: {error}")


def _uncovered(probe_set: ProbeSet, domains: Sequence[str]) -> str:
    others = " and ".join(domain for domain in domains if domain != probe_set.domain)
    if not others:
        return ""
    also = "also " if probe_set.domain in domains else ""
    return f"The session {also}looks like {others} work; these probes speak only of {probe_set.domain}."


def _shares_words(probe_set: ProbeSet, blocks: Sequence[Block]) -> bool:
    """With what the user and the system prompt say. Tools bring so much text that any word turns up."""
    counts = Counter(term for probe in probe_set.fixed for term in sorted(_own_terms(probe.prompt)))
    terms = {term for term, _ in counts.most_common(_MOST_OWN_TERMS)}
    spoken = [block for block in blocks if block.source in _WEIGHTS][-_BLOCKS:]
    shared = terms & _own_terms(" ".join(block.text[:_CHARACTERS_A_BLOCK] for block in spoken))
    return len(shared) >= max(_FEWEST_OWN_TERMS, _OWN_SHARE * len(terms))


def _own_terms(text: str) -> set[str]:
    return {pair or word[:7] for pair, word in _OWN_TERM.findall(text.casefold())}
