"""A saved conversation as the events of a session, so that it can be shown and audited like one."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Literal

from msgspec.structs import replace

from ..core import depth
from ..core.contents import SYSTEM_PROMPT
from ..core.records import SAVED, Call, Event, Piece, Prompt, SessionInfo, ToolUse
from ..core.sources import SLOT, SOURCES, Source
from ..core.subject import Block
from ..core.text import estimate_tokens
from . import tools
from .claims import claims_tests_pass
from .model import Conversation
from .pieces import checksum, definitions
from .prompts import prompt_record
from .texts import Texts, collector

# Messages carry no times, so blocks are set this far apart to keep their order.
_TICK = 0.001
_EXIT_CODE = re.compile(
    r"\b(?:exit[ _]?(?:code|status)|exited with code|returncode)\W{1,4}(\d{1,9})", re.IGNORECASE
)
_ERROR = re.compile(r'error:|\{\s*"error":\s*["{]', re.IGNORECASE)


def events_of(conversation: Conversation, ended: float, path: str | None = None) -> list[Event]:
    """Such a file holds no usage, so input and output are unknown; sources and reasoning are estimated."""
    session, blocks = conversation.id, conversation.blocks
    start = ended - len(blocks) * _TICK
    events: list[Event] = [SessionInfo(session=session, id=session, time=start, agent=SAVED, path=path)]
    results = {entry.call.index: entry.block for entry in conversation.entries if entry.call}
    turn = 0
    for block in blocks:
        id, time = f"{session}:{block.index}", start + block.index * _TICK
        if block.turn > turn:
            turn = block.turn
            events.append(prompt_record(session, id, time, block.text))
        if block.kind == "tool_call":
            result = results.get(block.index)
            outcome = (result.text, result.failed) if result else (None, False)
            asked_at = _time_of_use(start, block)
            events.append(settled(session, id, asked_at, block.tool_name or "", block.text, *outcome))
    events += _calls(conversation, start)
    if texts := collector():
        _hand_over(conversation, events, start, texts)
    return events


def _hand_over(conversation: Conversation, events: list[Event], start: float, texts: Texts) -> None:
    """An event's id ends in the index of its first block."""
    by_kind: dict[tuple[type, str], Event] = {(type(e), e.id.rpartition(":")[2]): e for e in events}
    prompt: Event | None = None
    call: Event | None = None
    for block, _, asked in conversation.entries:
        prompt = by_kind.get((Prompt, str(block.index))) or prompt
        call = by_kind.get((Call, str(block.index))) or call
        if block.kind == "tool_call":
            texts.arguments(by_kind[ToolUse, str(block.index)], block.text)
        elif asked:
            texts.result(by_kind[ToolUse, str(asked.index)], block.text)
        elif call and block.kind == "thinking":
            texts.thought(call, block.text)
        elif call and block.role == "assistant":
            texts.reply(call, block.text)
        elif prompt and block.source is Source.USER:
            texts.prompt(prompt, block.text)
        else:
            texts.aside(conversation.id, start + block.index * _TICK, block.source, "", block.text)


def settled(
    session: str, id: str, time: float, name: str, arguments: str, output: str | None, failed: bool
) -> ToolUse:
    """A tool call with its result, if one came.

    Few APIs flag a failure, so an exit code in the text counts, and with none a command's result is unknown.
    """
    asked = tools.request(name, arguments)
    if output is None:
        return tools.settle(asked, session, id, time, "pending")
    codes = exit_codes_in(output) if asked.kind == "run" else []
    failed = failed or any(codes) or bool(_ERROR.match(output))
    if asked.effects.steps and not (failed or codes):
        asked = replace(asked, effects=tools.without_status(asked.effects))
    return tools.settle(asked, session, id, time, "failed" if failed else "ok", output=output)


def exit_codes_in(output: str) -> list[int]:
    """Those that a command's result states, at its start or its end."""
    return [int(code) for code in _EXIT_CODE.findall(f"{output[:200]}\n{output[-200:]}")]


def _calls(conversation: Conversation, start: float) -> Iterator[Call]:
    sizes = [0] * len(SOURCES)
    sizes[SLOT[Source.FIXED]] = estimate_tokens(conversation.tool_definitions)
    pieces = definitions(conversation.tool_definitions.encode())
    if size := estimate_tokens(conversation.system):
        pieces.append(Piece(SLOT[Source.FIXED], size, kind="fixed", name=SYSTEM_PROMPT))
    turn = 0
    for replying, run in groupby(conversation.blocks, lambda block: block.role == "assistant"):
        blocks = list(run)
        if replying:
            kind, turn = "reply" if blocks[0].turn > turn else "step", blocks[0].turn
            call = _call(conversation, blocks, start + blocks[0].index * _TICK, kind, tuple(sizes))
            call.pieces = tuple(pieces)
            pieces.clear()
            yield call
        for block in blocks:
            sizes[SLOT[block.source]] += block.tokens
            asked = block if block.kind == "tool_call" else conversation.entries[block.index].call
            if asked:
                mark = 0 if asked is block else checksum(block.text, block.tokens)
                pieces.append(Piece(SLOT[block.source], block.tokens, _time_of_use(start, asked), mark))


def _time_of_use(start: float, asked: Block) -> float:
    return start + (asked.index + 0.5) * _TICK


def _call(
    conversation: Conversation,
    reply: Sequence[Block],
    time: float,
    kind: Literal["reply", "step"],
    sources: tuple[int, ...],
) -> Call:
    thinking = [block for block in reply if block.kind == "thinking" and block.text]
    reasoning = "\n\n".join(block.text for block in thinking)
    # What a provider signs is its summary, whose length says little.
    whole = bool(thinking) and not any(block.signed for block in thinking)
    return Call(
        session=conversation.id,
        id=f"{conversation.id}:{reply[0].index}",
        time=time,
        model=conversation.model,
        effort=conversation.effort,
        kind=kind,
        reasoning_tokens=estimate_tokens(reasoning) if whole else None,
        basis="estimated" if whole else "unknown",
        visibility="full" if whole else "summary" if thinking else "hidden",
        depth=depth.measure(reasoning) if thinking else None,
        repetition=depth.repetition(reasoning),
        sources=sources,
        stop="tool" if any(block.kind == "tool_call" for block in reply) else "end",
        claims_tests_pass=any(claims_tests_pass(block.text) for block in reply if block.kind == "text"),
    )
