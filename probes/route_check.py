"""Four calls that show whether probes will work on a route, and cost what the plan says."""

from collections.abc import Sequence
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from ..core.own_spending import Spent
from ..core.subject import CLEAN, WHOLE, Question, Reply
from ..core.text import short_count
from .estimate import Estimate
from .probe import Sample, sample_of
from .run import ProbeRun, ProbeSetup

Result = Literal["ok", "fails", "unknown"]
_IN_CONTEXT = 3
_SMALLEST_CACHED = 4096  # tokens; below this, some models cache nothing
_COST_TOLERANCE = 1.25


class Check(Struct, frozen=True):
    name: Literal["answers", "thinks", "count", "context", "cache", "cost"]
    result: Result
    detail: str


class CallCounts(Struct, frozen=True):
    context: Literal["clean", "session"]
    status: str
    input_tokens: int | None
    cache_read_tokens: int | None
    cache_write_tokens: int | None
    output_tokens: int | None
    reasoning_tokens: int | None
    basis: str


class RouteReport(Struct, frozen=True, kw_only=True):
    """It names no session, folder or host, and quotes no text, so that it can be shared."""

    kind: str
    model: str | None
    provider: str | None
    effort: str | None
    checks: list[Check]
    calls: list[CallCounts]
    spent: Spent


def estimate_of(setup: ProbeSetup) -> Estimate:
    return Estimate(
        profile=setup.profile,
        settings=setup.probing,
        caps=setup.caps,
        in_context_calls=_IN_CONTEXT,
        clean_calls=1,
    )


def check_route(run: ProbeRun) -> RouteReport:
    setup = run.setup
    profile = setup.profile
    pool = setup.match.probe_set.probes(setup.probing.difficulty, seed=0)
    probes = [pool[number % len(pool)] for number in range(1 + _IN_CONTEXT)]
    views = [CLEAN, *[WHOLE] * _IN_CONTEXT]
    limits = Question(text=None, max_tokens=setup.probing.max_tokens, timeout=setup.probing.timeout)
    replies: list[Reply] = []
    for number, (probe, view) in enumerate(zip(probes, views, strict=True)):
        question = replace(limits, text=probe.question, view=view, sample=number)
        replies += filter(None, run.runner.ask_all([question], "checking the route"))
    samples = [sample_of(probe, reply) for probe, reply in zip(probes, replies, strict=False)]
    checks = [_answers(replies, run)]
    if replies:
        checks += [_thinks(samples[0], setup), _count(replies), _context(replies[1:], setup)]
        checks += [_cache(replies[2:]), _cost(replies, run)]
    return RouteReport(
        kind=profile.kind,
        model=profile.model,
        provider=profile.provider,
        effort=profile.effort,
        checks=checks,
        calls=[_counts(reply, is_clean=not number) for number, reply in enumerate(replies)],
        spent=run.runner.meter.spent,
    )


def _counts(reply: Reply, is_clean: bool) -> CallCounts:
    return CallCounts(
        "clean" if is_clean else "session",
        reply.status,
        reply.input_tokens,
        reply.cache_read_tokens,
        reply.cache_write_tokens,
        reply.output_tokens,
        reply.reasoning_tokens,
        reply.basis,
    )


def _answers(replies: Sequence[Reply], run: ProbeRun) -> Check:
    complete = sum(reply.status == "complete" for reply in replies)
    detail = f"{complete} of {1 + _IN_CONTEXT} calls gave a complete reply"
    if stopped := run.runner.stopped:
        detail += f"; the run stopped ({stopped.kind})"
    return Check("answers", "ok" if complete > _IN_CONTEXT else "fails", detail)


def _thinks(clean: Sample | str, setup: ProbeSetup) -> Check:
    if not isinstance(clean, Sample):
        return Check("thinks", "unknown", f"the clean reply could not be measured ({clean})")
    if not clean.tokens:
        return Check(
            "thinks", "fails", "it did not think on a hard problem; turn thinking on, or raise the effort"
        )
    is_short = clean.tokens < setup.thresholds.hard_tokens
    more = "; a baseline will try harder ones" if is_short else ""
    return Check("thinks", "ok", f"{clean.tokens:,} tokens on a hard problem{more}")


def _count(replies: Sequence[Reply]) -> Check:
    bases = {reply.basis for reply in replies if reply.status == "complete"}
    if not bases or "unknown" in bases:
        return Check(
            "count",
            "fails" if bases else "unknown",
            "a reply had neither a count of its thinking nor its text",
        )
    return Check(
        "count", "ok", "reported by the provider" if bases == {"reported"} else "estimated from the reply"
    )


def _context(replies: Sequence[Reply], setup: ProbeSetup) -> Check:
    read = min((reply.input_tokens for reply in replies if reply.input_tokens), default=None)
    expected = setup.profile.context_tokens
    if read is None or not expected:
        return Check("context", "unknown", "the size of the input is not reported")
    detail = f"it read {short_count(read)} tokens of ~{short_count(expected)}"
    return Check("context", "ok" if read >= expected / 2 else "fails", detail)


def _cache(later: Sequence[Reply]) -> Check:
    """Of the calls that follow the first with the same context."""
    size = sum(reply.input_tokens or 0 for reply in later)
    if size < _SMALLEST_CACHED * max(len(later), 1):
        return Check("cache", "unknown", "the context is too small to be cached, or too few calls were made")
    share = sum(reply.cache_read_tokens or 0 for reply in later) / size
    return Check(
        "cache", "ok" if share >= 0.5 else "fails", f"{share:.0%} of the later calls' input came from it"
    )


def _cost(replies: Sequence[Reply], run: ProbeRun) -> Check:
    """The plan is given the replies' real length, which no route can be blamed for."""
    output = sum(reply.output_tokens or 0 for reply in replies) // len(replies)
    planned = replace(estimate_of(run.setup), output_tokens=output)
    dollars = planned.dollars()
    spent = run.runner.meter.spent.dollars
    if dollars is None or spent is None or len(replies) <= _IN_CONTEXT:
        return Check("cost", "unknown", "this model has no price, or not all calls were made")
    detail = f"${spent:.2f} against ${dollars:.2f} planned, {planned.tariff.note}"
    return Check("cost", "ok" if spent <= dollars * _COST_TOLERANCE + 0.01 else "fails", detail)
