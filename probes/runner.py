"""Asks a Subject many questions: in parallel, from a warm prompt cache, with retries, and within caps."""

import itertools
import random
import threading
import time
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, as_completed
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from ..core.control import Charge, Control
from ..core.errors import Unavailable
from ..core.prices import Usage
from ..core.subject import CLEAN, WHOLE, Question, QuotaExhausted, Reply, Retryable, Subject, View
from ..core.text import estimate_tokens, one_line, plural, short_count
from ..core.treatment import UNTREATED, Treatment
from .cost import QUESTION_TOKENS, TYPICAL_OUTPUT, Meter, Stop, view_tokens
from .probe import Discard, Probe, Sample, sample_of
from .settings import ProbeSettings
from .tariff import tariff_of
from .warmth import Warmth, cache_key, view_key

_LONGEST_WAIT = 120.0  # seconds
_MOST_UNUSABLE_IN_A_ROW = 5  # of one arm
_MOST_UNUSABLE_CLEAN = 10  # These are cheap, and a baseline has to try many problems.
_SMALLEST_CHECKED_FOR_CUTS = 3000  # tokens
_DISCARD_REASONS: dict[Discard, str] = {
    "truncated": "cut off at the output limit",
    "refused": "refused",
    "tool_call": "asked for a tool",
    "compacted": "came after the fork compacted itself",
    "cached": "came from a response cache",
    "failed": "failed",
    "uncounted": "had no reasoning count or text",
    "context_cut": "came from a server that read only a part of the context; raise its context length",
    "other_model": "came from another model, as when a provider falls back on one",
}


class Arm(Struct, frozen=True, kw_only=True):
    """One condition under which probes are asked: a view of the context, added rules, another model."""

    view: View = WHOLE
    rules: str = ""
    model: str | None = None
    treatment: Treatment = UNTREATED
    preamble: str = ""  # It opens the message that holds the probe.


class _Answered(NamedTuple):
    reply: Reply
    started: float
    seconds: float
    dollars: float | None


