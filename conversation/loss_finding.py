"""The finding that a compaction lost something. It is stored and exported, so it quotes nothing."""

from collections.abc import Sequence

from ..core.records import Finding
from ..core.text import plural
from .standing import Kind, is_reported

LOST_RULES = "lost_rules"  # the finding's kind
_RULES = ("rule", "pinned")


def loss_finding(
    session: str, time: float, compacted: float, when: str, lost: Sequence[Kind], remedy: str, given: str = ""
) -> Finding:
    """`when` completes "the compaction", and `given` says who gives them back, if anyone.

    Only a rule that we can read, and that stays lost, is an alert.
    """
    kinds = [kind for kind in lost if is_reported(kind)]
    rules = sum(kind in _RULES for kind in kinds)
    if not kinds:
        statement = f"Since the compaction {when}, the context holds all that you said should stand"
    elif rules == len(kinds):
        statement = f"The compaction {when} lost {plural(rules, 'rule')} that you typed"
    else:
        others = plural(len(kinds) - rules, "other thing" if rules else "thing")
        named = f"{plural(rules, 'rule')} and {others}" if rules else others
        statement = f"The compaction {when} lost {named} that may still stand"
    needs_remedy = bool(kinds) and not given
    return Finding(
        session=session,
        id=f"{session}/{LOST_RULES}/{time}",
        time=time,
        at=compacted,
        kind=LOST_RULES,
        severity="warning" if needs_remedy and rules else "info",
        statement=f"{statement}, which {given}" if kinds and given else statement,
        evidence=("They are told by their wording. `driftscope show` lists them.",) if kinds else (),
        samples=len(kinds),
        next_step=remedy if needs_remedy else "",
        actions=("restore",) if needs_remedy else (),
    )
