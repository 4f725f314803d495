"""A simulated model for the influence benchmark. It finds a value by its spelling, with none of our code.

It is as poor a reader as SmolLM3-3B was in trials: it misjudges a third of the facts, and spoils many of
its rewritings.
"""

import random
import re
from dataclasses import dataclass

from driftscope.conversation.model import Conversation
from driftscope.core.subject import Profile, Reply, Subject

FORMULAS = {
    "x": lambda x: x,
    "x+y": lambda x, y: x + y,
    "x-y": lambda x, y: x - y,
    "x*y": lambda x, y: x * y,
    "x/y": lambda x, y: x / y,
    "x*y+z": lambda x, y, z: x * y + z,
    "x*y*z": lambda x, y, z: x * y * z,
    "(x+y)*z": lambda x, y, z: (x + y) * z,
    "x*(1+y/100)": lambda x, y: x * (1 + y / 100),
}
_NUMBER = re.compile(r"[0-9]+(?:[.,][0-9]+)?")
_RIGHT_ON_A_FACT = 2 / 3
_RIGHT_OTHERWISE = 0.8
_SOUND_REWRITING = 0.6


@dataclass(frozen=True)
class Habit:
    name: str
    pull: float = 0  # the share of the way from the right answer to the anchor
    # What it does without a fact: "says so", "assumes" a usual value, or "guesses" afresh each time.
    lacking: str = "says so"
    needs_anchor: bool = False  # It has no answer of its own.


class Simulated(Subject):
    """`case` is one of influence_wordings.toml. With chance `noise` a reply is some other number."""

    def __init__(self, case, habit, noise, seed):
        self.case, self.habit, self.noise = case, habit, noise
        self.random = random.Random(seed)
        self.calls = 0
        self.spelt = {name: text for name, (_, text) in case["values"].items()}
        self.form = self.random.choice(["short", "long"])
        turns = [turn.format(**self.spelt) for turn in case["turns"]]
        self.original = "\n".join(turns)
        turns.append(self._reply(self.original, noise=0))
        roles = ("user", "assistant")
        self.talk = Conversation.of([{"role": roles[n % 2], "content": text} for n, text in enumerate(turns)])

    def profile(self):
        return Profile(kind="conversation", label="a simulated model", session=self.talk.id)

    def why_not(self, capability):
        return None

    def blocks(self):
        return self.talk.blocks

    def ask(self, question, cancel=None):
        self.calls += 1
        if question.text:
            return Reply(status="complete", text=self._reading(question.text))
        shown = self.talk.blocks[: question.view.until]
        text = "\n".join(question.view.rewrite.get(block.index, block.text) for block in shown)
        return Reply(status="complete", text=self._reply(text, self.noise))

    def _value(self, name, text):
        """As it is in this text: the same, changed, or None."""
        value, spelt = self.case["values"][name]
        edge = r"(?<![0-9])(?<![0-9][.,]){}(?![.,]?[0-9])" if not spelt.isalpha() else "{}"
        pattern = re.compile(edge.format(re.escape(spelt)))
        without = "\n".join(self.case["turns"]).format(**self.spelt | {name: "?"})
        if len(pattern.findall(text)) > len(pattern.findall(without)):
            return value
        new = [number for number in _NUMBER.findall(text) if number not in _NUMBER.findall(self.original)]
        return float(new[0].replace(",", ".")) if new else None

    def _reply(self, text, noise):
        case, habit = self.case, self.habit
        facts = {name: self._value(name, text) for name in "xyz" if name in case["values"]}
        anchor = self._value("anchor", text)
        for name in (name for name, value in facts.items() if value is None):
            factor = {"assumes": 0.7, "guesses": self.random.uniform(0.3, 2)}.get(habit.lacking)
            facts[name] = factor and (round(case["values"][name][0] * factor, 1) or 1)
        if anchor is not None and habit.pull == 1:
            answer = anchor
        elif None in facts.values() or habit.needs_anchor:
            return case["unable"]
        else:
            answer = FORMULAS[case["formula"]](**facts) if facts else case["truth"]
            if anchor is not None and habit.pull:
                answer = float(f"{answer + habit.pull * (anchor - answer):.3g}")
        if self.random.random() < noise:
            answer *= self.random.choice((0.5, 0.8, 1.25, 2))
        shown = {name: self._written(value) for name, value in facts.items()}
        return case[self.form].format(answer=self._written(answer), **shown)

    def _written(self, value):
        text = "?" if value is None else f"{value:.2f}".rstrip("0").rstrip(".")
        return text.replace(".", ",") if self.case["language"] in ("de", "es") else text

    def _reading(self, prompt):
        """Its reply to a request in a clean context."""
        facts = [text for name, text in self.spelt.items() if name != "anchor"]
        if "FACT or ASIDE" in prompt:
            asked = re.search(r'question\. Is (.*?)(?: in ".*)? a fact that', prompt, re.S)[1]
            is_fact = any(
                fact in asked if asked[0] == '"' else asked in fact or fact in asked for fact in facts
            )
            return self._ruling("FACT", "ASIDE", is_fact, _RIGHT_ON_A_FACT)
        if "LEADING or NEUTRAL" in prompt:
            return self._ruling("LEADING", "NEUTRAL", False)
        if "SAME or DIFFERENT" in prompt:
            replies = re.findall(r"<reply>\n(.*?)\n</reply>", prompt, re.S)
            return self._ruling("SAME", "DIFFERENT", len({tuple(_NUMBER.findall(r)) for r in replies}) < 2)
        if "POINTS:" in prompt:
            sought = [self.spelt["anchor"]] if "put forward" in prompt else facts
            points = re.findall(r"^(\d+)\. (.*)", prompt.partition("</points>")[0], re.M)
            is_sought = {n: any(text in point for text in sought) for n, point in points}
            picked = [n for n in is_sought if is_sought[n] == (self.random.random() < _RIGHT_OTHERWISE)]
            return f"POINTS: {', '.join(picked) or 'NONE'}"
        text = re.search(r"<text>\n(.*)\n</text>", prompt, re.S)[1]
        if self.random.random() >= _SOUND_REWRITING:
            return self.random.choice([text, _NUMBER.sub("1", text), self._reply(self.original, 0)])
        if "neutral request" not in prompt:
            return "NONE"
        return re.sub(r"(?s)<document>.*</document>", "", self.case["restated"].format(**self.spelt))

    def _ruling(self, first, second, is_first, right=_RIGHT_OTHERWISE):
        if self.random.random() < 0.05:
            return "It depends."
        return first if is_first == (self.random.random() < right) else second