class Runner:
    """A cap, a cancellation or a lasting failure raises nothing: it sets `stopped`.

    From then on no question is asked, and callers work with the replies that they have.
    """

    def __init__(self, subject: Subject, meter: Meter, settings: ProbeSettings, control: Control) -> None:
        self.subject = subject
        self.meter = meter
        self.settings = settings
        self.control = control
        self.truncated: list[tuple[Probe, Arm]] = []  # the requests whose replies were cut off
        self._profile = subject.profile()
        self._discarded: Counter[Discard] = Counter()
        self.usual_models: set[str] = set()  # If any are known, a reply in context must be by one of them.
        self._unusable_in_a_row: Counter[Hashable] = Counter()
        self._warmth = Warmth(settings.cache_check_tokens)
        self._has_answered = False
        self._usual_output = TYPICAL_OUTPUT
        # A random start, so that a response cache cannot replay an earlier run.
        self._sample_numbers = itertools.count(random.SystemRandom().randrange(10**9))

    @property
    def stopped(self) -> Stop | None:
        # Python waits for pool threads at exit, so a background run must end with the main thread.
        if self.control.cancel.is_set() or not threading.main_thread().is_alive():
            self.meter.stop("cancelled", "cancelled")
        return self.meter.stopped

    def ask_all(
        self, questions: Sequence[Question], stage: str, on_reply: Callable[[int, Reply], None] | None = None
    ) -> list[Reply | None]:
        """Returns the reply to each question, in order, or None where none came.

        `stage` names the work in progress lines. `on_reply` gets each question's position and its reply,
        on this thread, as it arrives.
        """
        replies: list[Reply | None] = [None] * len(questions)

        def take(position: int, answered: _Answered) -> None:
            replies[position] = answered.reply
            if on_reply:
                on_reply(position, answered.reply)

        self._ask_in_waves(questions, stage, take)
        return replies

    def sample(
        self,
        requests: Sequence[tuple[Probe, Arm]],
        stage: str,
        shows_thinking: bool = False,
        on_sample: Callable[[Sample], None] | None = None,
    ) -> list[Sample | None]:
        """Asks each probe under its arm. Returns a sample for each, or None where no usable reply came.

        `shows_thinking` says that this model's reasoning can be read, so a reply without any had none.
        """
        samples: list[Sample | None] = [None] * len(requests)

        def take(position: int, answered: _Answered) -> None:
            probe, arm = requests[position]
            reply = answered.reply
            sample = self._fault_of(reply, arm) or sample_of(probe, reply, shows_thinking)
            if not isinstance(sample, Sample):
                self._discard(sample, reply, probe, arm)
                return
            sample = samples[position] = replace(sample, seconds=round(answered.seconds, 1) or None)
            self._unusable_in_a_row[view_key(arm.view)] = 0
            if on_sample:
                on_sample(sample)

        self._ask_in_waves([self._question(probe, arm) for probe, arm in requests], stage, take)
        return samples

    def next_sample_number(self) -> int:
        return next(self._sample_numbers)

    def notes(self) -> list[str]:
        """For the user: why the run stopped early, and which replies were left out."""
        if stopped := self.stopped:
            return [f"Stopped early: {stopped.reason}.", *self.discards()]
        return self.discards()

    def discards(self) -> list[str]:
        """A line that counts the unusable replies, if there were any."""
        counts = [f"{count} {_DISCARD_REASONS[why]}" for why, count in self._discarded.most_common()]
        return [f"Replies left out: {', '.join(counts)}."] if counts else []

    def _question(self, probe: Probe, arm: Arm) -> Question:
        return Question(
            text=arm.preamble + probe.question,
            treatment=arm.treatment,
            view=arm.view,
            rules=arm.rules,
            model=arm.model,
            sample=self.next_sample_number(),
            max_tokens=self.settings.max_tokens,
            timeout=self.settings.timeout,
        )

    def _size(self, question: Question) -> int:
        return view_tokens(self.subject, self._profile, question.view)

    def _ask_in_waves(
        self, questions: Sequence[Question], stage: str, take: Callable[[int, _Answered], None]
    ) -> None:
        waiting = dict(enumerate(questions))
        under_way: dict[Future[_Answered | None], int] = {}

        def collect() -> None:
            for future in as_completed(list(under_way)):
                position = under_way.pop(future)
                if answered := future.result():
                    take(position, answered)
                    self._check_cache(questions[position], answered)
                self._show_progress(stage)

        with ThreadPoolExecutor(self.settings.concurrency, "probe") as pool:
            try:
                while waiting and not self.stopped:
                    self._show_progress(stage)
                    for position in self._next_wave(waiting):
                        under_way[pool.submit(self._ask, waiting.pop(position))] = position
                    collect()
            except BaseException as error:
                self.control.cancel.set()  # Ends the calls in flight, which the pool waits for.
                if not (isinstance(error, KeyboardInterrupt) and self.control.absorbs_interrupt):
                    raise
                collect()

    def _next_wave(self, waiting: dict[int, Question]) -> list[int]:
        """The positions of the waiting questions that are to be asked together next."""
        alone: dict[Hashable, int] = {}
        for position, question in waiting.items():
            if self._warmth.goes_alone(question, self._size(question)):
                alone.setdefault(cache_key(question), position)
        wave = list(alone.values()) or list(waiting)
        # A CLI may renew its login at the first call, and several doing so at once can log the user out.
        return wave if self._has_answered else wave[:1]

    def _check_cache(self, question: Question, answered: _Answered) -> None:
        """Asks the user whether to go on, if a large context that should be cached was not."""
        reply = answered.reply
        size = self._size(question)
        self._has_answered = True
        if reply.status == "failed" or not self._warmth.note(question, size, reply, answered.started):
            return
        each = f"{short_count(reply.input_tokens or size)} tokens"
        if answered.dollars:
            each += f", about ${answered.dollars:.2f},"
        question_for_user = f"No prompt cache reads appear, so each call reads {each} in full. Go on?"
        self._warmth.misses_accepted = not self.stopped and self.control.ask(question_for_user)
        if not self._warmth.misses_accepted:
            self.meter.stop("declined", "the prompt cache was not being read")

    def _ask(self, question: Question) -> _Answered | None:
        """Asks with retries, and stops the run on a lasting failure. Runs on a pool thread."""
        for attempt in range(self.settings.retries + 1):
            try:
                return self._ask_once(question)
            except Retryable as error:
                if attempt == self.settings.retries or (error.retry_after or 0) > _LONGEST_WAIT:
                    self.meter.stop("unavailable", f"{error} ({plural(attempt + 1, 'attempt')})")
                if self.stopped:
                    break
                backoff = self.settings.backoff * 2**attempt * random.uniform(1, 1.3)
                self.control.cancel.wait(min(error.retry_after or backoff, _LONGEST_WAIT))
            except Unavailable as error:
                if not self.stopped:
                    kind = "quota" if isinstance(error, QuotaExhausted) else "unavailable"
                    self.meter.stop(kind, str(error))
                break
        return None

    def _ask_once(self, question: Question) -> _Answered | None:
        """Reserves what the call should cost, makes it, and books what it did cost."""
        tariff = tariff_of(self._profile, self.settings, question.model)
        size = self._size(question)
        pricing = tariff.warm if self._warmth.is_read(question) else tariff.cold
        expected = pricing(size, QUESTION_TOKENS, self._usual_output)
        spent = self.meter.spent
        if spent.input_tokens + spent.output_tokens + size > (
            most := self.settings.most_tokens(self.meter.caps)
        ):
            self.meter.stop("cap", f"the next call would pass the cap of {short_count(most)} tokens")
        if self.stopped or not self.meter.reserve(expected or 0.0):
            return None
        started = time.monotonic()
        is_assumed = tariff.basis == "assumed"
        charge = Charge(question.model or self._profile.model, 0, 0, None, price_assumed=is_assumed)
        try:
            reply = self.subject.ask(question, self.control.cancel)
            charge = self._charge_for(reply, question, size)
        except Unavailable:
            if self.control.cancel.is_set():  # The provider bills a call that we walked away from.
                charge = charge._replace(input_tokens=size, dollars=expected)
            raise
        finally:
            self.meter.settle(expected or 0.0, charge)
            self.control.charged(charge)
        if self.control.cancel.is_set() and reply.status != "complete":
            return None  # It was the cancellation that broke it off, so it says nothing of the model.
        self._usual_output = (self._usual_output + charge.output_tokens) // 2
        return _Answered(reply, started, time.monotonic() - started, charge.dollars)

    def _charge_for(self, reply: Reply, question: Question, size: int) -> Charge:
        model = question.model or self._profile.model
        if reply.status == "refused" and reply.input_tokens == 0:
            return Charge(model, 0, 0, None)  # The request was not taken.
        tariff = tariff_of(self._profile, self.settings, model)
        if tariff.basis != "set" and reply.model and reply.model != model:
            answering = tariff_of(self._profile, self.settings, reply.model)
            tariff = answering if answering.basis in ("list", "set") or not tariff.rates else tariff
        usages = [
            Usage(
                input=call.input_tokens or size + QUESTION_TOKENS,
                output=call.output_tokens or estimate_tokens(call.reasoning + call.text),
                cache_read=call.cache_read_tokens or 0,
                cache_write=call.cache_write_tokens or 0,
                hour_cache_write=_written_for_an_hour(call, tariff.hour_cache),
            )
            for call in (reply, reply.priming)
            if call
        ]
        dollars = sum(tariff.of(usage) or 0 for usage in usages) if tariff.rates else None
        read = sum(usage.input for usage in usages)
        written = sum(usage.output for usage in usages)
        return Charge(model, read, written, dollars, len(usages), tariff.basis == "assumed")

    def _fault_of(self, reply: Reply, arm: Arm) -> Discard | None:
        """Why a reply that looks sound says nothing of this model in this context."""
        if arm.view == CLEAN or reply.status != "complete":
            return None
        if self.usual_models and reply.model and not arm.model and reply.model not in self.usual_models:
            return "other_model"
        size = self._profile.context_tokens or 0
        if arm.view != WHOLE or size < _SMALLEST_CHECKED_FOR_CUTS or not reply.input_tokens:
            return None
        if reply.input_tokens >= size / 2:
            return None
        # Many servers leave earlier thinking out, and pictures are only guessed at.
        unsure = sum(block.tokens for block in self.subject.blocks() if block.kind in ("thinking", "media"))
        return "context_cut" if reply.input_tokens < (size - unsure) / 2 else None

    def _discard(self, why: Discard, reply: Reply, probe: Probe, arm: Arm) -> None:
        """Counts an unusable reply, and stops the run after too many in a row."""
        self._discarded[why] += 1
        if why == "truncated":
            self.truncated.append((probe, arm))
        self._unusable_in_a_row[view_key(arm.view)] += 1
        most = _MOST_UNUSABLE_CLEAN if arm.view == CLEAN else _MOST_UNUSABLE_IN_A_ROW
        if self._unusable_in_a_row[view_key(arm.view)] >= most:
            reason = f"{most} replies in a row were unusable; the last {_DISCARD_REASONS[why]}"
            if reply.detail:
                reason += f" ({one_line(reply.detail)})"
            self.meter.stop("unusable", reason)

    def _show_progress(self, stage: str) -> None:
        spent = self.meter.spent
        money = f", ${spent.dollars:.2f}" if spent.dollars else ""
        self.control.progress(f"{stage}: {plural(spent.calls, 'call')}{money}")


def _written_for_an_hour(reply: Reply, by_default: bool) -> int:
    if reply.hour_cache_write_tokens is not None:
        return reply.hour_cache_write_tokens
    return (reply.cache_write_tokens or 0) * by_default
