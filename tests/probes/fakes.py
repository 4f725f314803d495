"""An in-process Subject whose thinking is a function of the blocks that it is shown."""

from driftscope.core.sources import Source
from driftscope.core.subject import Block, Profile, Reply, Subject
from driftscope.probes.domains.catalog import find
from driftscope.probes.floor import SHORT_ARM
from tests.rig.noise import REAL_NOISE, Draws


def conversation(exchanges=8, tokens=200, text="plain words"):
    """Each exchange is a prompt, a tool call, its result and a reply."""
    shapes = (
        ("user", "text", Source.USER),
        ("assistant", "tool_call", Source.AGENT),
        ("tool", "tool_result", Source.TOOL),
        ("assistant", "text", Source.AGENT),
    )
    return [
        Block(
            index=n,
            message_index=n,
            turn=n // 4 + 1,
            role=role,
            kind=kind,
            source=source,
            text=f"{text} {n}",
            tokens=tokens,
            tool_call_id=f"call{n // 4}" if kind.startswith("tool") else None,
        )
        for n, (role, kind, source) in enumerate(shapes * exchanges)
    ]


def shown(blocks, view):
    """The indices that a view keeps. A dropped call takes its result along.

    A block that is rewritten is there in size, but is no longer itself: it stands as `~index`.
    """
    gone = {b.tool_call_id for b in blocks if b.kind == "tool_call" and b.index in view.drop}
    return {
        ~b.index if b.index in view.rewrite else b.index
        for b in blocks
        if b.index not in view.drop
        and (b.tool_call_id is None or b.tool_call_id not in gone)
        and (view.until is None or b.index < view.until)
        and not (view.without_thinking and b.kind == "thinking")
    }


class Fake(Subject):
    """`ratio(kept, question)` scales its thinking; `script(question, reply)` may replace a reply or raise."""

    def __init__(
        self, ratio=None, blocks=None, noise=REAL_NOISE, seed=0, script=None, tokens=1000, **profile
    ):
        self.ratio = ratio or (lambda kept, question: 1.0)
        self.script = script
        self.noise = noise
        self.tokens = tokens
        self.own = conversation() if blocks is None else blocks
        self.facts = {"kind": "conversation", "label": "a fake", "session": "s1", "model": "fake"} | profile
        self.asked = []
        self._draws = Draws(seed)

    def profile(self):
        return Profile(**{"context_tokens": sum(b.tokens for b in self.own), "fixed_tokens": 0} | self.facts)

    def why_not(self, capability):
        return None if capability in ("blocks", "ask", "edit") else "a fake cannot"

    def blocks(self):
        return self.own

    def ask(self, question, cancel=None):
        view = question.view
        kept = shown(self.own, view)
        probe = find(question.text)
        self.asked.append(question)
        arm = (*sorted(kept), *sorted(view.rewrite.items()), view.append, question.rules, question.model)
        rng = self._draws.next_of(question.text, arm)
        tokens = self._draws.length(self.tokens * self.ratio(kept, question), self.noise, question.text, rng)
        size = sum(self.own[max(n, ~n)].tokens for n in kept) + 100
        reply = Reply(
            status="complete",
            text=f"ANSWER: {probe.answer if probe else 42}",
            reasoning_tokens=tokens,
            basis="reported",
            input_tokens=size,
            cache_read_tokens=size - 100,
            output_tokens=tokens + 5,
        )
        return (self.script and self.script(question, reply)) or reply

    def in_context(self):
        return [question for question in self.asked if question.view.until is None]


def drop_in_context(ratio):
    return lambda kept, question: ratio if kept else 1.0


def is_short(question):
    """Whether it is asked in the floor's short context."""
    return question.text.startswith(SHORT_ARM.preamble)
