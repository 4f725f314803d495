"""What an app's user said should stand, and the app's own compaction then left out."""

from collections.abc import Sequence

from ...conversation.loss_finding import loss_finding
from ...conversation.model import Conversation
from ...conversation.standing import Kind, Statement, is_reported, missing_from, standing_in
from ...core.records import Finding
from ...core.subject import typed_in
from .lines import Line

_REMEDY = "Give them back, or have the middleware `keep_rules` do so each time."


def carry_over(line: Line, before: Conversation, after: Conversation) -> None:
    """Keeps on the line all that stood before the compaction, and that the context no longer quotes."""
    stood = standing_in([*line.compacted_away, *typed_in(before.blocks)])
    quoted = " ".join(" ".join(typed_in(after.blocks)).split())
    line.compacted_away = tuple(text for _, text in stood if " ".join(text.split()) not in quoted)


def missing(compacted_away: Sequence[str], conversation: Conversation) -> list[tuple[Statement, bool]]:
    """Each with whether we have given it back."""
    if not compacted_away:
        return []
    stands = standing_in([*compacted_away, *typed_in(conversation.blocks)])
    return missing_from(conversation.blocks, [each for each in stands if each.text in compacted_away])


def finding_of(line: Line, sent: Conversation, time: float) -> Finding | None:
    """About the first request after a compaction, as it goes out."""
    lost = [pair for pair in missing(line.compacted_away, sent) if is_reported(pair[0].kind)]
    if not lost:
        return None
    kinds: list[Kind] = [statement.kind for statement, _ in lost]
    given = "driftscope gave back" if all(is_back for _, is_back in lost) else ""
    return loss_finding(line.session, time, time, "by the app", kinds, _REMEDY, given)
