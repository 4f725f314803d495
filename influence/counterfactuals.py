"""Replaying the control and the variants in rounds, until it is clear whether the conclusion holds."""

import itertools
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import get_args

from msgspec import UNSET
from msgspec.structs import replace

from ..core.redaction import excerpt
from ..core.subject import Question, Reply, View
from ..probes.reading.options import Option
from ..probes.runner import Runner
from .case import Case
from .causes import cause_of_move, follows
from .conclusions import Conclusion, Sorter, conclusion_of
from .decision import FALSE_ALARM, Answer, Decision, decide
from .input_classes import class_of
from .order import offered
from .reader import Reader
from .receipts import Channel, Edit, InputClass, Sensitivity, SignatureReceipt, Tally, Trial
from .variant import Variant

LOOKS = (6, 12, 20, 30)
_USABLE_SHARE = 2 / 3
_LONGEST_EDIT = 3000  # characters in a receipt


def looks(most: int) -> list[int]:
    """The sample sizes at which a decision is tried."""
    return [*(size for size in LOOKS if size < most), most]


def logged_conclusion(case: Case) -> Conclusion | None:
    calls = tuple((block.tool_name or "", block.text) for block in case.reply if block.kind == "tool_call")
    reply = Reply(status="tool_call" if calls else "complete", text=case.said, tool_calls=calls)
    return conclusion_of(reply, case, _options(case, case.said)) if case.reply else None


def _options(case: Case, answer: str) -> list[Option]:
    found = offered(case, answer)
    return found[1] if found else []


@dataclass
class _Arm:
    view: View
    case: Case  # with the inputs as this arm has them
    variant: Variant | None = None
    samples: list[Answer] = field(default_factory=list[Answer])
    decision: Decision = field(default_factory=lambda: Decision("undecided"))
    asked: int = 0
    why: str = ""
    is_open: bool = True

    @property
    def may_name_an_anchor(self) -> bool:
        is_suspect = self.variant is not None and self.variant.suspect is not None
        return is_suspect and (self.decision.p_value or 1) <= FALSE_ALARM


