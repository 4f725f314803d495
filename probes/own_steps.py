"""The session's own last steps, asked again: in its context, and each with only its own turn before it.

Probes are side questions. A model may think on those and not at all on its own work.
"""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from statistics import median
from typing import NamedTuple

from ..conversation.written_calls import written_call
from ..core.session import Session
from ..core.sources import Source
from ..core.subject import Block, Question, Reply, View
from .probe import Sample, thinking_tokens
from .run import ProbeRun, ProbeSetup
from .runner import Arm

MOST_STEPS = 4
GLIMPSE = 32  # tokens of a reply, which show whether it begins with a thought
_REAL_THOUGHT = 0.25  # of a clean one's length. One that was opened for the model and closed at once is none.


class Step(NamedTuple):
    name: str
    in_context: View
    alone: View
    action: frozenset[str]  # the tools that the session's own reply called; none for an answer


def last_steps(setup: ProbeSetup) -> list[Step]:
    """Its last replies that have a history to take away, oldest first. None if it still thinks."""
    subject = setup.subject
    if not _may_skip(setup.session) or subject.why_not("edit"):
        return []
    blocks = [block for block in subject.blocks() if block.source is not Source.FIXED]
    starts = [now for before, now in pairwise(blocks) if now.role == "assistant" != before.role]
    openings = {start.turn: start.index for start in reversed(starts)}
    # An agent CLI can be asked only with a prompt, and not to go on from a tool's result.
    takes_any = subject.supports("treat") or subject.supports("export")
    chosen = [start for start in starts[1:] if start.index == openings[start.turn]]
    if takes_any and len(starts) > 2:
        chosen = starts[2:]
    return [_step(blocks, start, start.index == openings[start.turn]) for start in chosen[-MOST_STEPS:]]


def _step(blocks: Sequence[Block], start: Block, opens_turn: bool) -> Step:
    before = [block for block in blocks if block.index < start.index]
    prompt = {block.message_index for block in before if block.turn == start.turn and block.role == "user"}
    kept = prompt if opens_turn else {min(prompt, default=0), *_last_exchange(before)}
    dropped = frozenset(block.index for block in before if block.message_index not in kept)
    later = (block for block in blocks if block.index >= start.index)
    end = next((block.index for block in later if block.role != "assistant"), blocks[-1].index + 1)
    tools = frozenset(
        b.tool_name or "" for b in blocks if start.index <= b.index < end and b.kind == "tool_call"
    )
    name = f"message {start.message_index}"
    return Step(name, View(until=start.index), View(until=start.index, drop=dropped), tools)


def _last_exchange(blocks: Sequence[Block]) -> set[int]:
    """The messages of the last tool calls and their results."""
    call = max(block.message_index for block in blocks if block.role == "assistant")
    return {block.message_index for block in blocks if block.message_index >= call}


def _may_skip(session: Session) -> bool:
    """False where the session's own record shows that it still thinks, so that nothing need be spent."""
    calls = session.main_calls
    if session.info.origin == "transcript":
        calls = [call for call in calls if call.kind == "reply"]  # Only these can be asked again.
    # A model may skip every other step, and a few thoughts in a row then say little.
    windows = (calls[-MOST_STEPS:], calls[-2 * MOST_STEPS :])
    return bool(calls) and any(
        2 * sum(bool(c.reasoning_tokens) for c in last) <= len(last) for last in windows
    )


class Replayer:
    """Asks steps under several arms, and keeps each arm's samples. The arm "clean" gets each step alone."""

    def __init__(self, run: ProbeRun) -> None:
        self._run = run
        self._replies: dict[str, list[tuple[Step, Reply]]] = {}

    def ask(
        self, steps: Sequence[Step], arms: Mapping[str, Arm], stage: str, limit: int | None = None
    ) -> None:
        asked = [(step, name) for step in steps for name in arms]
        questions = [self._question(step, arms[name], name == "clean", limit) for step, name in asked]
        for (step, name), reply in zip(asked, self._run.runner.ask_all(questions, stage), strict=True):
            if reply:
                self._replies.setdefault(name, []).append((step, reply))

    def replies(self, arm: str) -> list[Reply]:
        return [reply for _, reply in self._replies.get(arm, ())]

    def samples(self, arm: str) -> list[Sample]:
        """A reply is `correct` if it takes a step that the session took, or that a clean reply took."""
        shown = any(r.visibility == "full" for name in self._replies for r in self.replies(name))
        samples: list[Sample] = []
        for step, reply in self._replies.get(arm, ()):
            is_usable = reply.status in ("complete", "tool_call", "truncated") or bool(reply.reasoning)
            tokens = thinking_tokens(reply, shown) if is_usable else None
            if tokens is not None:
                known = [_action(own) for same, own in self._replies.get("clean", ()) if same == step]
                is_whole = reply.status in ("complete", "tool_call")
                correct = is_whole and _action(reply) in (step.action, *known)
                samples.append(
                    Sample(probe=step.name, tokens=tokens, correct=correct, input_tokens=reply.input_tokens)
                )
        return samples

    def real_thoughts(self, arm: str) -> list[Sample]:
        """The samples, in which a thought far shorter than a clean one counts as none."""
        clean = [sample.tokens for sample in self.samples("clean") if sample.tokens]
        least = _REAL_THOUGHT * median(clean) if clean else 0
        return [Sample(probe=s.probe, tokens=s.tokens * (s.tokens >= least)) for s in self.samples(arm)]

    def _question(self, step: Step, arm: Arm, is_clean: bool, limit: int | None) -> Question:
        probing = self._run.setup.probing
        return Question(
            text=None,
            view=step.alone if is_clean else step.in_context,
            is_control=is_clean,
            treatment=arm.treatment,
            sample=self._run.runner.next_sample_number(),
            max_tokens=limit or probing.max_tokens,
            timeout=probing.timeout,
        )


def _action(reply: Reply) -> frozenset[str]:
    calls = reply.tool_calls or filter(None, [written_call(reply.text)])
    return frozenset(name for name, _ in calls)