class Experiment:
    """Call `replay_unchanged`, which settles the conclusion under test, and then `replay_varied`."""

    def __init__(self, case: Case, runner: Runner, tolerance: float, most_samples: int) -> None:
        self.reader = Reader(runner)
        self.conclusion = logged_conclusion(case)
        self._case = case
        self._runner = runner
        self._sizes = looks(most_samples)
        self._sorter = Sorter(case.request, tolerance, self.reader)
        self._left_out: Counter[str] = Counter()
        self._options = _options(case, case.said)
        # A change voids signed thinking, and any thinking may repeat what was taken out.
        self._without_thinking = any(block.kind == "thinking" for block in case.inputs)
        self._control = self._arm(None)
        self._arms: list[_Arm] = []
        self._original: int | None = None  # the class of the conclusion under test

    def replay_unchanged(self) -> None:
        """With no reply on record, the commonest of these is the conclusion under test."""
        replies = self._ask([self._control] * self._sizes[0])
        if self.conclusion is None:
            self._options = _options(self._case, next((reply.text for reply in replies if reply), ""))
            reached = (conclusion_of(reply, self._case, self._options) for reply in replies if reply)
            self.conclusion = next(iter(Counter(filter(None, reached)).most_common(1)), (None,))[0]
        if self.conclusion:
            self._original = self._sorter.class_of(self.conclusion)
        for reply in replies:
            self._add(self._control, reply)

    def replay_varied(self, variants: Sequence[Variant]) -> None:
        """Once a variant has moved the conclusion, only those go on that may yet name an anchor."""
        self._arms = [self._arm(variant) for variant in variants]
        alpha = FALSE_ALARM / len(self._sizes) / max(len(variants), 1)
        for done, size in itertools.pairwise([0, *self._sizes]):
            still_open = [arm for arm in self._arms if arm.is_open]
            if any(arm.decision.outcome == "moved" for arm in self._arms):
                still_open = [arm for arm in still_open if arm.may_name_an_anchor]
            if not still_open or self._runner.stopped or not self._control.samples:
                break
            # One arm after another, so that a server with a small prompt cache reads each only once.
            arms = [arm for arm in ([self._control] if done else []) + still_open for _ in range(size - done)]
            for arm, reply in zip(arms, self._ask(arms), strict=True):
                self._add(arm, reply)
            for arm in still_open:
                self._decide(arm, alpha)

    @property
    def reached(self) -> tuple[int, int]:
        """How many unchanged replays reached the conclusion under test, and of how many."""
        samples = self._control.samples
        return sum(sample.meaning == self._original for sample in samples), len(samples)

    @property
    def compared_by(self) -> list[str]:
        return sorted(self._sorter.methods)

    def control(self) -> list[Tally]:
        return self._tallies(self._control)

    def trials(self) -> list[Trial]:
        return [self._trial(arm, arm.variant) for arm in self._arms if arm.variant]

    def notes(self) -> list[str]:
        notes = self._runner.notes()
        if self._left_out:
            notes.append(f"Replies left out: {', '.join(f'{n} {why}' for why, n in self._left_out.items())}.")
        if self._without_thinking:
            notes.append("Earlier thinking was left out of the control and the variants alike.")
        return notes

    def _arm(self, variant: Variant | None) -> _Arm:
        until = self._case.reply[0].index if self._case.reply else None
        rewrite: Mapping[int, str] = variant.rewrite if variant else {}
        view = View(until=until, rewrite=rewrite, without_thinking=self._without_thinking)
        inputs = [replace(block, text=rewrite.get(block.index, block.text)) for block in self._case.inputs]
        is_changed = variant and variant.suspect
        return _Arm(view, Case(inputs, self._case.reply) if is_changed else self._case, variant)

    def _ask(self, arms: Sequence[_Arm]) -> list[Reply | None]:
        settings = self._runner.settings
        questions = [
            Question(
                text=None,
                view=arm.view,
                sample=self._runner.next_sample_number(),
                max_tokens=settings.max_tokens,
                timeout=settings.timeout,
            )
            for arm in arms
        ]
        return self._runner.ask_all(questions, "replaying")

    def _add(self, arm: _Arm, reply: Reply | None) -> None:
        if reply is None:
            return
        arm.asked += 1
        options = (arm.variant and arm.variant.options) or self._options
        conclusion = conclusion_of(reply, arm.case, options, self.conclusion)
        meaning = self._sorter.class_of(conclusion) if conclusion else None
        if conclusion is None or meaning is None:
            self._left_out["could not be compared" if conclusion else reply.status.replace("_", " ")] += 1
        else:
            arm.samples.append(Answer(meaning, conclusion.number))

    def _decide(self, arm: _Arm, alpha: float) -> None:
        variant = arm.variant
        assert variant
        suspect = variant.suspect
        replies = [self._sorter.classes[sample.meaning] for sample in arm.samples]
        arm.decision = decide(self._control.samples, arm.samples, alpha, self._sorter.close)
        outcome = arm.decision.outcome
        arm.why = ""
        arm.is_open = outcome == "undecided"
        worst = min(self._control, arm, key=lambda each: len(each.samples) / max(each.asked, 1))
        if len(worst.samples) < _USABLE_SHARE * worst.asked:
            # Those that are left, such as the short ones, need not be like the rest.
            outcome = "undecided"
            arm.why = f"only {len(worst.samples)} of {worst.asked} replies could be used"
            arm.is_open = len(worst.samples) >= _USABLE_SHARE / 2 * worst.asked
        elif outcome != "held" and suspect and follows(suspect, replies, self._sorter.close):
            outcome, arm.why = "needed", "the answer follows it, as the sum that gives the conclusion does"
            arm.is_open = False
        elif outcome == "moved":
            outcome, arm.why = cause_of_move(variant, replies, self._case, self.reader)
        elif outcome == "held" and suspect and suspect.also_in:
            outcome, arm.why = "undecided", f"it held, but the value still stands in {suspect.also_in}"
        arm.decision = arm.decision._replace(outcome=outcome)

    def _tallies(self, arm: _Arm) -> list[Tally]:
        counts = Counter(sample.meaning for sample in arm.samples)
        return [Tally(self._sorter.classes[meaning].shown, count) for meaning, count in counts.most_common()]

    def _trial(self, arm: _Arm, variant: Variant) -> Trial:
        positions = self._case.positions
        edit = variant.edit
        return Trial(
            change=variant.change,
            input_class=variant.input_class,
            channel=variant.channel,
            description=variant.description,
            positions=[positions[block.index] for block in variant.blamed],
            message_indices=[block.message_index for block in variant.blamed],
            outcome=arm.decision.outcome,
            samples=len(arm.samples),
            conclusions=self._tallies(arm),
            sensitivity=arm.decision.sensitivity,
            p_value=arm.decision.p_value,
            written_by=variant.written_by,
            edit=Edit(excerpt(edit.before, _LONGEST_EDIT), excerpt(edit.after, _LONGEST_EDIT))
            if edit
            else UNSET,
            suspect=variant.suspect.name if variant.suspect else UNSET,
            why=arm.why or UNSET,
        )


def signature_of(case: Case, trials: Sequence[Trial]) -> SignatureReceipt:
    channels: list[Sensitivity] = []
    present = set(map(class_of, case.inputs))
    for input_class in (name for name in get_args(InputClass) if name in present):
        for channel in get_args(Channel):
            own = [t for t in trials if (t.input_class, t.channel) == (input_class, channel) and t.samples]
            worst = max(
                (trial for trial in own if trial.outcome != "needed"),
                key=lambda trial: (
                    trial.outcome == "moved",
                    trial.outcome == "rests on",
                    trial.outcome == "undecided",
                    trial.sensitivity or 0,
                ),
                default=None,
            )
            channels.append(
                Sensitivity(
                    input_class=input_class,
                    channel=channel,
                    status=worst.outcome if worst else "untested",
                    sensitivity=worst.sensitivity if worst else None,
                    samples=worst.samples if worst else 0,
                )
            )
    return SignatureReceipt(channels)
